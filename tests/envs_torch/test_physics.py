import math

import pytest
import torch

from envs_torch import geometry
from envs_torch.physics import overlaps, push_out, seek, slide, turn_towards
from envs_torch.shapes import Discs, Segments, box

T = torch.tensor


def test_clearances_match_a_slow_loop():
    torch.manual_seed(0)
    starts, ends, points = torch.rand(3, 6, 2) * 20
    ends[0] = starts[0]
    walls = Segments(starts, ends, 1.5)
    shares = torch.linspace(0, 1, 20001, dtype=torch.float64)[:, None]
    for row, point in enumerate(points):
        for wall in range(6):
            line = starts[wall] + shares * (ends[wall] - starts[wall])
            gap = (line - point).norm(dim=1).min().item() - 1.5
            assert walls.clearances(points)[row, wall] == pytest.approx(gap, abs=1e-3)
            nearest = geometry.closest_on_segment(point, starts[wall], ends[wall])
            assert (nearest - point).norm() == pytest.approx(gap + 1.5, abs=1e-3)
            assert overlaps(points, walls, 2.0)[row, wall] == (gap <= 2)


def test_push_out():
    discs = Discs(T([[0.0, 0], [20, 0], [40, 0]]), 4.0, present=T([True, True, False]))
    pushed = push_out(T([[0.0, 2], [20, 0], [10, 0], [40, 1]]), discs, radius=1.0)
    assert pushed.tolist() == [[0, 5], [25, 0], [10, 0], [40, 1]]
    wall = Segments(T([[0.0, 0]]), T([[10.0, 0]]), 1.0)
    pushed = push_out(T([[5.0, -0.5], [5, 0]]), wall, radius=T([1.0, 2.0]))
    assert pushed.tolist() == [[5, -2], [5, 3]]


def test_slide_keeps_the_part_of_a_step_along_a_wall():
    walls = [box((0, 0), (10, 10))]
    steps = T([[1.0, 1], [2, -50], [50, 90], [0, 0]])
    ends = slide(T([5.0, 5]), steps, walls, radius=1.0)
    assert torch.allclose(ends, T([[6.0, 6], [7, 1], [9, 9], [5, 5]]), atol=5e-3)


def test_slide_round_a_disc():
    end = slide(T([-10.0, 3]), T([10.0, 0]), [Discs(torch.zeros(1, 2), 5.0)])
    # It touches at (-4, 3) with 4 to go, of which 2.4 lies along the tangent (0.6, 0.8).
    assert end.tolist() == pytest.approx([-4 + 2.4 * 0.6, 3 + 2.4 * 0.8], abs=5e-3)


def test_a_body_inside_a_shape_can_only_leave():
    disc = [Discs(torch.zeros(1, 2), 5.0)]
    ends = slide(T([2.0, 0]), T([[9.0, 0], [-9, 0]]), disc)
    assert torch.allclose(ends, T([[11.0, 0], [2, 0]]), atol=5e-3)


@pytest.mark.parametrize("radius", [0.0, 2.0])
def test_no_speed_escapes_a_sharp_pen_of_thin_walls(radius):
    torch.manual_seed(0)
    corners = T([[103.0, 101], [890, 217], [871, 340]])
    pen = Segments(corners, corners.roll(-1, 0))
    post = Discs(T([[700.0, 250]]), 9.0)
    position = T([800.0, 270]).expand(600, 2)
    speeds = torch.logspace(-3, 4, 600)[:, None]
    for turn in range(150):
        if turn % 30 == 0:  # then it keeps pressing into the same wall or corner
            step = speeds * geometry.direction(torch.rand(600) * 7)
        position = slide(position, step, [pen, post], radius)
        inward = geometry.cross(pen.axes.double(), position.double()[:, None] - corners)
        assert inward.min() > radius
        assert (position.double() - post.centres).norm(dim=1).min() > 9 + radius


def test_segments_cross():
    starts, ends = (
        T([[1.0, -1], [1, 1], [3, -1], [1, 0], [0, 0]]),
        T([[1.0, 1], [1, 2], [3, 1], [1, 1], [2, 0]]),
    )
    crossed = geometry.segments_cross(starts, ends, T([0.0, 0]), T([2.0, 0]))
    assert crossed.tolist() == [True, False, False, True, False]


def test_frames_and_zero_vectors():
    forward = geometry.direction(T(math.pi / 2))
    local = geometry.to_local(T([-2.0, 3]), forward)
    assert local.tolist() == pytest.approx([3, 2])
    assert geometry.to_world(local, forward).tolist() == pytest.approx([-2, 3])
    assert geometry.unit(torch.zeros(2)).tolist() == [0, 0]
    assert geometry.truncate(T([[0.0, 0], [6, 8], [0, 1]]), 5.0).tolist() == [
        [0, 0],
        [3, 4],
        [0, 1],
    ]


def test_turn_towards_takes_the_shorter_way():
    turned = turn_towards(T([3.0, -3.0, 0.0]), T([-2.0, 3.1, 1.0]), 0.5)
    assert turned.tolist() == pytest.approx([3.5 - math.tau, 3.1, 0.5], abs=1e-6)


def test_seek_obeys_its_limits_and_arrives():
    position, velocity, target = T([0.0, 0]), T([0.0, 2]), T([30.0, 0])
    for _ in range(200):
        steered = seek(position, velocity, target, 2.0, 0.25, slowing_radius=10.0)
        assert (steered - velocity).norm() <= 0.25 + 1e-6
        assert steered.norm() <= 2 + 1e-6
        position, velocity = position + steered, steered
    assert position.tolist() == pytest.approx([30, 0], abs=1e-2)
    assert seek(position, T([0.0, 0]), T([30.0, 50]), 2.0, 9.0).tolist() == pytest.approx(
        [0, 2], abs=1e-3
    )
