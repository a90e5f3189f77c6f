"""Who plays whom in training, where genomes play each other.

All of a population play the same games: the same opponents, sides and episodes. So two genomes'
scores differ by their genes, and not by their draw.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import World
from envs_torch.roles import has_sides
from neuroevo.engines import Scores, Stream, episode_keys
from neuroevo.engines.hardware import torch_threads
from neuroevo.engines.transfer import moved
from neuroevo.runs.evaluator import Evaluator, Launch, Population, outcomes_of
from neuroevo.runs.fixed_opponents import FixedOpponents
from neuroevo.runs.sides import Sides
from neuroevo.search import Outcome

HALL_SIZE = 32
MAX_DRAWS = 32  # sets of opponents in a generation; more episodes than that are shared among them


class HallOfFame:
    """The best line-ups of past generations, spread evenly over the run (Rosin and Belew 1997)."""

    def __init__(self) -> None:
        self.members: list[tuple[Tensor, int]] = []  # with their generations, the oldest first

    def add(self, lineup: Tensor, generation: int) -> None:
        self.members.append((lineup, generation))
        if len(self.members) > HALL_SIZE:  # the one whose loss leaves the smallest gap goes
            born = np.array([generation for _, generation in self.members])
            del self.members[1 + int((born[2:] - born[:-2]).argmin())]


@dataclass(frozen=True)
class MatchEvaluator(Evaluator):
    """Each genome plays its population's `opponents`, and the `fixed`, on each side in turn."""

    fixed: FixedOpponents | None = None

    def score(self, populations: Sequence[Population], generation: int) -> list[Outcome]:
        draws, each = self._shape
        turns = self.fixed.turns(draws, generation) if self.fixed else range(0)
        seeds, free = list(dict.fromkeys(one.seed for one in populations)), draws - len(turns)
        keys = episode_keys(seeds, Stream.TRAINING, draws * each, generation).view(-1, draws, each)
        parts = []
        with torch_threads(self.threads):
            if free:
                sides = generation * draws - turns.start + torch.arange(free)
                parts.append(self._self_play(populations, generation, seeds, keys[:, :free], sides))
            if self.fixed and turns:
                rows = []
                for one in populations:
                    own = keys[seeds.index(one.seed), free:]
                    played = self.fixed.train(one.genomes, one.role, turns, own, generation)
                    rows.append(_joined(played, 1))
                parts.append(_joined(rows, 0))
        scores = _joined(parts, 1)
        for own in scores.fitness.split([len(one.genomes) for one in populations]):
            _void_broken_games(own.numpy())
        return outcomes_of(scores, self.sign, populations)

    def _self_play(
        self,
        populations: Sequence[Population],
        generation: int,
        seeds: list[int],
        keys: Tensor,
        turns: Tensor,
    ) -> Scores:
        """`keys` is `[seeds, draws, episodes]`. The draws' `turns` count on through the run."""
        sides, (_, draws, each) = Sides(self.engine), keys.shape
        tables: list[list[Tensor]] = [[] for _ in range(sides.roles)]

        def enter(role: int, genomes: Tensor) -> Tensor:
            first = sum(map(len, tables[role]))
            tables[role].append(genomes.to(self.engine.device))
            return torch.arange(first, first + len(genomes))

        games, places, sets = [], [], []
        for one in populations:
            others, taken = self._draw(one, generation, turns)
            rows = torch.stack([enter(sides.role_at(n), own) for n, own in enumerate(others)], 1)
            own = enter(one.role, one.genomes)[:, None, None]
            games.append(torch.where(taken[:, None] == torch.arange(sides.count), own, rows))
            places.append(taken.repeat(len(own)))
            sets.append((seeds.index(one.seed) * draws + torch.arange(draws)).repeat(len(own)))
        episodes = torch.cat(sets)

        def launch(teams: Tensor, numbers: Tensor) -> Scores:
            own = episodes[numbers].repeat_interleave(self.engine.team)
            return self.play(Launch(teams, own, keys.flatten(0, 1), generation), self.engine)

        scores = sides.play([*map(torch.cat, tables)], torch.cat(games).flatten(0, 1), launch)
        fitness = scores.fitness[torch.arange(len(episodes)), :, torch.cat(places)]
        return tree_map(lambda x: x.reshape(-1, draws * each), scores._replace(fitness=fitness))

    @property
    def _shape(self) -> tuple[int, int]:
        """The draws, and the episodes of each. A draw is played in all the world's variants."""
        variants = min(len(self.engine.world.variants), self.episodes)
        each = variants * math.ceil(self.episodes / (variants * MAX_DRAWS))
        return math.ceil(self.episodes / each), each

    def _draw(
        self, population: Population, generation: int, turns: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        """For each side, its `[draws, G]` players; and the side that the population takes."""
        assert population.opponents
        sides, draws, (present, past, allies) = Sides(self.engine), len(turns), population.opponents
        chance = np.random.default_rng([population.seed, generation, population.role, 1])
        from_hall = chance.permutation((np.arange(draws) + chance.integers(2)) % 2 * bool(past))
        others = []
        for role in map(sides.role_at, range(sides.count)):
            famous = from_hall * (role not in allies)
            peers = iter(_spread(len(present[role]), draws - famous.sum(), chance))
            elders = iter(_spread(len(past), famous.sum(), chance))
            drawn: list[Any] = [
                sides.split(past[next(elders)])[role] if old else present[role][next(peers)]
                for old in famous
            ]
            others.append(torch.stack(moved(drawn, self.engine.device)))
        return others, population.role * self.engine.team + turns % self.engine.team


def evaluator_for(world: World, fixed: FixedOpponents | None = None) -> Callable[..., Evaluator]:
    """A world that is judged with one shared genome has no matches to train for."""
    has_matches = has_sides(world) and has_sides(world.for_evaluation())
    return partial(MatchEvaluator, fixed=fixed) if has_matches else Evaluator


def _joined(parts: Sequence[Scores], axis: int) -> Scores:
    return parts[0] if len(parts) == 1 else tree_map(lambda *own: torch.cat(own, axis), *parts)


def _void_broken_games(fitness: np.ndarray) -> None:
    """Gives each genome its mean elsewhere, in the games that most of them cannot score.

    Otherwise one opponent whose outputs overflow would put a whole generation last.
    """
    broken = np.isfinite(fitness).mean(0) < 0.5
    if broken.any() and not broken.all():
        with np.errstate(invalid="ignore"):
            fitness[:, broken] = fitness[:, ~broken].mean(1, keepdims=True)


def _spread(size: int, count: int, chance: np.random.Generator) -> list[int]:
    """One of `range(size)` from each of `count` equal stretches, in any order."""
    places = (chance.permutation(count) + chance.random(count)) * size / max(count, 1)
    return places.astype(int).tolist()
