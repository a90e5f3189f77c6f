"""Sample episodes of the world under test."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import World, random
from neuroevo.checks.faults import Fault, blaming
from neuroevo.engines import Engine, Progress
from neuroevo.engines.game import Game
from neuroevo.hardware import Hardware
from neuroevo.policies import Policy

T = TypeVar("T")

EPISODES = 3
GENOME_SPREADS = (0.03, 0.3, 1.0)  # one for each episode


@dataclass(frozen=True, eq=False)
class Probe:
    """One variant of a world. `steps` bounds the slow, eager steps of each check."""

    policy: Policy
    world: World
    hardware: Hardware
    steps: int
    genome: Tensor | None = None  # plays the first episode, in place of a random one

    @property
    def game(self) -> Game:
        return Game(self.world, self.policy)

    @property
    def keys(self) -> Tensor:
        return random.fold(random.seed_key(0), torch.arange(EPISODES))

    @cached_property
    def genomes(self) -> Tensor:
        noise = random.normal(self.keys, (self.policy.genes,))
        genomes = self.policy.first_genome() + torch.tensor(GENOME_SPREADS)[:, None] * noise
        return genomes if self.genome is None else torch.cat([self.genome.cpu()[None], genomes[1:]])

    def team(self, episode: int) -> Tensor:
        return self.genomes[episode].expand(self.game.team_shape)

    def reset(self, keys: Tensor) -> Any:
        with blaming("reset"):
            return self.world.reset(keys, 1)

    def begin(self) -> tuple[Tensor, Progress]:
        """Every team, and its progress at the start of every episode."""
        teams = torch.stack([self.team(episode) for episode in range(EPISODES)])
        reset_keys, play_keys = random.split(self.keys, 2)
        with blaming("the policy's start"):
            return teams, self.game.begin(teams, self.reset(reset_keys), play_keys)

    def start(self, episode: int = 0) -> Progress:
        return copy(tree_map(lambda leaf: leaf[episode, episode], self.begin()[1]))

    def step(self, episode: int, moment: Progress) -> Progress:
        """One eager step, which leaves `moment` as it is even in a world that writes to it."""
        actions = len(self.world.outputs)
        with blaming(f"step, with {actions} declared output{'s' * (actions != 1)},"):
            return self.game.step(self.team(episode), copy(moment))

    def calls(self, episode: int, moment: Progress) -> Iterator[tuple[str, Callable, Progress]]:
        """Each function that an engine runs, as a function of its own copy of `moment`."""
        for name in ("observe", "done", "fitness", "metrics"):
            yield name, lambda now, name=name: getattr(self.world, name)(now.state), copy(moment)
        team = self.team(episode)
        yield "step", lambda now: self.game.step(team.to(now.key.device), now), copy(moment)

    @cached_property
    def openings(self) -> list[list[Progress]]:
        """The first moments of each episode, in eager torch."""
        episodes = [[self.start(episode)] for episode in range(EPISODES)]
        for episode, moments in enumerate(episodes):
            while len(moments) <= max(1, self.steps // EPISODES) and self._running(moments[-1]):
                moments.append(self.step(episode, moments[-1]))
        return episodes

    @cached_property
    def fused(self) -> Engine | Fault | None:
        """The fused engine, or why there is none, or None if it is not wanted."""
        if self.hardware.engine == "batched":
            return None
        try:
            with blaming("compiling"):
                return Engine(self.world, self.policy, "fused", self.hardware.torch_device)
        except Fault as fault:
            return fault

    @cached_property
    def episodes(self) -> list[list[Progress]]:
        """Whole episodes if the world fuses, or else their openings."""
        if not isinstance(self.fused, Engine):
            return self.openings
        starts = self.fused.reset(self.keys)
        return [self.fused.record(self.genomes[n], starts, n) for n in range(EPISODES)]

    def _running(self, moment: Progress) -> bool:
        with blaming("done"):
            return bool(self.game.running(copy(moment)))


def copy(tree: T) -> T:
    return tree_map(torch.clone, tree)


def spread(items: Sequence[T], count: int) -> Sequence[T]:
    """At most `count` items, evenly spaced. The last is among them."""
    if len(items) <= count:
        return items
    return [items[int(place)] for place in torch.linspace(len(items) - 1, 0, count).round().flip(0)]
