"""Trains a sweep's jobs in this process: in lockstep where they share a kernel, or else in turn."""

import traceback
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from statistics import fmean

from neuroevo.config.catalog import Catalog
from neuroevo.engines import Engine
from neuroevo.errors import UserError
from neuroevo.lockstep import run_in_lockstep
from neuroevo.runs.config import Config, Stop
from neuroevo.runs.display import Display, Sideline
from neuroevo.runs.interrupts import Interrupted, deferred_signals
from neuroevo.runs.jobs import carry_on
from neuroevo.runs.results import Run
from neuroevo.runs.venue import Venue
from neuroevo.store.logs import Row
from neuroevo.sweeps.plan import Pending

GROUP_JOBS = 48  # each holds four files open, and macOS allows a process 256
GROUP_GENES = 2**27  # of all the group's populations, which are in memory at once


def train_together(
    jobs: Sequence[Pending], catalog: Catalog, display: Display, venue: Venue
) -> list[Run]:
    runs: dict[int, Run] = {}
    for numbers in _groups([job.config for job in jobs]):
        group, begun = [jobs[number] for number in numbers], len(runs)
        engine = _shared_engine(group, venue) if len(group) > 1 and venue.SHAREABLE else None
        if engine:
            display.note(f"[{begun + 1}-{begun + len(group)}/{len(jobs)}] together")
            ended = _in_lockstep(group, engine, catalog, display, venue)
            runs |= dict(zip(numbers, ended, strict=True))
        else:
            for number, job in zip(numbers, group, strict=True):
                display.note(f"[{len(runs) + 1}/{len(jobs)}] {job.folder.path.name}")
                runs[number] = attempt(job, catalog, display, venue)
    return [runs[number] for number in range(len(jobs))]


def attempt(job: Pending, catalog: Catalog, display: Display, venue: Venue) -> Run:
    """A failure is a result, so that it spoils no other job."""
    try:
        return carry_on(job.folder, job.config, catalog, venue, display)
    except Exception as error:
        cause = str(error) if isinstance(error, UserError | OSError) else traceback.format_exc()
        display.note(f"{job.folder.path.name}: {cause}")
        return failed(job, error)


def failed(job: Pending, error: Exception) -> Run:
    failure = {"state": "failed", "error": f"{type(error).__name__}: {error}"}
    if job.folder.read_status().get("state") == "pending":
        job.folder.write_status(failure)
    return Run(job.folder.path, failure)


def _groups(configs: Sequence[Config]) -> Iterator[list[int]]:
    """Jobs with the same world, policy and hardware, by number."""
    kinds = [(c.policy, c.run.device, c.run.compile, c.run.engine == "batched") for c in configs]
    left = list(range(len(configs)))
    while left:
        group: list[int] = []
        genes = 0
        for number in (n for n in left if kinds[n] == kinds[left[0]]):
            search, length = configs[number].search, configs[number].policy.genes
            genes += search.population * length + search.MATRICES * length**2
            if group and (len(group) == GROUP_JOBS or genes > GROUP_GENES):
                break
            group.append(number)
        yield group
        left = [number for number in left if number not in group]


def _shared_engine(group: Sequence[Pending], venue: Venue) -> Engine | None:
    """Only a fused kernel scores an episode the same whatever else is in its batch."""
    try:
        engines = [
            venue.get(world, config.policy, config.run)
            for _, config in group
            for world in (config.world, config.world.for_evaluation())
        ]
    except Exception:  # each job meets the error again, and reports it as its own
        return None
    return engines[0] if all(engine.name == "fused" for engine in engines) else None


def _in_lockstep(
    group: Sequence[Pending], engine: Engine, catalog: Catalog, display: Display, venue: Venue
) -> list[Run]:
    latest: dict[int, Row] = {}
    rows = count(1)

    def show(number: int, row: Row) -> None:
        latest[number] = row
        if next(rows) % len(group) == 0:  # combining them for every row would be quadratic
            display.update(_combined(list(latest.values())))

    trainings = [
        partial(attempt, job, catalog, Sideline(display, partial(show, number)), venue)
        for number, job in enumerate(group)
    ]
    display.describe(engine)
    stop = _combined_stop([job.config.run.stop for job in group])
    with deferred_signals(display.note_signal) as signals, display.bar(stop):
        outcomes = run_in_lockstep(trainings)
    if signals:
        raise Interrupted(signals[0])
    return [outcome.result() for outcome in outcomes]


def _combined(rows: Sequence[Row]) -> Row:
    combine = {"steps": sum, "seconds": sum, "fitness_mean": fmean}
    keys = (*combine, "generation", "fitness_best", "fitness_validation")
    return {key: combine.get(key, max)(row[key] for row in rows) for key in keys}  # type: ignore[operator]


def _combined_stop(stops: Sequence[Stop]) -> Stop:
    generations = [stop.generations or 0 for stop in stops]
    seconds = [stop.seconds or 0 for stop in stops]
    return Stop(
        max(generations) if all(generations) else None, sum(seconds) if all(seconds) else None
    )
