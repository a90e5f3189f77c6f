"""Many genomes in one picture."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import pytest
import torch
from torch import Tensor

from envs_torch import World
from envs_torch.scene import Box, Disc, Line, Polygon, Scene, Text
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.policies.mlp import MLP
from neuroevo.rendering.bodies import Bodies
from neuroevo.rendering.generation import Generation
from neuroevo.rendering.painter import Painter
from neuroevo.rendering.population import Overlaid, Tiled
from neuroevo.rendering.stage import centre_of, find_stage
from neuroevo.rendering.time_lapse import plan, spread, time_lapse_frames

KEYS = episode_keys(0, Stream.TEST, 1)
HULL, ROCK = "#ff0000", "#0000ff"


class Sailed(NamedTuple):
    x: Tensor
    y: Tensor
    heading: Tensor
    ticks: Tensor


@dataclass(frozen=True)
class Sea(World[Sailed]):
    """Each boat turns as its genome says, and sinks where it leaves the strait."""

    looks: str = "plain"

    inputs = {"boat": ("x",)}  # noqa: RUF012
    outputs = ("turn",)
    max_steps = 60

    def reset(self, keys, generation):
        zero = torch.zeros(len(keys))
        return Sailed(zero + 10, zero + 50, zero, zero)

    def observe(self, state):
        return {"boat": 0 * state.x[None]}

    def step(self, state, action, key):
        heading = state.heading + 0.03 * action[0]
        return Sailed(state.x + heading.cos(), state.y + heading.sin(), heading, state.ticks + 1)

    def done(self, state):
        return (state.y - 50).abs() > 15

    def fitness(self, state):
        return state.x

    def scene(self, state):
        x, y, heading, ticks = map(float, state)
        drift = ticks if self.looks == "scrolling" else 0
        y = y**2 / 50 if self.looks == "warped" else y
        y += 9 * (self.looks == "late jump" and ticks > 58)
        hull = [(x + 2 * math.cos(heading + a), y + 2 * math.sin(heading + a)) for a in (0, 2, 4)]
        shapes = [
            *(Disc((20 * n + drift, 90), 3, color=ROCK) for n in range(3)),
            Box((0, 0), (x, 3), color="#00ff00"),  # a gauge
            Text((0, 5), f"{x}", 4, color="#ffffff"),
            Line([(x, y), (x + 9, y)], 0.5, color="#ffff00", overlay="ray"),
            Polygon(hull, color=HULL),
        ]
        shapes += [Disc((y, 15), 2, color="#00ffff")] * (self.looks == "own buoy")
        if self.looks == "one colour":
            shapes.append(Polygon([(ticks, 70), (ticks, 79), (ticks + 9, 70)], color=HULL))
        shapes = shapes[:-1] if self.looks == "no boat" else shapes
        return Scene((100, 100), "#000000", shapes, 20)


def fleet(looks="plain", count=41):
    """The middle boat goes straight on, and so leads."""
    policy = MLP(Sea(looks), hidden=())
    genomes = torch.stack([torch.zeros(count), torch.linspace(-1, 1, count)], 1)
    return Generation(Engine(policy.world, policy, "batched"), genomes, KEYS)


def hull_of(generation, member, step):
    return next(shape for shape in generation.scene(member, step).shapes if shape[1] == HULL)


def hulls(scene):
    return [shape for shape in scene.shapes if shape[0] == "polygon"]


@pytest.mark.parametrize(
    ("looks", "shared", "moves"),
    [
        ("plain", True, False),
        ("scrolling", True, True),
        ("own buoy", False, False),
        ("no boat", False, False),
    ],
)
def test_the_stage_is_told_from_the_players(looks, shared, moves):
    stage = find_stage(fleet(looks, 9))
    assert (stage.shared, stage.moves) == (shared, moves)
    assert not shared or set(stage.bodies) == {("polygon", HULL)}


@pytest.mark.parametrize(
    ("looks", "modelled", "error"),
    [
        ("plain", True, 0.01),
        ("scrolling", True, 0.01),
        ("warped", None, 0.2),
        ("late jump", False, 9),
    ],
)
def test_each_body_is_where_its_own_scene_has_it(looks, modelled, error):
    generation = fleet(looks, 81)
    bodies = Bodies(generation, find_stage(fleet(looks, 9)))
    for step in (1, 13, 27, 41, 59, 60):
        for member, [hull] in enumerate(bodies.at(step, 1)):
            assert hull[4:] == pytest.approx(hull_of(generation, member, step)[4:], abs=error)
    assert modelled is None or bool(bodies._model) == modelled
    assert [centre_of(hull) for [hull] in bodies.at(60, 1)][40][1] == pytest.approx(
        centre_of(hull_of(generation, 40, 60))[1], abs=0.01
    )


def test_bodies_that_no_model_gives_are_moved_between_their_scenes(monkeypatch):
    monkeypatch.setattr("neuroevo.rendering.bodies.fit_body_model", lambda *given: None)
    generation = fleet(count=81)
    bodies = Bodies(generation, find_stage(fleet(count=9)))
    bodies.at(12, 1), bodies.at(16, 1)
    drawn = generation._scene.cache_info().misses
    between = bodies.at(14, 1)
    assert generation._scene.cache_info().misses == drawn
    for member, [hull] in enumerate(between):
        assert hull[4:] == pytest.approx(hull_of(generation, member, 14)[4:], abs=0.1)


@pytest.mark.parametrize("looks", ["plain", "scrolling"])
def test_the_leader_is_solid_and_ringed_and_the_fallen_fade(looks):
    generation = fleet(looks)
    picture, end = Overlaid(generation, find_stage(fleet(looks, 9))), generation.ends[0]
    assert generation.leader == 20 and end < 40
    scene = picture.scene(10)
    *others, leader = hulls(scene)
    assert leader == hull_of(generation, 20, 10) and len(others) == 40
    assert centre_of(scene.shapes[-1]) == pytest.approx(centre_of(leader))
    for color in ROCK, "#00ff00", "#ffff00":  # nothing else is repeated
        assert sum(s[1].startswith(color) for s in scene.shapes) == (3 if color == ROCK else 1)

    def opacity(step):
        sunk = pytest.approx(hull_of(generation, 0, end)[4:], abs=0.01)
        return sum(int(s[1][7:], 16) for s in hulls(picture.scene(step)) if s[4:] == sunk)

    assert opacity(end) > opacity(end + 10) > opacity(end + 20)
    assert (opacity(end + 20) == 0) == (looks == "scrolling")


def test_a_body_is_told_from_moving_scenery_of_its_own_colour():
    generation, stage = fleet("one colour"), find_stage(fleet("one colour", 9))
    assert stage.body(generation.scene(3, 17)) == [hull_of(generation, 3, 17)] and stage.moves


def test_each_tile_is_its_members_own_picture():
    generation = fleet(count=3)
    scene = Tiled(generation).scene(60)
    image = Painter(scene.size, 600).paint_large(scene)
    scale, tiles = image.width / scene.size[0], [s for s in scene.shapes if s[0] == "tile"]
    reds = []
    for member, (*_, left, top, _, _) in enumerate(tiles):
        x, y = centre_of(hull_of(generation, member, 60))
        reds.append(image.getpixel((scale * (left + x), scale * (top + y)))[0])
    assert reds[1] == 255 and 50 < reds[0] == reds[2] < 100


def test_a_time_lapse_runs_from_the_first_generation_to_the_last_within_its_frames():
    assert spread(range(1, 1001), 4) == [1, 10, 100, 1000]
    assert spread([1, 2, 3, 500], 3) == [1, 3, 500]
    picture = Tiled(fleet(count=2))
    for most in 2, 30, 600:
        segments = list(plan(range(1, 100), lambda generation: picture, most, 20))
        assert [segments[0].generation, segments[-1].generation] == [1, 99]
        assert most / 2 <= len(list(time_lapse_frames(segments, 20))) <= most
    assert all(segment.last == picture.generation.steps for segment in segments)
