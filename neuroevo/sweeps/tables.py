"""The rows and remarks about a sweep that the terminal and the report both show."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from neuroevo import text
from neuroevo.sweeps.comparison import Setting, held_out
from neuroevo.sweeps.standings import Job, ranked, validation_score

JOB_HEADER = "run", "generations", "seconds", "validation", "test fitness"
SETTING_HEADER = "setting", "seeds", "test fitness", "95% interval", "verdict"


def job_row(name: str, status: dict[str, Any]) -> list[str]:
    return [
        name,
        f"{status['generation']:,}",
        f"{status['seconds']:.1f}",
        text.number(validation_score(status)),
        text.score(status["champion"]["score"]["test"]["fitness"]),
    ]


def setting_row(setting: Setting) -> list[str]:
    interval = " to ".join(map(text.number, setting.interval or ())) or "-"
    seeds = str(len(setting.jobs))
    return [setting.label, seeds, text.number(setting.mean), interval, setting.verdict]


def metrics_table(settings: Sequence[Setting]) -> tuple[list[str], list[list[str]]]:
    """A header, and each setting's mean of the world's metrics on the test episodes."""
    names = list(dict.fromkeys(name for s in settings for name in s.jobs[0].test["metrics"]))

    def mean(setting: Setting, name: str) -> str:
        means = (job.test["metrics"].get(name, {}).get("mean") for job in setting.jobs)
        known = [value for value in means if value is not None]
        return text.number(fmean(known) if known else None)

    return ["setting", *names], [[s.label, *(mean(s, name) for name in names)] for s in settings]


def caveats(jobs: Sequence[Job]) -> list[str]:
    """What a reader of the comparison should know."""
    finished, sentences = ranked(jobs), []
    if left_out := len(jobs) - sum(held_out(job) is not None for job in finished):
        sentences.append(
            f"Left out of the comparison, unfinished or with no finite score: {left_out} of "
            f"{len(jobs)} runs."
        )
    if keys := [key for key in jobs[0].values if key.partition(".")[0] in ("env", "experiment")]:
        sentences.append(
            f"Each run is scored in its own world, so {', '.join(keys)} may change what a score "
            "means. `neuroevo eval RUN RUN env.KEY=VALUE` scores runs in one world."
        )
    return sentences
