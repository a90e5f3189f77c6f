"""A sweep's jobs as its folder holds them, and which of them won."""

import json
import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from neuroevo import text
from neuroevo.config.trust import digest_of
from neuroevo.errors import UserError, did_you_mean
from neuroevo.storage import check_version, read_yaml
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.differences import (
    RULES,
    Values,
    departures,
    trained_settings,
    world_differences,
)

FITNESS = "fitness"
WIN_RATE = "win rate"
FIXED_OPPONENTS = "the fixed opponents"  # as a score's `against`


@dataclass(frozen=True)
class Criterion:
    """What the user ranks a sweep by: fitness or one of the world's metrics."""

    name: str = FITNESS
    sign: int = 1  # -1 where lower is better
    obstacle: str = ""  # to playing the validation episodes, so that test scores stand in


@dataclass(frozen=True, eq=False)
class Job:
    folder: RunFolder
    values: Values  # of the swept keys
    status: dict[str, Any]
    settings: Values  # all of them, as it was trained
    world: Values  # of what differs between the jobs' worlds
    departures: Values = field(default_factory=dict)  # of what differs and was not swept
    by: Criterion | None = None
    validation: float | None = None  # by the criterion
    tournament: Values | None = None  # its results, where matches among the champions rank them
    awaits_tournament: bool = False
    role: str | None = None  # whose scores it shows, if the user has named one

    @property
    def name(self) -> str:
        return self.folder.path.name

    @property
    def state(self) -> str:
        return self.status.get("state", "pending")

    @property
    def criterion(self) -> Criterion:
        if self.tournament:
            return Criterion(WIN_RATE)
        minimises = self.settings.get("env.minimize") is True and "env.points" in self.settings
        return self.by or Criterion(sign=-1 if minimises else 1)

    @property
    def merit(self) -> float:
        """What jobs are ranked on, highest first."""
        return -math.inf if self.validation is None else self.criterion.sign * self.validation

    @property
    def score(self) -> dict[str, Any]:
        """What a finished job's status says of its champion's scores."""
        return (self.status["roles"][self.role] if self.role else self.status["champion"])["score"]

    @property
    def test(self) -> dict[str, Any]:
        """A finished job's scores, in the form of `eval --json`."""
        return self.score["test"]

    @property
    def held_out(self) -> dict[str, Any]:
        """The statistics of the criterion on the test episodes."""
        if self.tournament:
            return self.tournament["test"]
        scores = self.test["metrics"] | {FITNESS: self.test[FITNESS]}
        return scores.get(self.criterion.name, {"n": 0, "mean": None})

    @property
    def is_scored(self) -> bool:
        return self.state == "finished" and None not in (self.validation, self.held_out["mean"])


def read_jobs(sweep: RunFolder, role: str | None = None) -> list[Job]:
    if not sweep.sweep.exists():
        raise UserError(f"{sweep.path} holds no sweep.yaml. Name the out folder of `train -m`.")
    folders, listed = sweep.jobs(), read_yaml(sweep.sweep).get("values") or {}
    values = [listed.get(folder.path.name, {"job": folder.path.name}) for folder in folders]
    statuses = [folder.read_status() for folder in folders]
    trained = list(map(trained_settings, folders, statuses))
    jobs = list(map(Job, folders, values, statuses, trained, world_differences(values, trained)))
    jobs = [replace(job, role=role) for job in jobs]
    finished = [job for job in jobs if job.state == "finished"]
    for job in finished:
        require_role(job.folder, role, job.status.get("roles") or ())
    unasked = departures(
        [job.values for job in finished],
        [job.settings for job in finished],
        [job.status for job in finished],
    )
    scored = {
        job: replace(job, departures=own, validation=job.score["validation"])
        for job, own in zip(finished, unasked, strict=True)
    }
    jobs = [scored.get(job, job) for job in jobs]
    if len(finished) < 2 or not has_rivals(finished):
        return jobs
    with suppress(OSError, ValueError, KeyError, TypeError):  # then it is played again
        record = check_version(sweep.tournament, json.loads(sweep.tournament.read_bytes()))
        if record["entrants"] == entry_list(finished):
            return with_tournament(jobs, record)
    return [replace(job, validation=None, awaits_tournament=True) for job in jobs]


def require_role(run: RunFolder, role: str | None, roles: Collection[str]) -> None:
    if role is not None and role not in roles:
        hint = f"role {role}. {did_you_mean(role, roles)}" if roles else "roles. Leave out --role."
        raise UserError(f"{run.path} has no {hint}")


