"""Worlds small enough to train in milliseconds. Tests also load this file as a user's own."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import World, batch_invariant, random
from envs_torch.scene import Disc, Scene, Trail
from envs_torch.settings import require_range
from neuroevo.policies import Policy

QUICK = {"engine": "batched", "device": "cpu", "gif": False, "progress": False}


class Aim(NamedTuple):
    target: Tensor
    shot: Tensor
    generation: Tensor


@dataclass(frozen=True)
class Darts(World[Aim]):
    """One throw at a random target. The score is minus the squared miss."""

    spread: float = 1.0
    sees_wind: bool = False
    void_beyond: float | None = None  # a throw further right than this scores NaN
    players: int = 0  # each with a genome of its own
    practice_bonus: float = 0.0  # added in training only
    label: str = ""

    def __post_init__(self):
        require_range(self, "spread", low=0)

    @property
    def inputs(self):
        return ({"wind": ("speed",)} if self.sees_wind else {}) | {"target": ("x", "y")}

    @property
    def outputs(self):
        return ("x", "y")

    @property
    def max_steps(self):
        return 1

    @property
    def agents(self):
        return self.players or None

    @property
    def genome_per_agent(self):
        return bool(self.players)

    def for_evaluation(self):
        return replace(self, practice_bonus=0.0)

    @batch_invariant
    def reset(self, keys, generation):
        shape = (self.players, 2) if self.players else (2,)
        target = 0.5 + self.spread * random.uniform(keys, shape, -1, 1)
        return Aim(target, torch.zeros_like(target), torch.full((len(keys),), generation))

    def observe(self, state):
        return {"target": state.target, "wind": state.target[..., :1] * 0 + 3}

    def step(self, state, action, key):
        return state._replace(shot=action)

    def done(self, state):
        return state.generation < 0

    def fitness(self, state):
        score = self.practice_bonus - (state.shot - state.target).square().sum(-1)
        if self.void_beyond is None:
            return score
        return torch.where(state.shot[..., 0] > self.void_beyond, torch.nan, score)

    def metrics(self, state):
        x = state.target[..., 0].mean()
        return {
            "generation": state.generation,
            "right": torch.where(x > 0.5, x, torch.nan),
            "never": x * torch.nan,
        }

    def scene(self, state):
        shot = (state.shot.view(-1, 2)[0] + 2).tolist()
        shapes = [Trail("dart", shot, 0.1, color="#00ff00"), Disc(shot, 0.2, color="#ff0000")]
        return Scene((4, 4), "#000000", shapes)


@dataclass(frozen=True)
class Spot(Policy):
    """No network: the genome is the spot that it throws at."""

    world: World

    @property
    def genes(self):
        return 2

    def first_genome(self):
        return torch.tensor([3.0, 3.0])

    def act(self, genome, observation, memory, key):
        return genome, memory


@dataclass(frozen=True)
class Marksman(Policy):
    """No genes: it misses by a fixed amount."""

    world: World
    miss: float = 0.0

    def act(self, genome, observation, memory, key):
        return observation["target"] + self.miss, memory
