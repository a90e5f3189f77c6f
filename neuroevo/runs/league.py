"""A table of line-ups that have all played each other, and who is strongest in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from neuroevo.engines import Episodes, Scores
from neuroevo.engines.hardware import torch_threads
from neuroevo.runs.sides import Sides

PARTNERS_ABOVE = 0.8  # the correlation between a side's fitness and the others'
ELO = 400 / math.log(10)  # points for each factor of e in the odds
COMPILED_GAMES = 16  # in a launch, where each new shape would compile


class Results(NamedTuple):
    """Of pairs of line-ups, as `[roles, pairs, sides of a role, episodes]`."""

    fitness: Tensor  # of the first line-up's genome, among the second's
    others: Tensor  # the mean fitness of the sides that the second line-up played
    metrics: dict[str, Tensor]
    steps: int


@dataclass(frozen=True)
class Referee:
    """Plays every pair on the same episodes, with the first of the pair on each side in turn."""

    sides: Sides
    episodes: Episodes
    threads: int
    compiled: bool = False

    def play(self, lineups: Tensor, pairs: Tensor, teams: Sequence[int] = ()) -> Results:
        """Sides with the same number in `teams` come from one line-up."""
        sides = self.sides
        numbers = torch.tensor(teams or range(sides.count))
        taken = numbers[:, None] == numbers
        scores, places = self._play(lineups, pairs, taken)
        own = scores.fitness[places, :, torch.arange(sides.count)[:, None]]
        others = scores.fitness[places].masked_fill(taken[:, None, None], 0).sum(3)
        others /= (~taken).sum(1).clamp(min=1)[:, None, None]
        by_side = own, others, {name: values[places] for name, values in scores.metrics.items()}
        own, others, metrics = tree_map(
            lambda x: x.unflatten(0, (sides.roles, -1)).transpose(1, 2), by_side
        )
        return Results(own, others, metrics, int(scores.steps.sum()))

    def teams(self, lineups: Tensor) -> tuple[list[int], int]:
        """For each role, the first that gains when it does; and the steps that it took to tell.

        The list is empty unless some roles are allies and others are not.
        """
        roles, places = self.sides.roles, torch.arange(len(lineups))
        if roles < 3:
            return [], 0
        pairs = torch.stack([places, places.roll(1)], 1)
        scores, _ = self._play(lineups, pairs, torch.eye(roles, dtype=torch.bool))
        means, teams = mean_of(scores.fitness.mT).T, list(range(roles))
        for first, second in combinations(range(roles), 2):
            if correlation(means[first], means[second]) > PARTNERS_ABOVE:
                teams[second] = min(teams[first], teams[second])
        return teams if 1 < len(set(teams)) < roles else [], int(scores.steps.sum())

    def _play(self, lineups: Tensor, pairs: Tensor, taken: Tensor) -> tuple[Scores, Tensor]:
        """The distinct games, and their `[sides, pairs]` places.

        A row of `taken` marks the sides that the first of a pair plays.
        """
        sides, engine = self.sides, self.sides.engine
        wanted = torch.where(taken[:, None], pairs[:, :1], pairs[:, 1:])
        games, places = wanted.flatten(0, 1).unique(dim=0, return_inverse=True)
        with torch_threads(self.threads):
            scores = sides.play(
                sides.split(lineups),
                games,
                lambda teams, _: engine.play(teams, self.episodes),
                COMPILED_GAMES if self.compiled else None,
            )
        return scores, places.view(sides.count, -1)


class Table(NamedTuple):
    """Each role's results, of row against column."""

    fitness: Tensor  # `[roles, N, N, games]`
    others: Tensor  # `[roles, N, N]`
    ratings: Tensor  # `[roles, N]`, each fixed when its line-up entered
    fixed: Tensor | None = None  # `[roles, N]`, the mean fitness against any fixed opponents
    share: float = 0.0  # of that in a line-up's strength

    @classmethod
    def empty(cls) -> "Table":
        return cls(torch.zeros(0, 0, 0, 0), torch.zeros(0, 0, 0), torch.zeros(0, 0))

    def extended(
        self, lineups: Tensor, referee: Referee, teams: Sequence[int] = ()
    ) -> tuple["Table", int]:
        """With the `lineups` beyond its own, and the steps that their games took."""
        old, count, roles = self.ratings.shape[1], len(lineups), referee.sides.roles
        pairs = torch.cartesian_prod(torch.arange(count), torch.arange(count))
        pairs = pairs[pairs.amax(1) >= old]
        results = referee.play(lineups, pairs, teams)
        games = results.fitness.flatten(2)
        fitness = torch.zeros(roles, count, count, games.shape[2])
        others, ratings = torch.zeros(roles, count, count), torch.zeros(roles, count)
        if old:
            fitness[:, :old, :old], others[:, :old, :old], ratings[:, :old] = self[:3]
        fitness[:, pairs[:, 0], pairs[:, 1]] = games
        others[:, pairs[:, 0], pairs[:, 1]] = torch.from_numpy(mean_of(results.others.flatten(2)))
        for own, rated in zip(fitness.nan_to_num(-math.inf, -math.inf), ratings, strict=True):
            for place in range(max(1, old), count):
                rated[place] = _rating(own[place].numpy(), own[:place].numpy(), rated[:place])
        return Table(fitness, others, ratings), results.steps

    def only(self, places: Sequence[int]) -> "Table":
        kept = list(places)
        fitness, others = (part[:, kept][:, :, kept] for part in (self.fitness, self.others))
        fixed = None if self.fixed is None else self.fixed[:, kept]
        return Table(fitness, others, self.ratings[:, kept], fixed, self.share)

    def are_partners(self) -> bool:
        """Whether a side gains when the others do."""
        roles = zip(mean_of(self.fitness), self.others.numpy(), strict=True)
        return bool(np.mean([correlation(*role) for role in roles]) > PARTNERS_ABOVE)

    def strengths(self, role: int) -> np.ndarray:
        means = mean_of(self.fitness[role])
        own = strengths(means, means.diagonal(), self.sound(role), self.are_partners())
        return own if self.fixed is None else blended(own, self.fixed[role].numpy(), self.share)

    def distances(self) -> np.ndarray:
        """How differently each two line-ups fared. That of one from itself is infinite."""
        means = np.nan_to_num(mean_of(self.fitness).astype(np.float64), posinf=0, neginf=0)
        means /= means.std((1, 2), keepdims=True) + 1e-30
        distances = np.square(means[:, :, None] - means[:, None]).sum((0, 3))
        np.fill_diagonal(distances, np.inf)
        return distances

    def sound(self, role: int) -> np.ndarray:
        """Which line-ups can be played against: one that breaks a game does so for every rival."""
        return np.isfinite(mean_of(self.fitness[role]).diagonal())