def share_a_yardstick(settings: Sequence[Values]) -> bool:
    """Whether runs were bred against the same fixed opponents alone, so that scores compare."""
    first = settings[0].get("opponents")
    return bool(first) and all(
        (one.get("opponents"), one.get("opponent_share")) == (first, 1) for one in settings
    )


def is_rivalry(status: dict[str, Any]) -> bool:
    """Whether a finished run's scores are against its own past, which no other run has met."""
    return any(one["score"].get("against", "itself") != "itself" for one in _champions(status))


def has_rivals(finished: Sequence[Job]) -> bool:
    """A run that never bettered generation 1 may take partners for rivals."""
    if share_a_yardstick([job.settings for job in finished]):
        return False
    statuses = [job.status for job in finished]
    rivalries = list(filter(is_rivalry, statuses))
    if len(rivalries) == len(statuses):
        return bool(rivalries)
    return any(one["generation"] > 1 for status in rivalries for one in _champions(status))


def _champions(status: dict[str, Any]) -> Iterable[dict[str, Any]]:
    return (status.get("roles") or {None: status["champion"]}).values()


def entry_list(finished: Iterable[Job]) -> dict[str, str]:
    """What tells whether a stored tournament was among these very champions."""
    return {
        job.name: digest_of([job.status["champion"], job.status.get("roles")])[:12]
        for job in finished
    }


def with_tournament(jobs: Iterable[Job], record: Values) -> list[Job]:
    played = []
    for job in jobs:
        own = job.score if job.state == "finished" else {}
        if result := record["results"].get(job.name):
            result = result["roles"][job.role] if job.role else result
            own = result = result | {"together": record["together"]}
        played.append(
            replace(
                job, validation=own.get("validation"), tournament=result, awaits_tournament=False
            )
        )
    return played


def ranked(jobs: Iterable[Job]) -> list[Job]:
    """The finished jobs, best first."""
    return sorted((job for job in jobs if job.state == "finished"), key=lambda job: -job.merit)


def rewarded_alike(jobs: Iterable[Job]) -> bool:
    """Whether all have one world, with the same settings and rules."""
    return not any(job.world for job in jobs)


def has_ranking(jobs: Sequence[Job]) -> bool:
    """Any setting of a world may change what a score means, which only the user can know."""
    return (jobs[0].by is not None or rewarded_alike(jobs)) and not jobs[0].awaits_tournament


def how_worlds_differ(jobs: Iterable[Job]) -> str:
    keys = list(dict.fromkeys(key for job in jobs for key in job.world if key != RULES))
    if "env" in keys:
        return "different worlds"
    return f"worlds that differ in {', '.join(keys) or 'their code or files'}"


def leader(jobs: Sequence[Job]) -> Job:
    require_results(jobs)
    if jobs[0].awaits_tournament:
        sweep = jobs[0].folder.path.parent
        raise UserError(
            f"The champions of {sweep} have yet to play each other, so it has no winner. "
            f"Run: {text.command('neuroevo', 'report', sweep)}"
        )
    if not has_ranking(jobs):
        raise UserError(
            f"The runs of {jobs[0].folder.path.parent} were scored in {how_worlds_differ(jobs)}, "
            f"so the sweep has no winner. Name a run's own folder, or {how_to_rank(jobs)}."
        )
    return ranked(jobs)[0]


def how_to_rank(jobs: Iterable[Job]) -> str:
    return f"say what decides with --by, such as one of {', '.join(score_names(jobs))}"


def score_names(jobs: Iterable[Job]) -> list[str]:
    return [*dict.fromkeys(name for job in ranked(jobs) for name in job.test["metrics"]), FITNESS]


def require_results(jobs: Sequence[Job]) -> None:
    for job in jobs:
        if not job.status and job.folder.best.exists():  # it may be the winner
            raise UserError(
                f"{job.folder.status} is missing or cut short. `neuroevo resume` on the sweep "
                "writes it again."
            )
    if not ranked(jobs):
        raise UserError(
            f"No job of the sweep {jobs[0].folder.path.parent} has finished. Carry it on with "
            "`neuroevo resume`."
        )


def winner(sweep: RunFolder) -> Job:
    return leader(read_jobs(sweep))


def subject_folder(path: Path) -> RunFolder:
    """The run that a folder stands for. A sweep stands for its winner."""
    folder = RunFolder(path)
    return winner(folder).folder if folder.sweep.exists() else folder
