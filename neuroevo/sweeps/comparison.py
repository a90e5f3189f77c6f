"""Compares a sweep's settings by their held-out scores, with seeds as the repeats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from neuroevo.sweeps.standings import Job, ranked, rewarded_alike

RISK = 0.05
RESAMPLES = 20_000
NAMED = 8  # settings in one sentence

Verdict = Literal[
    "best", "cannot be told from the best", "worse", "too few seeds", "no rival with its rewards"
]


@dataclass(frozen=True, eq=False)
class Setting:
    """The finished jobs that differ only in their seed."""

    values: dict[str, Any]
    jobs: list[Job]
    mean: float
    interval: tuple[float, float] | None
    verdict: Verdict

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
    """Best first among those with the same rewards. A job with no finite score is left out."""
    groups: dict[str, dict[Any, Job]] = {}
    for job in ranked(jobs):
        if held_out(job) is not None:  # a sweeper may draw a setting twice, which adds no repeat
            groups.setdefault(repr(_setting(job)), {}).setdefault(job.values.get("seed"), job)
    members = [list(group.values()) for group in groups.values()]
    members.sort(key=lambda group: -np.mean([held_out(job) for job in group]))
    settings = []
    for rewards in dict.fromkeys(group[0].rewards for group in members):
        rivals = [group for group in members if group[0].rewards == rewards]
        scores = [np.array([held_out(job) for job in group], float) for group in rivals]
        for group, own, (interval, verdict) in zip(rivals, scores, judge(scores), strict=True):
            if len(rivals) == 1 < len(members):
                verdict = "no rival with its rewards"
            settings.append(
                Setting(_setting(group[0]), group, own.mean().item(), interval, verdict)
            )
    return settings


def held_out(job: Job) -> float:
    return job.test["fitness"]["mean"]


def judge(scores: Sequence[np.ndarray]) -> list[tuple[tuple[float, float] | None, Verdict]]:
    """A 95% interval and a verdict for each setting's scores. The first has the best mean.

    The risk is shared among the rivals, so the truly best is called worse at most once in twenty.
    """
    random = np.random.default_rng(0)
    results: list[tuple[tuple[float, float] | None, Verdict]] = []
    for place, own in enumerate(scores):
        means = _plausible_means(own, random) if len(own) > 1 else None
        verdict: Verdict
        if place == 0:
            best, verdict = means, "best"
        elif means is None or best is None:
            verdict = "too few seeds"
        elif (means >= best).mean() < RISK / (len(scores) - 1):
            verdict = "worse"
        else:
            verdict = "cannot be told from the best"
        if means is None:
            results.append((None, verdict))
        else:
            low, high = np.quantile(means, [RISK / 2, 1 - RISK / 2]).tolist()
            results.append(((low, high), verdict))
    return results


def conclusion(settings: Sequence[Setting]) -> list[str]:
    """What the scores allow one to say, in sentences."""
    if len(settings) < 2:
        return []
    if not rewarded_alike(setting.jobs[0] for setting in settings):
        return [
            "The runs are rewarded differently, so fitness picks no winner: compare their metrics. "
            "A verdict holds among the settings with the same rewards."
        ]
    sentences = [f"Best on held-out episodes: {settings[0].label}."]
    for verdict, opening in (
        ("cannot be told from the best", "Cannot be told from the best"),
        ("worse", "Worse than the best"),
    ):
        if names := [setting.label for setting in settings if setting.verdict == verdict]:
            rest = f"; and {len(names) - NAMED} more" if len(names) > NAMED else ""
            sentences.append(f"{opening}: {'; '.join(names[:NAMED])}{rest}.")
    if unjudged := sum(setting.verdict == "too few seeds" for setting in settings):
        sentences.append(
            f"{unjudged} of the others cannot be told from it, since a single seed does not show "
            "how much is luck. Add seed=0,1,2,3,4."
        )
    return sentences


def _setting(job: Job) -> dict[str, Any]:
    return {key: value for key, value in job.values.items() if key != "seed"}


def _plausible_means(scores: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Bootstrap means, spread as Student's t is, since a few seeds understate their own spread."""
    count, mean = len(scores), scores.mean()
    errors = random.choice(scores - mean, (RESAMPLES, count)).mean(1)
    return mean - errors * math.sqrt(count) / np.sqrt(random.chisquare(count - 1, RESAMPLES))
