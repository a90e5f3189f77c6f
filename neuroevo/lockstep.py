"""Runs jobs side by side in one thread, and makes their like calls as one.

A search asks for fitness from deep inside its own step, so each job is a greenlet. It runs until
it calls `jointly`, and waits there until every other job does too. Outside a lockstep, `jointly`
is a plain call, so a run alone and a job of a sweep go through the same code.
"""

import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

import torch
from greenlet import getcurrent, greenlet
from torch import Tensor

Shared = TypeVar("Shared", bound=Hashable)
Own = TypeVar("Own")
Result = TypeVar("Result")


class Stage(IntEnum):
    """Earlier stages go first, so that jobs that skip one wait for the others at the next."""

    SURVEY = 0
    VALIDATE = 1
    BREED = 2
    PLAY = 3  # plus the generation, so that jobs that resume behind the others catch up


def jointly(
    operation: Callable[[Shared, list[Own]], Sequence[Result]],
    shared: Shared,
    own: Own,
    stage: int,
    weight: Callable[[Result], float] = lambda result: 1,
) -> Result:
    """`operation(shared, [own])[0]`, in one call with the other jobs whose `shared` is equal.

    The operation must have no side effect, and give each job the same in any company. Its time
    is divided among the jobs by the `weight` of their results.
    """
    job = getcurrent()
    if not isinstance(job, _Job):
        return operation(shared, [own])[0]
    return job.wait(_Call(stage, operation, shared, own, weight))


def clock() -> float:
    """Seconds from an arbitrary zero. A job's leave out the work that was done for others."""
    job = getcurrent()
    return time.perf_counter() - (job.uncounted if isinstance(job, _Job) else 0)


def joined(tensors: Sequence[Tensor]) -> Tensor:
    """`torch.cat`, with no copy where the tensors are neighbours that a joint call has made."""
    first = tensors[0]
    storage, end = first.untyped_storage().data_ptr(), first.data_ptr()
    for tensor in tensors:
        place = tensor.untyped_storage().data_ptr(), tensor.data_ptr()
        if place != (storage, end) or not tensor.is_contiguous():
            return torch.cat(list(tensors))
        end += tensor.nbytes
    return (
        first.view(-1)
        .as_strided([(end - first.data_ptr()) // first.itemsize], [1])
        .view(-1, *first.shape[1:])
    )


def run_in_lockstep(works: Sequence[Callable[[], Result]]) -> list[Future[Result]]:
    """Each job's result or error, once all have ended."""
    jobs, before = [_Job(work) for work in works], _TorchState.current()
    try:
        for job in jobs:
            before.restore()
            job.switch()
        while calls := [(job, job.call) for job in jobs if not job.dead]:
            first = min((call for _, call in calls), key=lambda call: call.stage)
            _serve([job for job, call in calls if call[:3] == first[:3]])
    except BaseException as error:  # a second Ctrl-C
        for job in jobs:
            while job:
                job.throw(error)
        raise
    finally:
        before.restore()
    return [job.outcome for job in jobs]


def _serve(jobs: list["_Job"]) -> None:
    call, began = jobs[0].call, time.perf_counter()
    jobs[0].state.restore()
    try:
        results = call.operation(call.shared, [job.call.own for job in jobs])
    except Exception as error:
        if len(jobs) == 1:
            jobs[0].throw(error)
        else:  # so that only the job at fault fails
            for job in jobs:
                _serve([job])
        return
    seconds, weights = time.perf_counter() - began, list(map(call.weight, results))
    for job, result, weight in zip(jobs, results, weights, strict=True):
        job.uncounted -= seconds * weight / sum(weights)
        job.switch(result)


class _Call(NamedTuple):
    stage: int
    operation: Callable[[Any, list[Any]], Sequence[Any]]
    shared: Any
    own: Any
    weight: Callable[[Any], float]


class _TorchState(NamedTuple):
    """What torch keeps for a whole thread or process, and each job must have to itself."""

    threads: int
    gradients: bool
    generators: list[tuple[torch.Generator, Tensor]]

    @classmethod
    def current(cls) -> "_TorchState":
        generators = torch.default_generator, *torch.cuda.default_generators
        states = [(generator, generator.get_state()) for generator in generators]
        return cls(torch.get_num_threads(), torch.is_grad_enabled(), states)

    def restore(self) -> None:
        if torch.get_num_threads() != self.threads:
            torch.set_num_threads(self.threads)
        torch.set_grad_enabled(self.gradients)
        for generator, state in self.generators:
            generator.set_state(state)


class _Job(greenlet):
    call: _Call
    state: _TorchState

    def __init__(self, work: Callable[[], Any]) -> None:
        super().__init__(self._work)
        self.gr_context = copy_context()
        self.outcome: Future[Any] = Future()
        self.uncounted = 0.0
        self._task = work

    def wait(self, call: _Call) -> Any:
        began = time.perf_counter()
        self.call, self.state = call, _TorchState.current()
        assert self.parent is not None
        try:
            return self.parent.switch()
        finally:
            del self.call  # it may hold a whole population
            self.state.restore()
            self.uncounted += time.perf_counter() - began

    def _work(self) -> None:
        try:
            self.outcome.set_result(self._task())
        except BaseException as error:
            self.outcome.set_exception(error)