def strengths(
    against: np.ndarray, with_own: np.ndarray, sound: np.ndarray, partners: bool
) -> np.ndarray:
    """What each row is ranked on: among partners, its fitness with its own line-up.

    Among rivals, half its mean fitness and half its worst. The mean alone would go to whichever
    part of a cycle beats the most of the table, and the worst alone rests on few games.
    """
    if partners or not sound.any():
        return np.where(np.isfinite(with_own), with_own, -np.inf)
    against = np.where(np.isfinite(against), against, -np.inf)[:, sound]
    return (against.mean(1) + against.min(1)) / 2


def blended(among_entrants: np.ndarray, against_fixed: np.ndarray, share: float) -> np.ndarray:
    """Strengths, where fixed opponents have a share. They lose it if they break every game."""
    if not np.isfinite(against_fixed).any():
        return among_entrants
    fixed = np.where(np.isfinite(against_fixed), against_fixed, -np.inf)
    return fixed if share == 1 else share * fixed + (1 - share) * among_entrants


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Where both are finite. It is 0 if either never changes."""
    both = np.stack([first.ravel(), second.ravel()]).astype(np.float64)
    both = both[:, np.isfinite(both).all(0)]
    if not both.size or not np.ptp(both, axis=1).all():
        return 0.0
    return float(np.asarray(np.corrcoef(both))[0, 1])


def mean_of(games: Tensor) -> np.ndarray:
    """Over the last axis. NumPy sums each row by itself, so its company changes no bit."""
    with np.errstate(invalid="ignore"):
        return games.contiguous().numpy().astype(np.float64).mean(-1).astype(np.float32)


def _rating(own: np.ndarray, earlier: np.ndarray, ratings: Tensor) -> float:
    """By how often it outscored each earlier line-up against the same opponent in the same game."""
    points = (own > earlier).sum((1, 2)) + (own == earlier).sum((1, 2)) / 2
    return elo_rating(points, own.size, ratings.numpy().astype(np.float64))


def elo_rating(points: np.ndarray, games: int, known: np.ndarray) -> float:
    """The rating that best explains these points, from `games` against each of the `known` ones.

    One drawn game is added to each count, which keeps a clean sweep's rating finite.
    """
    total = ((points + 0.5) / (games + 1)).sum()
    low, high = known.min() - 20 * ELO, known.max() + 20 * ELO
    while high - low > 0.01:
        middle = (low + high) / 2
        expected = (1 + np.tanh((middle - known) / (2 * ELO))).sum() / 2
        low, high = (middle, high) if expected < total else (low, middle)
    return round(float(low + high) / 2, 1)
