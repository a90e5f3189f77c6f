"""Scores populations: deals genomes to teams, plays many jobs' in one launch, and shards that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.engines import Engine, Episodes, Scores, Stream, episode_keys
from neuroevo.engines.engine import stacked
from neuroevo.engines.hardware import torch_threads
from neuroevo.engines.transfer import moved
from neuroevo.errors import UserError
from neuroevo.search import Outcome
from neuroevo.search.joining import joined

Seeds = int | list[int]  # a list has a set of episodes for each


class Opponents(NamedTuple):
    """Whom a population's opponents are drawn from."""

    present: Sequence[Tensor]  # each role's genomes in this generation
    past: Sequence[Tensor]  # line-ups from the hall of fame
    allies: Sequence[int] = ()  # other roles of its team, whose past it never meets


class Population(NamedTuple):
    genomes: Tensor
    seed: int  # those with the same one play the same episodes
    role: int = 0
    opponents: Opponents | None = None  # where genomes play each other


class Launch(NamedTuple):
    """One generation's training episodes for some genomes, which another process could play."""

    genomes: Tensor
    sets: Tensor | None  # for each genome, which row of the keys it plays
    keys: Tensor
    generation: int

    def play(self, engine: Engine) -> Scores:
        engine = engine.in_generation(self.generation, self.keys.shape[-1])
        return engine.play(self.genomes, engine.reset(self.keys, self.generation), self.sets)

    def share(self, rows: Tensor) -> "Launch":
        sets = None if self.sets is None else self.sets[rows]
        return self._replace(genomes=self.genomes[rows].cpu(), sets=sets)


@dataclass(frozen=True)
class Evaluator:
    """Jobs whose evaluators are equal share a launch, and each scores what it would alone."""

    engine: Engine
    episodes: int
    threads: int
    sign: int = 1  # -1 where the lowest score is the best
    play: Callable[[Launch, Engine], Scores] = Launch.play

    def score(self, populations: Sequence[Population], generation: int) -> list[Outcome]:
        """On a generation's training episodes.

        Where each agent has a genome, they are dealt to the teams in turn, so that the elites do
        not all share one.
        """
        team = self.engine.team
        for count in (len(one.genomes) for one in populations):
            if count % team:
                raise UserError(f"{count} genomes do not make teams of {team} agents.")
        dealt = [Population(_dealt(one.genomes, team), one.seed) for one in populations]
        genomes, sets, seeds = _together(dealt)
        keys = episode_keys(seeds, Stream.TRAINING, self.episodes, generation)
        with torch_threads(self.threads):
            scores = self.play(Launch(genomes, sets, keys, generation), self.engine)
        return outcomes_of(scores, self.sign, dealt, lambda rows: _dealt(rows, len(rows) // team))

    def first_states(self, seed: int) -> Episodes:
        """A run's validation episodes, which `validate` plays again and again."""
        return self.engine.reset(episode_keys(seed, Stream.VALIDATION, self.episodes))

    def validate(self, entries: Sequence[tuple[Population, Episodes]]) -> list[Outcome]:
        starts = {one.seed: episodes for one, episodes in entries}
        populations = [one for one, _ in entries]
        genomes, sets, seeds = _together(populations)
        episodes = starts[seeds] if isinstance(seeds, int) else stacked([*map(starts.get, seeds)])
        with torch_threads(self.threads):
            scores = self.engine.play(genomes, episodes, sets)  # type: ignore[arg-type]
        return outcomes_of(scores, self.sign, populations)


def _dealt(rows: Tensor, piles: int) -> Tensor:
    """The first of each pile, then the second of each, and so on."""
    if piles in (1, len(rows)):
        return rows
    return rows.unflatten(0, (piles, -1)).transpose(0, 1).flatten(0, 1)


def _together(populations: Sequence[Population]) -> tuple[Tensor, Tensor | None, Seeds]:
    genomes = joined([one.genomes for one in populations])
    seeds = list(dict.fromkeys(one.seed for one in populations))
    if len(seeds) == 1:
        return genomes, None, seeds[0]
    counts = [len(one.genomes) for one in populations]
    sets = np.repeat([seeds.index(one.seed) for one in populations], counts)
    return genomes, torch.from_numpy(sets), seeds


def outcomes_of(
    scores: Scores,
    sign: int,
    populations: Sequence[Population],
    undo: Callable[[Tensor], Any] = lambda x: x,
) -> list[Outcome]:
    """In one copy from the device. NumPy sums each row by itself, so company changes no bit."""
    table = torch.stack([scores.fitness, *scores.metrics.values()])
    table, lengths = moved([table, scores.steps], "cpu")
    with np.errstate(invalid="ignore"):
        fitness = torch.from_numpy(table[0].numpy().astype(np.float64).mean(1).astype(np.float32))
    fitness *= sign
    steps = torch.from_numpy(lengths.numpy().sum(1, np.int64))
    counts = [len(one.genomes) for one in populations]
    parts = zip(fitness.split(counts), table[1:].split(counts, 1), steps.split(counts), strict=True)
    return [
        Outcome(undo(own), dict(zip(scores.metrics, map(undo, metrics), strict=True)), undo(played))
        for own, metrics, played in parts
    ]
