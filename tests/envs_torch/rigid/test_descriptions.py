"""What a description means, and what is said about a bad one."""

import math

import pytest
import torch

from envs_torch.lidar import Lidar
from envs_torch.raycast import NOTHING, cast
from envs_torch.rigid import (
    Body,
    DescriptionError,
    Revolute,
    Spring,
    System,
    Terrain,
    box,
    capsule,
    disc,
    polygon,
)
from tests.envs_torch.rigid.simulation import started

A, B, C = (Body(name, disc(0.5), (n, 1)) for n, name in enumerate("abc"))
WALL = Body("wall", box(1, 1), fixed=True)
PAIR = System([A, B], [Revolute("a", "b", (0.5, 1), torque=1)])
STAR = [(math.cos(0.4 * n * math.tau), math.sin(0.4 * n * math.tau)) for n in range(5)]


@pytest.mark.parametrize(
    ("describe", "words"),
    [
        (lambda: polygon([(0, 0), (2, 0), (1, 0.5), (2, 2), (0, 2)]), r"concave at \(1.0, 0.5\)"),
        (lambda: polygon([(0, 0), (1, 1), (1, 0), (0, 1)]), "sides cross"),
        (lambda: polygon(STAR), "sides cross"),
        (lambda: polygon([(0, 0), (1, 1), (2, 2)]), "three corners"),
        (lambda: polygon([]), "three corners"),
        (lambda: polygon([(0, 0, 0), (1, 0, 0), (0, 1, 0)]), "corner must be two numbers"),
        (lambda: disc(0), "radius must be above 0"),
        (lambda: box(1, math.nan), "height must be a finite number"),
        (lambda: capsule(1, (0, 0), 1), "start must be two numbers"),
        (lambda: Body("a", disc(1), density=0), "'a' has no mass"),
        (lambda: Body("a", [(0, 0), (1, 0), (0, 1)]), "must come from disc, capsule"),
        (lambda: Body("a", disc(1), restitution=1.5), "restitution of 'a' must be from 0 to 1"),
        (lambda: Body("a", disc(1), color="red"), "color of 'a'"),
        (lambda: Body("ground", disc(1)), "any text but 'ground'"),
        (lambda: Revolute("a", "b", (0, 0), limits=(1, -1)), r"must be \(low, high\)"),
        (lambda: Revolute("a", "b", (0, 0), limits=(-45, 45)), "radians"),
        (lambda: Revolute("a", "b", (0, 0), speed=3), "has a speed but no torque"),
        (lambda: Spring("a", "b", stiffness=-1), "stiffness of the spring"),
        (lambda: System([A, A]), "two bodies are named 'a'"),
        (lambda: System([WALL]), "a body that is not fixed"),
        (lambda: System([A, B], [Revolute("a", "d", (0, 0))]), "no body is named 'd'.*'a', 'b'"),
        (lambda: System([A], [Revolute("a", "ground", (0, 0))]), "fixed=True"),
        (lambda: System([A], [Revolute("a", "a", (0, 0))]), "joined to itself"),
        (lambda: System([A, Revolute("a", "b", (0, 0))]), "list of Body, and one is a Revolute"),
        (lambda: System([A], dt=0), "dt must be above 0"),
        (lambda: System([Body(f"{n}", disc(1)) for n in range(2000)]), "pairs of shapes"),
        (lambda: Terrain(torch.zeros(4, 9)), r"one episode's.*\[4, 9\]"),
        (lambda: PAIR.step(PAIR.start(), torch.zeros(2)), "each of the 1 joints"),
        (lambda: PAIR.step(PAIR.start(3)), "expected one episode"),
        (lambda: PAIR.step(PAIR.start(), None, torch.zeros(9)), "must be a Terrain"),
        (lambda: PAIR.push(PAIR.start(), "a", torch.tensor(3.0)), r"impulse must be \(x, y\)"),
        (lambda: PAIR.push(PAIR.start(), "a", (3, 0), at=[1]), r"push must be \(x, y\)"),
        (lambda: PAIR.step(started(PAIR, velocity=[1, 0])), r"velocity.*\[2, 2\].*not \[2\]"),
        (lambda: PAIR.step(PAIR.start()._replace(spin=1.0)), "spin must be a tensor"),
        (lambda: System([A, B]).step(PAIR.start()), "another System"),
        (lambda: PAIR.shapes(PAIR.start(), []), "at least one body"),
        (lambda: polygon(3), "list of corners"),
        (lambda: PAIR.start(torch.arange(3)), r"start\(len\(keys\)\)"),
        (lambda: PAIR.touching(PAIR.start(), "a", "b"), "pass through each other"),
    ],
)
def test_a_bad_description_is_told_its_fault(describe, words):
    with pytest.raises(DescriptionError, match=words):
        describe()


