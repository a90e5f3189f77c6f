"""Compares a sweep's settings, with seeds as the repeats.

The leader is chosen on validation, and the test episodes then say what can be told from it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import numpy as np

from neuroevo.subjects.differences import Values, fingerprint, is_of_world, without_seed
from neuroevo.subjects.standings import Job, has_ranking

RISK = 0.05
RESAMPLES = 20_000
NAMED = 8  # settings in one sentence

Interval = tuple[float, float]
Verdict = Literal[
    "best",
    "cannot be told from the best",
    "worse",
    "too few seeds",
    "leads on validation",
    "tied",
    "cannot be told from the leader",
    "better on the test episodes",
    "no rival",
    "not comparable",
]
OPENINGS: dict[Verdict, str] = {
    "better on the test episodes": "Better on the test episodes",
    "cannot be told from the best": "Cannot be told from the best",
    "cannot be told from the leader": "Cannot be told from it",
    "worse": "Worse",
}


@dataclass(frozen=True, eq=False)
class Setting:
    """The finished jobs that differ only in their seed."""

    values: Values
    jobs: list[Job]
    validation: float
    mean: float  # on the test episodes
    interval: Interval | None
    verdict: Verdict
    group: int  # a verdict holds among the settings of one group

    @property
    def label(self) -> str:
        return label(self.values)


def label(values: dict[str, Any]) -> str:
    return " ".join(f"{key}={shown(value)}" for key, value in values.items()) or "all seeds"


def shown(value: Any) -> str:
    """As it is typed in an override."""
    if isinstance(value, list):
        return f"[{','.join(map(shown, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.8g}" if isinstance(value, float) else str(value)


def compare_settings(jobs: Sequence[Job]) -> list[Setting]:
    """Group by group, the leader first. A job with no finite score is left out."""
    groups: dict[str, dict[str, dict[Any, Job]]] = {}
    for job in jobs:
        if job.is_scored:  # a sweeper may draw a setting twice, which adds no repeat
            rivals = groups.setdefault(fingerprint(_terms(job)), {})
            seeds = rivals.setdefault(fingerprint([without_seed(job.values), job.departures]), {})
            seeds.setdefault(job.values.get("seed"), job)
    return [
        setting
        for number, rivals in enumerate(groups.values())
        for setting in _compare(
            [list(seeds.values()) for seeds in rivals.values()],
            number,
            alone=len(groups) == 1 and has_ranking(jobs),
        )
    ]


def held_out(job: Job) -> float:
    return job.held_out["mean"]


def judge(scores: Sequence[np.ndarray]) -> list[tuple[Interval | None, Verdict]]:
    """A 95% interval and a verdict for each setting's scores. The first is the leader.

    The risk is shared among the rivals, so the truly best is called worse at most once in twenty.
    """
    random = np.random.default_rng(0)
    means = [_plausible_means(own, random) if len(own) > 1 else None for own in scores]

    def against_leader(place: int) -> Verdict:
        own, leading, risk = means[place], means[0], RISK / (len(scores) - 1)
        if _equal(scores[place].mean(), scores[0].mean()):
            return "tied"
        if own is None or leading is None:
            return "too few seeds"
        if (own >= leading).mean() < risk:
            return "worse"
        if (own <= leading).mean() < risk:
            return "better on the test episodes"
        return "cannot be told from the leader"

    others = [against_leader(place) for place in range(1, len(scores))]
    first: Verdict
    if not others or "tied" in others:
        first = "tied" if others else "no rival"
    elif set(others) == {"too few seeds"}:
        first = "too few seeds"
    else:
        ahead = all(own.mean() < scores[0].mean() for own in scores[1:])
        first = "best" if ahead else "leads on validation"
    quantiles = RISK / 2, 1 - RISK / 2
    intervals = [None if m is None else tuple(np.quantile(m, quantiles).tolist()) for m in means]
    return list(zip(intervals, [first, *others], strict=True))


def conclusion(settings: Sequence[Setting]) -> list[str]:
    """What the scores allow one to say, in sentences. `caveats` says why some are not compared."""
    groups: dict[int, list[Setting]] = {}
    for setting in settings:
        groups.setdefault(setting.group, []).append(setting)
    contested = [rivals for rivals in groups.values() if len(rivals) > 1]
    if len(groups) == 1:
        return _sentences(settings) if contested else []
    return [f"Among like runs: {' '.join(_sentences(rivals))}" for rivals in contested[:NAMED]]


def _compare(members: list[list[Job]], group: int, alone: bool) -> list[Setting]:
    """Only a group that stands `alone` can hold the sweep's best."""
    members.sort(key=lambda seeds: -fmean(job.merit for job in seeds))
    sign = members[0][0].criterion.sign
    scores = [sign * np.array([held_out(job) for job in seeds], float) for seeds in members]
    merits = [fmean(job.merit for job in seeds) for seeds in members]
    judged = judge(scores)
    undisputed = alone and not any(_equal(merits[0], merit) for merit in merits[1:])
    renamed: dict[Verdict, Verdict] = {} if alone else {"no rival": "not comparable"}
    if judged[0][1] == "best" and undisputed:
        renamed["cannot be told from the leader"] = "cannot be told from the best"
    else:
        renamed["best"] = "leads on validation"
    return [
        Setting(
            _setting(seeds[0]),
            seeds,
            sign * merit,
            sign * own.mean().item(),
            interval and (interval if sign > 0 else (-interval[1], -interval[0])),
            renamed.get(verdict, verdict),
            group,
        )
        for seeds, merit, own, (interval, verdict) in zip(
            members, merits, scores, judged, strict=True
        )
    ]


