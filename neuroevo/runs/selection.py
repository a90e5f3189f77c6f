"""Chooses a run's champion on validation episodes, never by a lucky training score."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.engines import Engine, Episodes, Stream, episode_keys
from neuroevo.engines.engine import stacked
from neuroevo.lockstep import Stage, jointly
from neuroevo.runs.config import Validation
from neuroevo.runs.matches import Entry, Outcome, play_entries


class Contender(NamedTuple):
    genome: Tensor
    generation: int
    fitness: float = -math.inf

    @property
    def finite_fitness(self) -> float | None:
        """As JSON can hold it."""
        return self.fitness if math.isfinite(self.fitness) else None

    def origin(self, seed: int, **scores: Any) -> dict[str, Any]:
        """What an export says about a contender that has been validated."""
        score = {"validation": self.finite_fitness, **scores}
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
        self._won_round: list[Contender] = []  # the finalists among whom it became champion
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
        validated, steps = self.validate(self._finalists(favourites))
        self.champion = self._best_of(validated)
        if any(self.champion is contender for contender in validated):
            self._won_round = validated
        self._recent, self._record, self._debt = [], None, steps

    def winner(self, favourites: list[Contender]) -> Contender:
        """Who would win a round now. Changes nothing."""
        return self._best_of(self.validate(self._finalists(favourites))[0])

    def scores_hold(self) -> bool:
        """Whether the champion's round comes out as it did, which catches what a digest misses.

        All of it plays again, since on the batched engine a genome's company can change a bit.
        """
        again, _ = self.validate(self._won_round)
        pairs = zip(again, self._won_round, strict=True)
        return all(math.isclose(now.fitness, was.fitness, rel_tol=1e-6) for now, was in pairs)

    def rescore(self, favourites: list[Contender]) -> None:
        """Holds a round in which the champion must play again too."""
        assert self.champion
        self._won_round, _ = self.validate([self.champion])
        [self.champion] = self._won_round
        self.hold_round(favourites)

    def _best_of(self, validated: list[Contender]) -> Contender:
        reigning = [self.champion] if self.champion else []
        return max(reigning + validated, key=lambda contender: contender.fitness)

    def _finalists(self, favourites: list[Contender]) -> list[Contender]:
        reigning = [self.champion] if self.champion else []
        entrants = [
            *reigning,
            *favourites,
            *([self._record] if self._record else []),
            *self._recent,
        ]
        return distinct(entrants, len(reigning) + self._settings.finalists)[len(reigning) :]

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
            "won_round": [tuple(contender) for contender in self._won_round],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.champion = state["champion"] and Contender(*state["champion"])
        self._record = state["record"] and Contender(*state["record"])
        self._recent = [Contender(*contender) for contender in state["recent"]]
        self._debt = state["debt"]
        won_round = state.get("won_round", [state["champion"]])
        self._won_round = [Contender(*contender) for contender in won_round]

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
