"""Trains a sweep's jobs in this process: in one loop where they share a kernel, or else in turn."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count
from statistics import fmean
from typing import Any

from neuroevo.config.catalog import Catalog
from neuroevo.engines import Engine
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError
from neuroevo.runs import loop
from neuroevo.runs.config import Config, Stop
from neuroevo.runs.display import Display, Sideline
from neuroevo.runs.jobs import stored_run
from neuroevo.runs.results import Run
from neuroevo.runs.shards import processes
from neuroevo.search.memory import memory_of
from neuroevo.store.logs import Row
from neuroevo.sweeps.plan import Pending

GROUP_JOBS = 48  # each holds four files open, and macOS allows a process 256
GROUP_GENES = 2**27  # of all the group's populations, which are in memory at once
BYTES_PER_GENE = 64  # of the device's memory, which holds a small GPU to smaller groups


def train_together(
    jobs: Sequence[Pending], catalog: Catalog, display: Display, engines: Engines
) -> list[Run]:
    runs: dict[int, Run] = {}
    for numbers in _groups([job.config for job in jobs]):
        group, begun = [jobs[number] for number in numbers], len(runs)
        engine = _shared_engine(group, engines) if len(group) > 1 and processes() == 1 else None
        if engine:
            display.note(f"[{begun + 1}-{begun + len(group)}/{len(jobs)}] together")
            display.describe(engine)
            with display.bar(_combined_stop([job.config.run.stop for job in group])):
                ended = attempt(group, _listeners(len(group), display), catalog, engines)
            runs |= dict(zip(numbers, ended, strict=True))
        else:
            for number, job in zip(numbers, group, strict=True):
                display.note(f"[{len(runs) + 1}/{len(jobs)}] {job.folder.path.name}")
                [runs[number]] = attempt([job], [display], catalog, engines)
    return [runs[number] for number in range(len(jobs))]


def attempt(
    jobs: Sequence[Pending], displays: Sequence[Display], catalog: Catalog, engines: Engines
) -> list[Run]:
    """Trains the jobs in one loop. A failure is a result, so that it spoils no other job."""
    errors: dict[int, BaseException | None] = {}
    with ExitStack() as locks:
        ready = {}
        for number, (job, display) in enumerate(zip(jobs, displays, strict=True)):
            try:
                if training := locks.enter_context(stored_run(*job, catalog, engines, display)):
                    ready[number] = training
            except Exception as error:
                errors[number] = error
        loop.train(list(ready.values()), displays[0].note_signal)
    errors |= {number: training.error for number, training in ready.items()}
    runs = []
    for number, job in enumerate(jobs):
        if fault := errors.get(number):
            told = isinstance(fault, UserError | OSError)
            cause = str(fault) if told else "".join(traceback.format_exception(fault))
            displays[number].note(f"{job.folder.path.name}: {cause}")
        runs.append(failed(job, fault) if fault else Run.read(job.folder))
    return runs


def failed(job: Pending, error: BaseException) -> Run:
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
        most = min(GROUP_GENES, memory_of(configs[left[0]].run.torch_device) / BYTES_PER_GENE)
        for number in (n for n in left if kinds[n] == kinds[left[0]]):
            for own in configs[number].by_role.values():
                length = own.policy.genes
                genes += own.search.population * length + own.search.MATRICES * length**2
            if group and (len(group) == GROUP_JOBS or genes > most):
                break
            group.append(number)
        yield group
        left = [number for number in left if number not in group]


def _shared_engine(group: Sequence[Pending], built: Engines) -> Engine | None:
    """Only a fused kernel scores an episode the same whatever else is in its batch."""
    try:
        engines = [
            built.get(world, config.policy, config.run)
            for _, config in group
            for world in (config.world, config.world.for_evaluation())
        ]
    except Exception:  # each job meets the error again, and reports it as its own
        return None
    return engines[0] if all(engine.name == "fused" for engine in engines) else None


def _listeners(jobs: int, display: Display) -> list[Display]:
    latest: dict[int, Row] = {}
    rows = count(1)

    def show(number: int, row: Row) -> None:
        latest[number] = row
        if next(rows) % jobs == 0:  # combining them for every row would be quadratic
            display.update(_combined(list(latest.values())))

    return [Sideline(display, partial(show, number)) for number in range(jobs)]


def _combined(rows: Sequence[Row]) -> Row:
    combine = {"steps": sum, "seconds": sum, "fitness_mean": fmean}
    keys = (*combine, "generation", "fitness_best", "fitness_validation")
    return {key: combine.get(key, max)(row[key] for row in rows) for key in keys}  # type: ignore[operator]


def _combined_stop(stops: Sequence[Stop]) -> Stop:
    totals: dict[str, Any] = {}
    for name, combine in {"generations": max, "steps": sum, "seconds": sum}.items():
        limits = [getattr(stop, name) for stop in stops]
        totals[name] = combine(limits) if all(limits) else None  # type: ignore[operator]
    return Stop(**totals)
