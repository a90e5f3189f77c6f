"""Rays against float64 loops that share no formula with the toolkit: they search along the ray."""

import math
from pathlib import Path

import pytest
import torch

from envs_torch.control import compiled_by
from envs_torch.geometry import direction
from envs_torch.lidar import Lidar, stereo_eyes
from envs_torch.raycast import NOTHING, cast
from envs_torch.settings import SettingError
from envs_torch.shapes import Discs, Ellipses, Segments, box

T = torch.tensor


def depth(shapes, i, x, y):
    """A convex function of the point that is at most zero in shape i."""
    if isinstance(shapes, Discs):
        return math.dist((x, y), shapes.centres[i]) - shapes.radii[i]
    if isinstance(shapes, Ellipses):
        local = (complex(x, y) - complex(*shapes.centres[i])) / complex(*shapes.forwards[i])
        return (
            math.hypot(local.real / shapes.half_lengths[i], local.imag / shapes.half_widths[i]) - 1
        )
    start, end, point = complex(*shapes.starts[i]), complex(*shapes.ends[i]), complex(x, y)
    share = min(max(((point - start) / (end - start)).real, 0), 1) if end != start else 0
    return abs(point - start - share * (end - start)) - shapes.radii[i]


def slow_distance(shapes, i, origin, ray):
    def at(t):
        return depth(shapes, i, origin[0] + t * ray[0], origin[1] + t * ray[1])

    if at(0) <= 0:
        return 0.0
    low, high = 0.0, 300.0
    for _ in range(45):  # the deepest point of the ray
        a, b = low + (high - low) / 3, high - (high - low) / 3
        low, high = (low, b) if at(a) <= at(b) else (a, high)
    if at(low) > 0:
        return math.inf
    low, high = 0.0, low
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (low, middle) if at(middle) <= 0 else (middle, high)
    return high


def as_lists(shapes):
    return type(shapes)(**{k: v if v is None else v.tolist() for k, v in vars(shapes).items()})


