"""Chooses a run's champion on validation episodes, never by a lucky training score."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from neuroevo.runs.config import Validation
from neuroevo.runs.evaluator import Evaluator, Population
from neuroevo.search import Outcome
from neuroevo.subjects.standings import FIXED_OPPONENTS

DOES_NOT_REPEAT = "the champion's score does not repeat"


class Standing(NamedTuple):
    """How one role's champion stands, where genomes play each other."""

    generation: int
    fitness: float
    rating: float
    against: int | None  # the generation that its fitness is against; None among partners
    fixed: bool = False  # whether it is against the fixed opponents instead


class Contender(NamedTuple):
    genome: Tensor
    generation: int
    fitness: float = -math.inf
    standings: tuple[Standing, ...] = ()  # of a champion that matches chose, by role

    @property
    def stored(self) -> tuple[Tensor, int, float]:
        return self[:3]

    def score(self, sign: int) -> float | None:
        """As the user's objective has it, and as JSON can hold it."""
        return sign * self.fitness if math.isfinite(self.fitness) else None

    def figures(self, sign: int, role: int = 0) -> dict[str, float]:
        """Its columns of metrics.csv."""
        if not self.standings:
            return {"fitness_validation": sign * self.fitness}
        standing = self.standings[role]
        return {"fitness_validation": standing.fitness, "rating": standing.rating}

    def origin(self, seed: int, sign: int, role: int = 0, **scores: Any) -> dict[str, Any]:
        """What an export says about a contender that has been validated."""
        if self.standings:
            generation, fitness, rating, against, fixed = self.standings[role]
            other = "itself" if against is None else f"generation {against}"
            other = FIXED_OPPONENTS if fixed else other
            alone = Contender(self.genome, generation, fitness)
            return alone.origin(seed, sign, rating=rating, against=other, **scores)
        score = {"validation": self.score(sign), **scores}
        return {"generation": self.generation, "seed": seed, "score": score}


class Round(NamedTuple):
    """Finalists with their validation fitness, and the steps that it took to tell."""

    validated: list[Contender]
    steps: int = 0
    league: Any = None  # as the round leaves it, where genomes play each other


class Judge:
    """Holds a round whenever training has paid for one, counted in steps so that it repeats."""

    def __init__(
        self, settings: Validation, evaluator: Evaluator, seed: int, singly: bool = False
    ) -> None:
        """Finalists play `singly` where each new shape would compile."""
        self._settings, self.evaluator, self.singly = settings, evaluator, singly
        self._seed, self._episodes = seed, evaluator.first_states(seed)
        self.champion: Contender | None = None  # with its validation fitness
        self._recent: list[Contender] = []  # since the last round, newest first
        self._record: Contender | None = None  # the best training score since the last round
        self._won_round: list[Contender] = []  # the finalists among whom it became champion
        self._debt = 0.0  # the last round's steps, less what training has paid since

    @staticmethod
    def play(rounds: Sequence[tuple["Judge", list[Contender]]]) -> list[Round]:
        """The rounds of judges whose evaluators are equal, in one launch."""
        judge, finalists = rounds[0]
        if judge.singly and len(finalists) > 1:
            played = [judge.validate([one]) for one in finalists]
            return [Round([one.validated[0] for one in played], sum(one.steps for one in played))]
        entries = [
            (Population(torch.stack([one.genome for one in own]), by._seed), by._episodes)
            for by, own in rounds
            if own
        ]
        outcomes = iter(judge.evaluator.validate(entries) if entries else ())
        results = []
        for _, own in rounds:
            outcome = next(outcomes) if own else Outcome(torch.empty(0))
            pairs = zip(own, outcome.fitness.tolist(), strict=True)
            scored = [one._replace(fitness=fitness) for one, fitness in pairs]
            results.append(Round(scored, int(outcome.steps.sum())))
        return results

    def validate(self, contenders: list[Contender]) -> Round:
        return self.play([(self, contenders)])[0]

    def enter(self, contender: Contender, training_steps: float = 0) -> None:
        self._debt -= training_steps * self._settings.share
        self._recent = distinct([contender, *self._recent], self._settings.finalists)
        if self._record is None or contender.fitness >= self._record.fitness:
            self._record = contender

    def is_due(self, generation: int) -> bool:
        if every := self._settings.every:
            return generation == 1 or generation % every == 0
        return self._debt <= 0 or generation.bit_count() == 1

    @property
    def is_settled(self) -> bool:
        """Whether nobody has entered since the last round."""
        return not self._recent

    def finalists(self, favourites: list[Contender]) -> list[Contender]:
        reigning = [self.champion] if self.champion else []
        entrants = [*reigning, *favourites, *filter(None, [self._record]), *self._recent]
        return distinct(entrants, len(reigning) + self._settings.finalists)[len(reigning) :]

    def winner(self, played: Round) -> Contender:
        """Changes nothing, so that a closing round leaves no trace on a resume."""
        reigning = [self.champion] if self.champion else []
        return max(reigning + played.validated, key=lambda contender: contender.fitness)

    def decide(self, played: Round) -> None:
        self.champion = self.winner(played)
        if any(self.champion is contender for contender in played.validated):
            self._won_round = played.validated
        self._recent, self._record, self._debt = [], None, played.steps

    def ranked(self, contenders: list[Contender], role: int = 0) -> list[Contender]:
        """Validated, the best first."""
        return sorted(self.validate(contenders).validated, key=lambda one: -one.fitness)

    def staleness(self) -> str | None:
        """Nothing, if the champion's round comes out as it did. It catches what a digest misses.

        All of it plays again, since on the batched engine a genome's company can change a bit.
        """
        pairs = zip(self.validate(self._won_round).validated, self._won_round, strict=True)
        repeats = all(math.isclose(now.fitness, was.fitness, rel_tol=1e-6) for now, was in pairs)
        return None if repeats else DOES_NOT_REPEAT

    def rescore(self, favourites: list[Contender]) -> None:
        """Holds a round in which the champion must play again too."""
        assert self.champion
        [self.champion] = self._won_round = self.validate([self.champion]).validated
        self.decide(self.validate(self.finalists(favourites)))

    def state_dict(self) -> dict[str, Any]:
        return {
            "champion": self.champion and self.champion.stored,
            "record": self._record and self._record.stored,
            "recent": [contender.stored for contender in self._recent],
            "debt": self._debt,
            "won_round": [contender.stored for contender in self._won_round],
        }

    def load_state_dict(self, state: dict[str, Any], fit: Callable[[Tensor], Tensor]) -> None:
        """`fit` gives a stored genome the length that genomes have now."""
        [self.champion] = restored([state["champion"]], fit)
        self._record = state["record"] and restored([state["record"]], fit)[0]
        self._recent, self._debt = restored(state["recent"], fit), state["debt"]
        self._won_round = restored(state.get("won_round", [state["champion"]]), fit)


def restored(stored: Iterable[Any], fit: Callable[[Tensor], Tensor]) -> list[Contender]:
    return [Contender(fit(genome), *rest) for genome, *rest in stored]


def distinct(contenders: Iterable[Contender], limit: int) -> list[Contender]:
    """The first `limit` contenders that differ in their genes."""
    kept: dict[bytes, Contender] = {}
    for contender in contenders:
        kept.setdefault(contender.genome.numpy().tobytes(), contender)
        if len(kept) == limit:
            break
    return list(kept.values())
