"""Miniature worlds and policies, each of which leans on one part of the interfaces."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import World, branch, each, loop, put, random, take
from envs_torch.scene import Scene
from envs_torch.snake import Snake
from neuroevo.policies import Policy
from neuroevo.policies.mlp import MLP


class Walk(NamedTuple):
    position: Tensor
    goal: Tensor
    score: Tensor


@dataclass(frozen=True)
class Walker(World):
    """Walk along a line to a goal."""

    inputs = {"offset": ("x",)}  # noqa: RUF012
    outputs = ("speed",)
    max_steps = 12

    def reset(self, keys, generation):
        goal = random.uniform(keys, (), 1, 3 + generation)
        return Walk(torch.zeros(len(keys)), goal, torch.zeros(len(keys)))

    def observe(self, state):
        return {"offset": (state.goal - state.position)[..., None]}

    def step(self, state, action, key):
        position = state.position + action[..., 0].clamp(-1, 1)
        return Walk(position, state.goal, state.score - (state.goal - position).abs())

    def done(self, state):
        return ((state.goal - state.position).abs() < 0.2).all()

    def fitness(self, state):
        return state.score

    def metrics(self, state):
        return {"arrival": torch.where(self.done(state), state.position.sum(), torch.nan)}

    def scene(self, state):
        return Scene((1, 1), "#000000", [])


@dataclass(frozen=True)
class Crowd(Walker):
    """Walkers who slow one another down, and rest once they have arrived."""

    count: int = 5
    own_genomes: bool = True

    agents = property(lambda self: self.count)
    genome_per_agent = property(lambda self: self.own_genomes)

    def reset(self, keys, generation):
        goal = random.uniform(keys, (self.count,), 1, 4)
        return Walk(torch.zeros_like(goal), goal, torch.zeros_like(goal))

    def step(self, state, action, key):
        def pace(position, goal, wish):
            near = lambda: ((state.position - position).abs() < 0.5).sum()  # noqa: E731
            resting = (goal - position).abs() < 0.2
            return branch(~resting, lambda: wish / near(), lambda: torch.zeros_like(wish))

        return super().step(state, each(pace, state.position, state.goal, action), key)

    def fitness(self, state):
        return state.score if self.own_genomes else state.score.sum()


@dataclass(frozen=True)
class Crowds(Crowd):
    """Crowds of two sizes, in turn."""

    own_genomes: bool = False
    variants = property(lambda self: (Crowd(2, False), Crowd(5, False)))


@dataclass(frozen=True)
class Collatz(Walker):
    """Each step runs a loop of a length that only the state knows, with a branch inside."""

    max_steps = 3

    def step(self, state, action, key):
        def onward(carry):
            number, rounds = carry
            return branch(number % 2 == 0, lambda: number // 2, lambda: 3 * number + 1), rounds + 1

        first = random.integers(key, (), 1, 12) + (action[0] > 0)
        _, rounds = loop(lambda carry: carry[0] > 1, onward, (first, torch.tensor(0)), limit=10)
        return state._replace(score=state.score + rounds)


class Tally(NamedTuple):
    counts: Tensor
    prizes: Tensor
    cell: Tensor


@dataclass(frozen=True)
class Ledger(Walker):
    """Counts visits in a table too large for registers, beside one that never changes."""

    max_steps = 6

    def reset(self, keys, generation):
        counts = torch.zeros(len(keys), 90, 100)
        return Tally(counts, random.uniform(keys, (90, 100)), random.integers(keys, (2,), 0, 90))

    def observe(self, state):
        return {"offset": take(state.prizes, *state.cell)[None] - 0.5}

    def step(self, state, action, key):
        cell = state.cell + random.integers(key, (2,), 0, 2) * torch.where(action[0] > 0, 1, -1)
        counts = put(state.counts, tuple(cell), take(state.counts, *cell) + 1)
        return Tally(counts, state.prizes, cell)

    def done(self, state):
        return take(state.counts, *state.cell) >= 3

    def fitness(self, state):
        return (state.counts * state.prizes).sum()

    def metrics(self, state):
        return {"most": state.counts.max()}


@dataclass(frozen=True)
class Drunkard(Policy):
    """A scripted walker, with momentum for memory and a noisy step."""

    world: World

    def start(self, genome):
        return {"momentum": torch.zeros(1)}

    def act(self, genome, observation, memory, key):
        momentum = 0.5 * memory["momentum"] + 0.3 * observation["offset"]
        return momentum + 0.1 * random.normal(key, (1,)), {"momentum": momentum}


@dataclass(frozen=True)
class Plodder(Policy):
    """A genome that is no network: a first speed, kept in memory, and how it fades."""

    world: World
    genes = 2

    def start(self, genome):
        return genome[:1].abs()

    def act(self, genome, observation, memory, key):
        return memory, memory * genome[1].sigmoid()


POLICIES = {
    "a genome per agent": MLP(Crowd(), (6,)),
    "one genome for all agents": MLP(Crowd(own_genomes=False), ()),
    "scripted, with memory and noise": Drunkard(Walker()),
    "scripted agents": Drunkard(Crowd(3, own_genomes=False)),
    "memory from the genome": Plodder(Crowd()),
    "loop and branch": MLP(Collatz(), ()),
    "large table": MLP(Ledger(), (3,)),
    "snake": MLP(Snake(size=6, meal_energy=8, instincts=True), (14, 8), "relu"),
}