def random_sets(count, field=60.0):
    def points():
        return torch.rand(count, 2) * field

    def sizes():
        return 0.5 + 8 * torch.rand(count)

    def present():
        return torch.rand(count) < 0.8

    starts = points()
    ends = starts + torch.randn(count, 2) * 15
    ends[0] = starts[0]
    return [
        Discs(points(), sizes(), present=present()),
        Segments(starts, ends, sizes() / 3, present=present()),
        Ellipses(points(), direction(torch.rand(count) * 7), sizes(), sizes(), present=present()),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_cast_matches_a_slow_search(seed):
    torch.manual_seed(seed)
    sets = random_sets(5)
    origins, rays = torch.rand(80, 2) * 60, direction(torch.rand(80) * 7)
    hits = cast(origins, rays, sets, reach=40.0)
    listed = [as_lists(shapes) for shapes in sets]
    for row, (origin, ray) in enumerate(zip(origins.tolist(), rays.tolist(), strict=True)):
        found = [
            (slow_distance(shapes, i, origin, ray), kind, i)
            for kind, shapes in enumerate(listed)
            for i in range(5)
            if shapes.present[i]
        ]
        distance, kind, shape = min([(40.0, NOTHING, 0), *found])
        assert hits.distance[row] == pytest.approx(distance, abs=1e-3)
        assert (hits.kind[row], hits.shape[row]) == (kind, shape)
    assert set(hits.kind.tolist()) == {NOTHING, 0, 1, 2}
    assert (hits.distance == 0).any()


ROUND_AT_500 = [
    Discs(T([[500.0, 0]]), 3.0),
    Segments(T([[500.0, 0]]), T([[500.0, 0]]), 3.0),
    Segments(T([[500.0, 0]]), T([[520.0, 0]]), 3.0),
    Segments(T([[500.0, -9]]), T([[500.0, 0]]), 3.0),
    Ellipses(T([[500.0, 0]]), T([[0.0, 1]]), 3.0, 3.0),
]


@pytest.mark.parametrize("shapes", ROUND_AT_500)
def test_grazing_rays_far_from_the_origin(shapes):
    distances = shapes.ray_distances(T([[0, 2.9999], [0, 3.0001]]), T([1.0, 0]))[:, 0]
    assert distances.tolist() == pytest.approx([500 - math.sqrt(9 - 2.9999**2), math.inf], abs=1e-3)


@pytest.mark.parametrize("shapes", ROUND_AT_500)
def test_rays_from_inside_read_zero_and_shapes_behind_are_missed(shapes):
    assert (shapes.ray_distances(T([501.0, 1]), direction(torch.arange(12.0))) == 0).all()
    assert shapes.ray_distances(T([490.0, 0]), T([-1.0, 0])).isinf().all()


def test_a_segment_without_thickness():
    wall = Segments(T([[10.0, 0]]), T([[20.0, 0]]))
    origins = T([[15.0, -4], [15, 4], [0, 0], [0, 1], [15, 0], [21, -4]])
    rays = T([[0.0, 1], [0, -1], [1, 0], [1, 0], [0, 1], [0, 1]])
    assert cast(origins, rays, [wall]).distance.tolist() == [4, 4, 10, math.inf, 0, math.inf]


def test_shapes_with_leading_axes_broadcast():
    discs = Discs(T([[[5.0, 0]], [[9.0, 0]]]), T([[1.0], [2.0]]))
    assert cast(torch.zeros(2), T([1.0, 0]), [discs]).distance.tolist() == [4, 7]


class Interpreter:
    """Follows the control flow as a kernel does, and counts the rounds of loops."""

    rounds = 0

    def loop(self, condition, body, carry):
        while condition(carry):
            carry = body(carry)
            self.rounds += 1
        return carry

    def rehearse(self, function):
        return function()


@pytest.mark.parametrize("native", [False, True])
def test_skipping_shapes_never_changes_a_reading(native):
    torch.manual_seed(0)
    sets = random_sets(40, field=300.0)
    lidar = Lidar(rays=33, reach=30.0, field_of_view=4.0, turn=0.3, mount=(2.0, 1.0))
    positions, headings = torch.rand(40, 2) * 300, torch.rand(40) * 7
    if native:
        with compiled_by(interpreter := Interpreter()):
            hits = lidar.scan(positions, headings, sets)
        assert 40 < interpreter.rounds < 0.1 * 40 * 120
    else:
        hits = lidar.scan(positions, headings, sets)
    origins, rays = lidar.aim(positions, headings)
    for ours, expected in zip(hits, cast(origins[:, None], rays, sets, 30.0), strict=True):
        assert torch.equal(ours, expected)


def test_a_shape_at_the_very_edge_of_reach_is_seen():
    hits = Lidar(1, 10.0).scan(torch.zeros(2), T(0.0), [Discs(T([[12.9999, 0]]), 3.0)])
    assert hits.kind.tolist() == [0]


def test_lidar_angles():
    assert Lidar(3, 1.0, math.pi).names == ("-90", "+0", "+90")
    assert Lidar(4, 1.0).names == ("+0", "+90", "+180", "+270")
    assert Lidar(1, 1.0, 2.0).angles == (0,)
    hits = Lidar(3, 50.0, math.pi).scan(T([2.0, 3]), T(0.0), [box((0, 0), (10, 10))])
    assert hits.distance.tolist() == pytest.approx([3, 8, 7])


def test_stereo_eyes_see_mirror_images():
    left, right = stereo_eyes(Lidar(9, 50.0, 2.0, turn=0.5, mount=(3.0, 2.0)))
    pose, discs = (torch.zeros(2), T(0.0)), [Discs(T([[12.0, 0]]), 5.0)]
    seen = right.scan(*pose, discs).distance
    assert torch.allclose(left.scan(*pose, discs).distance, seen.flip(0))
    assert seen[0] < seen[-1]


def test_a_field_of_view_in_degrees_is_refused():
    with pytest.raises(SettingError, match="field_of_view"):
        Lidar(5, 10.0, 240)


def test_the_manuals_example():
    page = (Path(__file__).parents[2] / "docs" / "toolkit.md").read_text(encoding="utf-8")
    example = page.split("```python")[1].split("```")[0]
    assert "assert" in example
    exec(example, {})
