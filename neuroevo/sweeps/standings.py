"""A sweep's jobs as its folder holds them, and which of them won."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuroevo.errors import UserError
from neuroevo.runs.folder import RunFolder
from neuroevo.storage import read_yaml

# A run that is paid more scores more, however it plays.
REWARD = re.compile(r"env\..*(reward|penalt|bonus)")


@dataclass(frozen=True, eq=False)
class Job:
    folder: RunFolder
    values: dict[str, Any]  # of the swept keys
    status: dict[str, Any]

    @property
    def name(self) -> str:
        return self.folder.path.name

    @property
    def state(self) -> str:
        return self.status.get("state", "pending")

    @property
    def rewards(self) -> str:
        """Fitness ranks only the jobs in which this is the same."""
        return repr({key: value for key, value in self.values.items() if REWARD.match(key)})

    @property
    def validation(self) -> float:
        return validation_score(self.status)

    @property
    def test(self) -> dict[str, Any]:
        """A finished job's scores, in the form of `eval --json`."""
        return self.status["champion"]["score"]["test"]


def validation_score(status: dict[str, Any]) -> float:
    """What runs are ranked on, so that their test scores stay unseen."""
    score = status["champion"]["score"]["validation"] if "champion" in status else None
    return -math.inf if score is None else score


def read_jobs(sweep: RunFolder) -> list[Job]:
    if not sweep.sweep.exists():
        raise UserError(f"{sweep.path} holds no sweep.yaml. Name the out folder of `train -m`.")
    folders, values = sweep.jobs(), read_yaml(sweep.sweep).get("values") or {}
    return [
        Job(folder, values.get(folder.path.name, {"job": folder.path.name}), folder.read_status())
        for folder in folders
    ]


def ranked(jobs: Iterable[Job]) -> list[Job]:
    """The finished jobs, best first."""
    return sorted((job for job in jobs if job.state == "finished"), key=lambda j: -j.validation)


def rewarded_alike(jobs: Iterable[Job]) -> bool:
    return len({job.rewards for job in jobs}) <= 1


def winner(sweep: RunFolder) -> Job:
    finished = finished_jobs(sweep)
    if not rewarded_alike(finished):
        raise UserError(
            f"The runs of {sweep.path} are rewarded differently, so fitness picks no winner. "
            "Compare their metrics with `neuroevo report`, and name a run's own folder."
        )
    return finished[0]


def finished_jobs(sweep: RunFolder) -> list[Job]:
    """At least one, best first."""
    jobs = read_jobs(sweep)
    for job in jobs:
        if not job.status and job.folder.best.exists():  # it may be the winner
            raise UserError(
                f"{job.folder.status} is missing or cut short. `neuroevo resume` on the sweep "
                "writes it again."
            )
    if not (finished := ranked(jobs)):
        raise UserError(
            f"No job of the sweep {sweep.path} has finished. Carry it on with `neuroevo resume`."
        )
    return finished


def subject_folder(path: Path) -> RunFolder:
    """The run that a folder stands for. A sweep stands for its winner."""
    folder = RunFolder(path)
    return winner(folder).folder if folder.sweep.exists() else folder
