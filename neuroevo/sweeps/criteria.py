"""Scores a sweep's jobs by what the user ranks them on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor

from neuroevo.config.catalog import Catalog
from neuroevo.engines import Stream, episode_keys
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.errors import UserError, did_you_mean
from neuroevo.intervals import statistics
from neuroevo.store.folder import RunFolder
from neuroevo.subjects import build_subject, read_subject
from neuroevo.subjects.evaluation import Trial, evaluate_subject
from neuroevo.subjects.standings import (
    FITNESS,
    Criterion,
    Job,
    ranked,
    read_jobs,
    require_results,
    score_names,
)
from neuroevo.sweeps.tournament import played_jobs


@dataclass(frozen=True)
class _ValidationTrial(Trial):
    @property
    def keys(self) -> Tensor:
        return episode_keys(self.seed, Stream.VALIDATION, self.episodes)


def parse_criterion(by: Any) -> Criterion | None:
    """`meals`, or `-steps` where lower is better."""
    if by is None:
        return None
    if not isinstance(by, str) or not (name := by.strip().removeprefix("-")):
        raise UserError(f"--by must be fitness, a metric or -METRIC, not {by!r}.")
    return Criterion(name.removeprefix("metric/"), -1 if by.strip().startswith("-") else 1)


def require_known(by: Criterion, names: Sequence[str]) -> None:
    if by.name not in names:
        raise UserError(f"The runs have no metric {by.name}. {did_you_mean(by.name, names)}")


def jobs_ranked_by(
    sweep: RunFolder,
    by: Criterion | None,
    catalog: Catalog,
    hardware: Hardware,
    role: str | None = None,
) -> list[Job]:
    """The sweep's jobs, of which at least one has finished."""
    jobs = read_jobs(sweep, role)
    require_results(jobs)
    if by is None:
        return played_jobs(sweep, catalog, hardware, role)
    require_known(by, score_names(jobs))
    if by.name == FITNESS:
        jobs = played_jobs(sweep, catalog, hardware, role)
        if any(job.tournament and (by.sign < 0 or not job.tournament["together"]) for job in jobs):
            cause = "a higher win rate is better" if by.sign < 0 else "they cannot all meet"
            raise UserError(f"Matches rank the champions of {sweep.path}, and {cause}.")
        return [replace(job, by=by) for job in jobs]
    jobs = [replace(job, by=by, tournament=None, awaits_tournament=False) for job in jobs]
    engines = Engines()
    finished = [job for job in jobs if job.state == "finished"]
    try:
        scores = {
            job: validation_metric(job.folder, job.settings, by.name, catalog, hardware, engines)
            for job in finished
        }
    except UserError as error:  # as a rule, the world's code was not named
        by = replace(by, obstacle=str(error))
        scores = {job: job.held_out["mean"] for job in finished}
    jobs = [replace(job, by=by, validation=scores.get(job)) for job in jobs]
    if ranked(jobs)[0].validation is None:
        raise UserError(f"No run of {sweep.path} has a value of {by.name} in any episode.")
    return jobs


def validation_metric(
    run: RunFolder,
    settings: dict[str, Any],
    name: str,
    catalog: Catalog,
    hardware: Hardware,
    engines: Engines,
) -> float | None:
    """A run keeps only the fitness of its validation episodes, so its champion plays them again."""
    champion = build_subject(read_subject(str(run.path), catalog), {}, catalog)
    if "validation.episodes" not in settings:
        raise UserError(f"{run.config} cannot be read.")
    where = hardware.device, hardware.engine, hardware.compile
    trial = _ValidationTrial(*where, settings["validation.episodes"], settings["seed"])
    metrics = evaluate_subject(champion, trial, engines).metrics
    return statistics(metrics[name])["mean"] if name in metrics else None
