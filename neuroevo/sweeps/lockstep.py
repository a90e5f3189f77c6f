"""Runs jobs side by side, so that their populations share kernel launches.

A search asks for fitness from deep inside its own step, so each job has a thread to wait on. Only
the job that holds the baton runs, and only the thread that started them launches the kernel.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from envs_torch import World
from neuroevo.engines import Engine, Episodes, Scores
from neuroevo.engines.relay import relay
from neuroevo.hardware import Engines, Hardware
from neuroevo.policies import Policy
from neuroevo.runs.venue import Venue

T = TypeVar("T")

# What one launch may copy of genes and first states. A CPU gains nothing from a larger one, and
# the jobs of one launch breed while the next is played.
LAUNCH_BYTES = {"cpu": 2**24, "cuda": 2**30}


@dataclass(eq=False)
class Request:
    engine: Engine
    genomes: Tensor
    episodes: Episodes
    training: bool  # or else validation, or the closing test
    answer: Future[tuple[Scores, float]] = field(default_factory=Future)  # with its seconds


class Lockstep:
    """Build the jobs' engines first: compiling is not thread-safe."""

    def __init__(self, engines: Engines) -> None:
        self.engines = engines
        self.baton = threading.Lock()
        self.fresh_episodes: dict[Any, Episodes] = {}  # jobs with one seed share theirs
        self._changed = threading.Condition()
        self._waiting: list[Request] = []
        self._unfinished = 0
        self._stopped: BaseException | None = None

    def run(self, jobs: Sequence[Callable[[Venue], T]]) -> list[Future[T]]:
        """Gives each job's result or error once all have ended."""
        outcomes: list[Future[T]] = [Future() for _ in jobs]
        self._unfinished, threads = len(jobs), []
        try:
            for job, outcome in zip(jobs, outcomes, strict=True):
                work = partial(copy_context().run, self._work, job, outcome)
                threads.append(threading.Thread(target=work, daemon=True))
                threads[-1].start()
            self._serve()
        except BaseException as error:
            with self._changed:
                self._stopped = error
                for request in self._waiting:
                    if not request.answer.done():
                        request.answer.set_exception(error)
            raise
        finally:
            for thread in threads:
                if thread.is_alive():
                    thread.join()
        return outcomes

    def ask(self, request: Request) -> tuple[Scores, float]:
        with self._changed:
            if self._stopped:
                raise self._stopped
            self._waiting.append(request)
            self._changed.notify()
        return request.answer.result()

    def _work(self, job: Callable[[Venue], T], outcome: Future[T]) -> None:
        try:
            with self.baton:
                outcome.set_result(job(Seat(self)))
        except BaseException as error:
            outcome.set_exception(error)
        with self._changed:
            self._unfinished -= 1
            self._changed.notify()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: len(self._waiting) == self._unfinished)
                if not self._waiting:
                    return
                # Validation goes first, so that its jobs do not fall a generation behind.
                due = [r for r in self._waiting if not r.training] or list(self._waiting)
            self.fresh_episodes.clear()
            for launch in launches(due):
                self._play(launch)

    def _play(self, requests: list[Request]) -> None:
        engine, began = requests[0].engine, time.perf_counter()
        try:
            parts = engine.play_together([(r.genomes, r.episodes) for r in requests])
            steps = (torch.stack([part.steps.sum() for part in parts]) + 1).tolist()
        except Exception as error:
            if len(requests) == 1:
                self._answer(requests[0], error)
            else:  # so that only the job at fault fails
                for request in requests:
                    self._play([request])
            return
        seconds = time.perf_counter() - began
        for request, part, own in zip(requests, parts, steps, strict=True):
            self._answer(request, (part, seconds * own / sum(steps)))

    def _answer(self, request: Request, answer: tuple[Scores, float] | Exception) -> None:
        with self._changed:
            if isinstance(answer, Exception):
                request.answer.set_exception(answer)
            else:
                request.answer.set_result(answer)
            self._waiting.remove(request)


class Seat(Venue):
    """One job's place. Its clock counts its own work, and its share of each launch by steps."""

    def __init__(self, lockstep: Lockstep) -> None:
        self._lockstep = lockstep
        self._uncounted = 0.0
        self._training: Episodes | None = None

    def clock(self) -> float:
        return super().clock() - self._uncounted

    def get(self, world: World, policy: Policy, hardware: Hardware) -> Engine:
        engine = self._lockstep.engines.get(world, policy, hardware)
        return relay(engine, play=partial(self._play, engine), reset=partial(self._reset, engine))

    def _reset(self, engine: Engine, keys: Tensor, generation: int | None = None) -> Episodes:
        """Only training names its generation."""
        fresh, which = self._lockstep.fresh_episodes, (engine, generation, keys.numpy().tobytes())
        if which not in fresh:
            fresh[which] = engine.reset(keys, generation or 1)
        if generation:
            self._training = fresh[which]
        return fresh[which]

    def _play(self, engine: Engine, genomes: Tensor, episodes: Episodes) -> Scores:
        request = Request(engine, genomes, episodes, training=episodes is self._training)
        with self._stepping_aside(engine.device):
            scores, seconds = self._lockstep.ask(request)
        self._uncounted -= seconds
        return scores

    @contextmanager
    def _stepping_aside(self, device: torch.device) -> Iterator[None]:
        """What the others draw from torch's global generators leaves no trace on this job."""
        began = time.perf_counter()
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            self._lockstep.baton.release()
            try:
                yield
            finally:
                self._lockstep.baton.acquire()
        self._uncounted += time.perf_counter() - began


def launches(requests: Sequence[Request]) -> list[list[Request]]:
    """The requests in groups that can each be one launch."""
    kinds: dict[Any, dict[int, list[Request]]] = {}
    for request in requests:
        kind = request.engine, tuple(len(keys) for _, keys in request.episodes.starts)
        kinds.setdefault(kind, {}).setdefault(id(request.episodes), []).append(request)
    groups: list[list[Request]] = []
    for (engine, _), by_episodes in kinds.items():
        groups.append([])
        for sharing in by_episodes.values():
            for place, request in enumerate(sharing):
                joining = [request] if place else sharing  # part them only if they must be
                if _copied_bytes([*groups[-1], *joining]) > LAUNCH_BYTES[engine.device.type]:
                    groups.append([])
                groups[-1].append(request)
    return [group for group in groups if group]


def _copied_bytes(requests: Sequence[Request]) -> int:
    """Where the episodes differ, each genome needs a copy of its own first states."""
    first = requests[0].episodes
    shared = all(request.episodes is first for request in requests)
    states = 0 if shared else sum(leaf.nbytes for leaf in tree_leaves(first))
    return sum(request.genomes.nbytes + len(request.genomes) * states for request in requests)