def test_a_polygon_may_run_either_way_and_repeat_points():
    square = polygon([(0, 0), (0, 1), (1, 1), (1, 0.5), (1, 0), (0, 0)])
    assert sorted(square.points) == sorted(box(1, 1, (0.5, 0.5)).points)
    assert square.area.size == 1


def test_rounding_adds_no_corner_to_a_polygon():
    ring = [(math.cos(n * math.tau / 6), math.sin(n * math.tau / 6)) for n in range(7)]
    assert len(polygon(ring).points) == 6
    in_line = torch.tensor([[0, 0], [0.1, 0.3], [0.3, 0.9], [0.7, 2.1], [1, 0]])
    assert len(polygon(in_line).points) == 3


def test_the_ground_has_a_height_at_a_plain_number():
    assert Terrain(torch.tensor([1.0, 2.0])).height(0.5) == 1.5


@pytest.mark.parametrize(
    "shape",
    [
        disc(0.7, (0.2, 0.1)),
        capsule((-0.5, -0.2), (0.4, 0.3), 0.4),
        polygon([(-1, -0.5), (0.8, -0.7), (0.9, 0.2), (-0.2, 0.9)]),
        [box(1.6, 0.4, (0, 0.6)), disc(0.5, (-0.3, -0.3))],
    ],
)
def test_mass_and_inertia_are_those_of_the_area(shape):
    system, axis = System([Body("it", shape, density=3)]), torch.arange(-1.2, 1.2, 0.008) + 0.004
    points = torch.cartesian_prod(axis, axis)
    inside = points[system.shapes(system.start()).contains(points).any(-1)]
    centre, each = inside.mean(0), 3 * 0.008**2
    assert system.mass("it") == pytest.approx(each * len(inside), rel=0.005)
    assert system.start().position[0].tolist() == pytest.approx(centre.tolist(), abs=0.003)
    moment = (inside - centre).square().sum().item()
    assert system.inertia("it") == pytest.approx(each * moment, rel=0.005)


def test_who_collides_with_whom():
    def colliding(*given, **settings):
        system = System(*given, **settings)
        pairs = (pair.bodies for pair in system.model.pairs if len(pair.bodies) == 2)
        return ["".join(system.names[n][0] for n in pair) for pair in pairs]

    chain = [Revolute("a", "b", (0, 0)), Spring("b", "c", stiffness=1)]
    assert colliding([A, B, C]) == ["ab", "ac", "bc"]
    assert colliding([A, B, C, WALL], chain) == ["aw", "bw", "cw"]
    assert colliding([A, B, C], chain, self_collision=True) == ["ac"]
    assert colliding([A, B, WALL], [Revolute("wall", name, (0, 0)) for name in "ab"]) == ["ab"]
    assert colliding([A, *(Body(name, disc(1), group="g") for name in "xy")]) == ["ax", "ay"]


def test_rays_meet_turned_bodies_and_the_ground():
    system = System(
        [
            Body("box", box(2, 2), (5, 0)),
            Body("ball", disc(1), (0, 4)),
            Body("rod", capsule((-4, 0), (-2, 0), 0.5)),
        ]
    )
    shapes = system.shapes(started(system, angle=[math.pi / 4, 0, math.pi / 2]))
    hill = Terrain(torch.tensor([-3.0, -1, -5]), spacing=2, start=-3)
    hits = Lidar(4, 8.0).scan(torch.zeros(2), torch.tensor(0.0), [shapes, hill])
    assert hits.distance.tolist() == pytest.approx([5 - 2**0.5, 3, 2.5, 3], abs=1e-5)
    assert (hits.kind.tolist(), hits.shape.tolist()) == ([0, 0, 0, 1], [0, 1, 2, 0])
    right, starts = torch.tensor([1.0, 0]), torch.tensor([[5.0, 0], [-9, -2], [-1, -2], [0, 9]])
    hits = cast(starts, right, [shapes, hill], reach=10.0)
    assert hits.distance.tolist() == pytest.approx([0, 7, 0, 10])
    assert hits.kind.tolist() == [0, 1, 1, NOTHING]


def test_a_push_off_centre_turns_a_body():
    system = System([Body("it", box(2, 1), (3, 0))])
    bodies = system.push(system.start(), "it", (0, 4), at=(4, 0))
    assert bodies.velocity.tolist() == [[0, 2]]
    assert bodies.spin.item() == pytest.approx(4 / (2 * 5 / 12))


def test_a_picture_follows_a_body_and_has_y_up():
    start, moved = PAIR.start(), started(PAIR, position=[[100, 1], [101, 1.2]])
    scenes = [PAIR.scene(bodies, follow="a") for bodies in (start, moved)]
    (a, _), (moved_a, moved_b) = (
        [s for s in one.shapes if getattr(s, "radius", 0) == 0.5] for one in scenes
    )
    assert scenes[0].size == scenes[1].size
    assert moved_a.centre == pytest.approx(a.centre)
    assert moved_b.centre == pytest.approx((a.centre[0] + 1, a.centre[1] - 0.2))