def _sentences(rivals: Sequence[Setting]) -> list[str]:
    first, *others = rivals
    on = "the test episodes" if first.jobs[0].criterion.obstacle else "validation"
    level = [one for one in others if _equal(one.validation, first.validation)]
    if first.verdict == "best":
        sentences = [f"Best on held-out episodes: {first.label}."]
    elif first.verdict == "tied":
        tied = [one for one in rivals if one.verdict == "tied"]
        sentences = [f"Tied on the test episodes: {_names(tied)}."]
    elif level:
        sentences = [f"Tied on {on}: {_names([first, *level])}."]
    else:
        sentences = [f"Ahead on {on}: {first.label}."]
    for verdict, opening in OPENINGS.items():
        if named := [setting for setting in others if setting.verdict == verdict]:
            sentences.append(f"{opening}: {_names(named)}.")
    if unjudged := sum(setting.verdict == "too few seeds" for setting in others):
        sentences.append(
            f"{unjudged} of the others cannot be told from it, since a single seed does not show "
            "how much is luck. Add seed=0,1,2,3,4."
        )
    return sentences


def _names(settings: Sequence[Setting]) -> str:
    rest = f"; and {len(settings) - NAMED} more" if len(settings) > NAMED else ""
    return "; ".join(setting.label for setting in settings[:NAMED]) + rest


def _setting(job: Job) -> Values:
    return without_seed(job.values) | job.departures


def _terms(job: Job) -> Values:
    """What two jobs must share for one to be called worse. A criterion holds across worlds."""
    terms = job.departures | job.world
    return {key: value for key, value in terms.items() if not (job.by and is_of_world(key))}


def _equal(a: float, b: float) -> bool:
    """But for the order of a sum."""
    return math.isclose(a, b, rel_tol=1e-12)


def _plausible_means(scores: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Bootstrap means, spread as Student's t is, since a few seeds understate their own spread."""
    count, mean = len(scores), scores.mean()
    errors = random.choice(scores - mean, (RESAMPLES, count)).mean(1)
    return mean - errors * math.sqrt(count) / np.sqrt(random.chisquare(count - 1, RESAMPLES))
