"""The published champion needs its world's bugs, so it plays in a snake that has them."""

import json
from collections import namedtuple
from dataclasses import dataclass

import pytest
import torch

from envs_torch.control import select
from envs_torch.snake import Snake, SnakeState
from envs_torch.snake.state import MOVES, RAYS
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.policies.mlp import MLP


class QuirkyState(namedtuple("QuirkyState", [*SnakeState._fields, "just_ate"])):
    tail_entered = SnakeState.tail_entered


@dataclass(frozen=True)
class QuirkySnake(Snake):
    """The original numbers its rows from 1, so its row y is our row y - 1."""

    def reset(self, keys, generation):
        state = super().reset(keys, generation)
        head = state.head - torch.tensor([0, 1], dtype=torch.int32)
        free = torch.arange(self.size**2) != self.cell(head)[:, None]
        entered, food = torch.where(free, -1, 0).int(), self.new_food(keys, free)
        return QuirkyState(*state._replace(head=head, entered=entered, food=food), state.crashed)

    def new_food(self, key, free):
        cells = torch.arange(self.size**2)
        reachable = (cells % self.size > 0) & (cells // self.size < self.size - 1)
        return super().new_food(key, free & reachable)

    def ray_lengths(self, state):
        """The walls look one row higher than they are. A meal and the bottom row blind it."""
        reach = torch.arange(1, self.size + 1)[:, None]
        points = state.head + reach[..., None] * torch.tensor(list(RAYS.values()))
        x, y = points.unbind(-1)
        wall = (x < 0) | (x >= self.size) | (y < -1) | (y >= self.size - 1)
        hit = wall | ((y >= 0) & self.blocked(state, points, since=state.tail_entered))
        blind = state.just_ate | (state.head[1] == self.size - 1)
        return torch.where(blind, 0, torch.where(hit, reach, self.size).amin(0))

    def step(self, state, action, key):
        """Reversing moves nothing, and is fatal just after a meal."""
        choice = action.argmax()
        moved = super().step(state, (torch.arange(len(MOVES)) == choice).float(), key)
        moved = moved._replace(just_ate=moved.length > state.length)
        stalled = state._replace(energy=state.energy - 1, crashed=state.just_ate)
        return select(choice == (state.heading + 2) % len(MOVES), stalled, moved)


@pytest.fixture
def champion(reference_data):
    layers = json.loads((reference_data / "snake" / "weights_gen343.json").read_text())
    parts = [(torch.tensor(layer["weight"]).T, torch.tensor(layer["bias"])) for layer in layers]
    return torch.cat([part.flatten() for pair in parts for part in pair]).float()


def mean_meals(world, genome):
    policy = MLP(world, (14, 8), "relu", output_activation="sigmoid")
    engine = Engine(world, policy, "fused")
    scores = engine.play(genome[None], engine.reset(episode_keys(0, Stream.TEST, 2000)))
    return float(scores.metrics["meals"].mean())


@pytest.mark.parametrize(("size", "low", "high"), [(10, 13, 16.5), (20, 24, 27.5)])
def test_the_published_champion_eats_what_it_did(champion, size, low, high):
    assert low <= mean_meals(QuirkySnake(size=size), champion) <= high


def test_the_published_champion_is_lost_without_the_bugs(champion):
    assert mean_meals(Snake(), champion) < 5
