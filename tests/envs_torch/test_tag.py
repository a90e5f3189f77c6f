"""The rules of tag."""

import math

import pytest
import torch
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.tag import Runners, Tag
from envs_torch.tag.state import PREDATOR, PREY, SIDE

WORLD, KEY = Tag(predators=1, prey=2, steps=10), random.seed_key(0)
STILL = {"predator": torch.tensor([[0.0, -1.0]]), "prey": torch.tensor([[0.0, -1.0]] * 2)}


def runners(*places):
    """They face along x."""
    zeros = torch.zeros(len(places))
    return Runners(torch.tensor(places), zeros, zeros)


def field(predator, *prey, rock=(5.0, 9.0)):
    start = tree_map(lambda leaf: leaf[0], WORLD.reset(KEY[None], 1))
    return start._replace(
        predators=runners(predator),
        prey=runners(*prey),
        rock_centres=torch.tensor([rock]),
        rock_radii=torch.tensor([0.5]),
    )


def ahead(state, role, group):
    names = WORLD.roles[role].inputs[group]
    return float(WORLD.observe(state)[role][group][0, names.index("ahead")])


def test_a_ray_reads_the_nearness_of_what_it_meets():
    state = field((1.0, 5.0), (7.0, 5.0), (9.0, 1.0))
    assert ahead(state, "predator", "prey") == pytest.approx(1 - (6 - PREY.radius) / 8)
    assert ahead(state, "predator", "obstacles") == 0  # the fence is out of its sight
    assert ahead(state, "prey", "obstacles") == pytest.approx(1 - 3 / 4)


def test_a_rock_hides_the_prey_and_a_caught_one_is_unseen():
    hidden = field((1.0, 5.0), (7.0, 5.0), (9.0, 1.0), rock=(4.0, 5.0))
    assert ahead(hidden, "predator", "prey") == 0
    assert ahead(hidden, "predator", "obstacles") == pytest.approx(1 - 2.5 / 8)
    caught = field((1.0, 5.0), (7.0, 5.0), (9.0, 1.0))._replace(free=torch.tensor([False, True]))
    assert ahead(caught, "predator", "prey") == 0


def test_a_touched_prey_is_out_and_the_scores_count_the_time_free():
    state = field((1.0, 5.0), (1.6, 5.0), (9.0, 1.0))
    for _ in range(5):
        state = WORLD.step(state, STILL | {"prey": torch.tensor([[0.0, 1.0]] * 2)}, KEY)
    assert state.free.tolist() == [False, True]
    assert state.prey.position[0, 0] < 1.65  # where it was caught
    assert {role: float(own) for role, own in WORLD.fitness(state).items()} == {
        "predator": 0.5,
        "prey": -0.5,
    }
    assert not WORLD.done(state)
    assert WORLD.done(state._replace(free=torch.tensor([False, False])))


def test_runners_keep_to_their_limits_and_out_of_rocks_and_fences():
    state = field((3.0, 5.0), (9.5, 1.0), (9.5, 8.0), rock=(4.5, 5.0))
    wild = {"predator": torch.tensor([[0.0, 99.0]]), "prey": torch.tensor([[0, 9.0], [9.0, 9.0]])}
    after = WORLD.step(state, wild, KEY)
    assert float(after.prey.heading[1]) == pytest.approx(math.radians(PREY.turn))
    for _ in range(30):
        state = WORLD.step(state, wild, KEY)
    assert float(state.predators.speed) == pytest.approx(PREDATOR.top_speed, rel=1e-3)
    assert float(state.predators.position[0, 0]) == pytest.approx(4 - PREDATOR.radius)
    assert float(state.prey.position[0, 0]) == pytest.approx(SIDE - PREY.radius)


def test_runners_of_a_kind_push_each_other_apart():
    after = WORLD.step(field((1.0, 1.0), (5.0, 5.0), (5.2, 5.0)), STILL, KEY)
    assert after.prey.position[:, 0].tolist() == pytest.approx([4.8, 5.4])


def test_nobody_starts_in_a_rock():
    start = Tag().reset(random.fold(KEY, torch.arange(500)), 1)
    places = torch.cat([start.predators.position, start.prey.position], 1)
    assert (torch.cdist(places, start.rock_centres) - start.rock_radii[:, None]).min() > 0.4
