"""The scripted dogs, one decision at a time."""

import pytest
import torch

from envs_torch import random
from envs_torch.geometry import bearing, length, wrap_angle
from envs_torch.settings import SettingError
from envs_torch.sheepdog import Sheepdog
from envs_torch.snake import Snake
from neuroevo.policies.sheepdog.collie import Collie, Mode, Quarry
from neuroevo.policies.sheepdog.strombom import Strombom
from tests.envs_torch.sheepdog.situations import KEY, assert_close, obstacles, situation, vector

NO_GENES = torch.zeros(0)
# Eight sheep round (40, 40): a gathered radius of 8.8, and a driving spot 6.22 behind.
HUDDLE = [(40 + x, 40 + y) for x in (-2, 0, 2) for y in (-2, 0, 2) if x or y]
DRIVING_SPOT = (33.78, 40)


def with_straggler(radii):
    """A ninth sheep, this many gathered radii from the new centroid."""
    return [*HUDDLE, (40, 40 + radii * 2.2 * 9 ** (2 / 3) * 9 / 8)]


def decide(kind, state, field="open", **remembered):
    """The middle of the wavering headings, the stride's length, and the memory."""
    dog = kind(Sheepdog(field))
    memory = dog.start(NO_GENES)._replace(**remembered) if remembered else dog.start(NO_GENES)
    seen, keys = dog.world.observe(state), random.fold(KEY, torch.arange(2000))
    strides = torch.vmap(lambda key: dog.act(NO_GENES, seen, memory, key)[0])(keys)
    return strides.heading.mean(0), strides.length[0], dog.act(NO_GENES, seen, memory, KEY)[1]


def assert_heads_for(heading, state, goal):
    assert wrap_angle(bearing(heading) - bearing(vector(*goal) - state.dog.position)).abs() < 0.02


@pytest.mark.parametrize("kind", [Strombom, Collie])
def test_a_gathered_flock_is_driven_from_behind(kind):
    state = situation(HUDDLE, dog=(20, 30))
    heading, stride, _ = decide(kind, state)
    assert_heads_for(heading, state, DRIVING_SPOT)
    assert_close(stride, 0.39)


@pytest.mark.parametrize(("kind", "behind"), [(Strombom, 2.2), (Collie, 6.6)])
def test_a_straggler_is_fetched_from_its_far_side(kind, behind):
    state = situation(with_straggler(1.5), dog=(20, 65))
    assert_heads_for(decide(kind, state)[0], state, (40, state.sheep.position[-1, 1] + behind))


@pytest.mark.parametrize(
    ("kind", "field", "gap", "share"),
    [
        (Strombom, "open", 6.5, 0),
        (Strombom, "awkward", 6.7, 1),
        (Collie, "open", 7, 0.575),
        (Collie, "open", 3, 0.3),
        (Collie, "awkward", 11, 0.8),
    ],
)
def test_pace_and_manners(kind, field, gap, share):
    assert_close(decide(kind, situation(HUDDLE, dog=(38 - gap, 40)), field)[1], 0.39 * share)


@pytest.mark.parametrize(
    ("mode", "radii", "following"),
    [
        (Mode.TRAVEL, 0.95, Mode.DRIVE),
        (Mode.TRAVEL, 1.1, Mode.COLLECT),
        (Mode.DRIVE, 1.1, Mode.DRIVE),
        (Mode.DRIVE, 1.3, Mode.COLLECT),
        (Mode.COLLECT, 0.95, Mode.COLLECT),
        (Mode.COLLECT, 0.85, Mode.DRIVE),
    ],
)
def test_the_collie_is_slow_to_change_its_mind(mode, radii, following):
    state, quarry = situation(with_straggler(radii), (15, 45)), Quarry(*map(torch.tensor, (8, 0.9)))
    assert decide(Collie, state, mode=torch.tensor(mode), quarry=quarry)[2].mode == following


def test_the_collie_ignores_a_sheep_ahead_and_goes_back_for_one_left_behind():
    assert decide(Collie, situation([*HUDDLE, (70, 40)], dog=(20, 40)))[2].mode == Mode.DRIVE
    state = situation([*HUDDLE, (30, 40)], dog=(35, 55))
    memory = decide(Collie, state, mode=torch.tensor(Mode.DRIVE))[2]
    assert memory.quarry == (8, pytest.approx(0.6))


def test_the_collie_flanks_a_flock_that_is_in_its_way():
    state = situation(HUDDLE, dog=(60, 41))
    heading, _, memory = decide(Collie, state)
    offset = memory.flank.waypoint - 40
    assert (memory.mode, memory.flank.ticks_left) == (Mode.TRAVEL, 90)
    assert_close(torch.stack([length(offset), bearing(offset)]), (8, 0.05 + 0.698), within=1e-3)
    assert_heads_for(heading, state, memory.flank.waypoint.tolist())


@pytest.mark.parametrize(
    ("layout", "goal"),
    [
        (obstacles(pond=(20, 41, 4), wall=((60, 0), (60, 5))), (20, 33.5)),
        (obstacles(pond=(60, 5, 2), wall=((20, 25), (20, 45))), (20, 48)),
    ],
)
def test_the_collie_takes_the_short_way_round_an_obstacle(layout, goal):
    state = situation(HUDDLE, dog=(5, 40), obstacles=layout)
    assert_heads_for(decide(Collie, state, "obstacle")[0], state, goal)


@pytest.mark.parametrize("kind", [Strombom, Collie])
def test_a_dog_needs_sheep(kind):
    with pytest.raises(SettingError, match="needs env=sheepdog"):
        kind(Snake())
