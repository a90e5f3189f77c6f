"""Chooses a run's champion on validation episodes, never by a lucky training score."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.config.training import Validation
from neuroevo.engines import Engine, Episodes, Stream, episode_keys
from neuroevo.engines.engine import stacked
from neuroevo.lockstep import Stage, jointly
from neuroevo.runs.matches import Entry, Outcome, play_entries


class Contender(NamedTuple):
    genome: Tensor
    generation: int
    fitness: float = -math.inf

    def origin(self, seed: int, **scores: Any) -> dict[str, Any]:
        """What an export says about a contender that has been validated."""
        score = {"validation": self.fitness if math.isfinite(self.fitness) else None, **scores}
        return {"generation": self.generation, "seed": seed, "score": score}


class Selection:
    """Holds a round whenever training has paid for one, counted in steps so that it repeats."""

    def __init__(
        self, settings: Validation, engine: Engine, seed: int, batch: int | None = None
    ) -> None:
        """`batch` fixes the finalists that play at once, where each new shape would compile."""
        self._batch = batch
        self._settings = settings
        self._engine, self._seed = engine, seed
        self._episodes = engine.reset(episode_keys(seed, Stream.VALIDATION, settings.episodes))
        self.champion: Contender | None = None  # with its validation fitness
        self._recent: list[Contender] = []  # since the last round, newest first
        self._record: Contender | None = None  # the best training score since the last round
        self._debt = 0.0  # the last round's steps, less what training has paid since

    @property
    def is_settled(self) -> bool:
        """Whether nobody has entered since the last round."""
        return not self._recent

    def enter(self, contender: Contender, training_steps: float = 0) -> None:
        self._debt -= training_steps * self._settings.share
        self._recent = distinct([contender, *self._recent], self._settings.finalists)
        if self._record is None or contender.fitness >= self._record.fitness:
            self._record = contender

    def is_due(self, generation: int) -> bool:
        if every := self._settings.every:
            return generation == 1 or generation % every == 0
        return self._debt <= 0 or generation.bit_count() == 1

    def hold_round(self, favourites: list[Contender]) -> None:
        self.champion, steps = self.winner(favourites)
        self._recent, self._record, self._debt = [], None, steps

    def winner(self, favourites: list[Contender]) -> tuple[Contender, int]:
        """Who would win a round now, and the steps that it took to tell. Changes nothing."""
        reigning = [self.champion] if self.champion else []
        entrants = [
            *reigning,
            *favourites,
            *([self._record] if self._record else []),
            *self._recent,
        ]
        finalists = distinct(entrants, len(reigning) + self._settings.finalists)[len(reigning) :]
        validated, steps = self.validate(finalists)
        return max(reigning + validated, key=lambda contender: contender.fitness), steps

    def validate(self, contenders: list[Contender]) -> tuple[list[Contender], int]:
        """The contenders with their validation fitness, and the steps played."""
        if not contenders:
            return [], 0
        team = self._engine.team  # where each agent has a genome, a contender plays with its clones
        genomes = torch.stack([contender.genome for contender in contenders])
        outcomes = [
            self._play(some.repeat_interleave(team, 0))
            for some in genomes.split(self._batch or len(genomes))
        ]
        fitness = np.concatenate([outcome.fitness for outcome in outcomes]).reshape(-1, team)
        means = torch.from_numpy(fitness).mean(1).nan_to_num(-torch.inf, -torch.inf, -torch.inf)
        validated = [c._replace(fitness=m) for c, m in zip(contenders, means.tolist(), strict=True)]
        return validated, sum(outcome.steps for outcome in outcomes) // team

    def state_dict(self) -> dict[str, Any]:
        return {
            "champion": self.champion and tuple(self.champion),
            "record": self._record and tuple(self._record),
            "recent": [tuple(contender) for contender in self._recent],
            "debt": self._debt,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.champion = state["champion"] and Contender(*state["champion"])
        self._record = state["record"] and Contender(*state["record"])
        self._recent = [Contender(*contender) for contender in state["recent"]]
        self._debt = state["debt"]

    def _play(self, genomes: Tensor) -> Outcome:
        shared = self._engine, self._settings.episodes
        own = Entry(genomes, self._seed), self._episodes
        return jointly(_play_round, shared, own, Stage.VALIDATE, Outcome.effort)


def _play_round(shared: tuple[Engine, int], owns: list[tuple[Entry, Episodes]]) -> list[Outcome]:
    by_seed = {entry.seed: episodes for entry, episodes in owns}

    def episodes_of(seed: int | list[int]) -> Episodes:
        return by_seed[seed] if isinstance(seed, int) else stacked([by_seed[one] for one in seed])

    entries = [entry for entry, _ in owns]
    return play_entries(shared[0], entries, episodes_of, torch.get_num_threads())


def distinct(contenders: Iterable[Contender], limit: int) -> list[Contender]:
    """The first `limit` contenders that differ in their genes."""
    kept: dict[bytes, Contender] = {}
    for contender in contenders:
        kept.setdefault(contender.genome.numpy().tobytes(), contender)
        if len(kept) == limit:
            break
    return list(kept.values())
