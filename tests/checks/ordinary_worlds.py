"""Small worlds as users write them, each with one ordinary slip."""

import random as python_random
import sys
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from envs_torch import World, branch, loop, random
from envs_torch.scene import Disc, Scene

WEATHER = np.random.default_rng(0)


class State(NamedTuple):
    x: Tensor
    score: Tensor
    generation: Tensor


@dataclass(frozen=True)
class Base(World):
    inputs = {"x": ("x",)}  # noqa: RUF012
    outputs = ("move",)
    max_steps = 100

    def reset(self, keys, generation):
        zero = torch.zeros(len(keys))
        return State(random.uniform(keys), zero, zero.long() + generation)

    def observe(self, state):
        return {"x": state.x[None].float() / 10}

    def step(self, state, action, key):
        x = state.x + action[0].tanh()
        return state._replace(x=x, score=state.score + self.reward(state._replace(x=x)))

    def reward(self, state):
        return -(state.x - 5).abs()

    def done(self, state):
        return state.x.abs() > 1000

    def fitness(self, state):
        return state.score

    def scene(self, state):
        return Scene((10, 10), "#000000", [Disc([5, 5], 1, color="#ffffff")])


@dataclass(frozen=True)
class Corridor(Base):
    def reward(self, state):
        return torch.ones(12).gather(0, state.x.clamp(0, 12).long()[None])[0]  # here


@dataclass(frozen=True)
class LateIndex(Base):
    levels: int = 6

    def reward(self, state):
        return torch.arange(self.levels)[state.generation[None]][0] - state.x.abs()  # here


@dataclass(frozen=True)
class LateDivision(Base):
    levels: int = 6

    def reward(self, state):
        return 12 // (self.levels - state.generation) - state.x.abs()  # here


@dataclass(frozen=True)
class InPlace(Base):
    def step(self, state, action, key):
        score = state.score
        score += 1  # here
        return state._replace(score=score)


@dataclass(frozen=True)
class RarelyInPlace(Base):
    def step(self, state, action, key):
        score = branch(state.x > 99, lambda: state.score.add_(1), lambda: state.score)  # here
        return state._replace(score=score)


@dataclass(frozen=True)
class Gusts(Base):
    def reward(self, state):
        return 1.0 if python_random.random() < 0.02 else 0.0


@dataclass(frozen=True)
class OwnGenerator(Base):
    def reward(self, state):
        return 1.0 if WEATHER.random() < 1e-6 else 0.0


@dataclass(frozen=True)
class NewGenerator(Base):
    def reward(self, state):
        return 1.0 if np.random.default_rng().random() < 1e-6 else 0.0  # here


@dataclass(frozen=True)
class Clock(Base):
    def reward(self, state):
        return float(time.time() < 0)  # here


@dataclass(frozen=True)
class Typo(Base):
    def scene(self, state):
        return Scene((10, 10), "#000000", [Disc([5, 5], 1, colour="#ffffff")])  # here


@dataclass(frozen=True)
class Nearest(Base):
    def reward(self, state):
        spots = torch.arange(-8.0, 9)
        near = (spots - state.x.round()).abs().topk(4, largest=False).indices  # here
        return spots[near][-1]


@dataclass(frozen=True)
class Counting(Base):
    """Each step adds 1 to x, whatever the action."""

    def reset(self, keys, generation):
        first = super().reset(keys, generation)
        return first._replace(x=torch.zeros(len(keys), dtype=torch.float64))

    def step(self, state, action, key):
        return state._replace(x=state.x + 1, score=state.score + self.reward(state).float())


@dataclass(frozen=True)
class Digits(Counting):
    def reward(self, state):
        return (state.x.float() ** (2 + 0 * state.x.float())).long()


@dataclass(frozen=True)
class Light(Counting):
    def reward(self, state):
        return ((state.x + 1) / 10) % 0.2 < 0.1


@dataclass(frozen=True)
class NoLimit(Counting):
    def reward(self, state):
        return loop(lambda n: n < state.x - 90, lambda n: n + 1, state.x * 0, sys.maxsize)
