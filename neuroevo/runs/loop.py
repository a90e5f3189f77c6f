"""The generation loop. A lone run is a sweep of one."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

from torch import Tensor

from neuroevo.engines.hardware import torch_threads
from neuroevo.environment_pool import reusing_environments
from neuroevo.runs.interrupts import Interrupted, deferred_signals, uninterrupted
from neuroevo.runs.judge import Contender, Round
from neuroevo.runs.summary import summarise
from neuroevo.runs.training import Training
from neuroevo.search import Outcome
from neuroevo.search.breeding import Order, breed

Given = TypeVar("Given")
Result = TypeVar("Result")


def train(jobs: Sequence[Training], on_signal: Callable[[int], None]) -> None:
    """Until each job has finished or has an `error`."""
    with uninterrupted(on_signal):
        for _ in generations(jobs):
            pass


def generations(jobs: Sequence[Training]) -> Generator[None, None, None]:
    """Yields after each. Closing it finishes the jobs there; Ctrl-C saves them, and raises."""
    with reusing_environments():
        try:
            _each(dict.fromkeys(jobs), lambda job, _: job.open())
            while running := [job for job in jobs if job.is_open]:
                with deferred_signals() as signals:
                    # Jobs that resume behind the others catch up first.
                    behind = min(job.evolution.generation for job in running)
                    due = [job for job in running if job.evolution.generation == behind]
                    if playing := [job for job in due if not job.limit_reached()]:
                        with torch_threads(1):
                            _advance(playing, behind + 1)
                    _conclude(running if signals else [job for job in due if job not in playing])
                if signals:
                    raise Interrupted(signals[0])
                if any(job.is_open for job in playing):
                    yield
        except GeneratorExit:
            with uninterrupted():
                _conclude(jobs, "break")
        except BaseException as error:
            for job in jobs:
                job.close(error)
            raise


def _advance(jobs: list[Training], generation: int) -> None:
    """Each stage maps jobs to their results. A job that fails drops out of the later ones."""
    plans = _each(dict.fromkeys(jobs), lambda job, _: job.evolution.plan())
    orders = {job: plan for job, plan in plans.items() if isinstance(plan, Order)}
    genomes: dict[Training, Tensor | list[Tensor]] = {
        job: plan for job, plan in plans.items() if isinstance(plan, list)
    }
    genomes |= _together(orders, lambda _, order: order.method, lambda _, some: breed(some), len)
    populations = _each(_in_order(jobs, genomes), lambda job, own: job.evolution.ask(own))

    began = {job: job.seconds for job in jobs}
    outcomes = _together(
        populations,
        lambda job, _: job.evolution.evaluator,
        lambda evaluator, some: _nested(evaluator.score([*chain(*some)], generation), some),
        _effort,
    )
    for job in outcomes:
        job.pace = job.seconds - began[job]
    scored = _each(outcomes, lambda job, outcome: job.evolution.tell(outcome))
    summaries = _together(
        scored,
        lambda _, own: tuple(genomes.shape for genomes, _ in own),
        lambda _, some: [*zip(*map(summarise, zip(*some, strict=True)), strict=True)],
    )

    finalists = _each(summaries, lambda job, summary: job.evolution.nominate(summary))
    rounds = _validate({job: own for job, own in finalists.items() if own is not None})
    _each(rounds, lambda job, played: job.evolution.judge.decide(played))
    _each(summaries, lambda job, summary: job.log(summary, scored[job]))


def _conclude(jobs: Sequence[Training], cause: str | None = None) -> None:
    def save(job: Training, _: None) -> list[Contender]:
        job.save()
        return job.evolution.finalists()

    if not (jobs := [job for job in jobs if job.is_open]):
        return
    with torch_threads(1):
        rounds = _validate(_each(dict.fromkeys(jobs), save))
    _each(rounds, lambda job, played: job.conclude(job.evolution.judge.winner(played), cause))


def _validate(finalists: Mapping[Training, list[Contender]]) -> dict[Training, Round]:
    rounds = {job: (job.evolution.judge, own) for job, own in finalists.items()}
    return _together(
        rounds,
        lambda _, own: own[0].evaluator,
        lambda _, some: some[0][0].play(some),
        lambda played: played.steps + 1,
    )


def _each(
    given: Mapping[Training, Given], work: Callable[[Training, Given], Result]
) -> dict[Training, Result]:
    return _together(given, lambda job, _: job, lambda job, own: [work(job, own[0])])


def _together(
    given: Mapping[Training, Given],
    key: Callable[[Training, Given], Hashable],
    work: Callable[[Any, list[Given]], Sequence[Result]],
    weight: Callable[[Result], float] = lambda result: 1,
) -> dict[Training, Result]:
    """One call for the jobs with each key. They share its time by the `weight` of their results."""
    groups, results = defaultdict[Hashable, list[Training]](list), dict[Training, Result]()
    for job, own in given.items():
        if not job.error:
            groups[key(job, own)].append(job)
    waiting = list(groups.items())
    for shared, group in waiting:
        began = time.perf_counter()
        try:
            done = work(shared, [given[job] for job in group])
        except Exception as error:
            if len(group) == 1:
                group[0].close(error)
            else:  # so that only the job at fault fails
                waiting += [(shared, [job]) for job in group]
            continue
        seconds, weights = time.perf_counter() - began, list(map(weight, done))
        for job, result, share in zip(group, done, weights, strict=True):
            job.seconds += seconds * share / sum(weights)
            results[job] = result
    return results


def _in_order(jobs: list[Training], results: dict[Training, Result]) -> dict[Training, Result]:
    return {job: results[job] for job in jobs if job in results}


def _nested(results: Sequence[Result], like: Sequence[Sequence[Any]]) -> list[list[Result]]:
    left = iter(results)
    return [[next(left) for _ in own] for own in like]


def _effort(outcomes: Sequence[Outcome]) -> int:
    return sum(int(outcome.steps.sum()) for outcome in outcomes) + 1
