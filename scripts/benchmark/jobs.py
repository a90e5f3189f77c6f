"""Runs each measurement in a process of its own, so that none can spoil another."""

import json
import math
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

Reading = dict[str, Any]  # or {"failed": why}
LARGEST_BATCH = 24  # each job holds a CUDA context
OUT_OF_TIME = {"failed": "out of time"}


class Job:
    """A call of `module:function(device, **settings)`, a probe.

    The probe compiles and warms up, then returns the function that takes the reading.
    """

    def __init__(self, probe: str, **settings: Any) -> None:
        self.probe, self.settings = probe, settings
        self.key = f"{probe} {json.dumps(settings, sort_keys=True)}"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Jobs:
    """Prepares a batch of jobs, one on each core, then times each while the others wait."""

    def __init__(self, device: str, patience: float, seconds: float = math.inf) -> None:
        """`patience` bounds each job's preparing and its reading, and `seconds` all of them."""
        self._device, self._patience = device, patience
        self._end = time.monotonic() + seconds

    def run(self, jobs: list[Job]) -> Generator[tuple[Job, Reading], None, None]:
        size = min(3 * cores(), LARGEST_BATCH)
        for batch in (jobs[first : first + size] for first in range(0, len(jobs), size)):
            with ExitStack() as stack:
                workers = [stack.enter_context(closing(Worker(j, self._device))) for j in batch]
                pool = ThreadPoolExecutor(cores())
                stack.callback(pool.shutdown, wait=False, cancel_futures=True)
                failures = list(pool.map(lambda one: one.prepare(self._deadline()), workers))
                for job, worker, failure in zip(batch, workers, failures, strict=True):
                    yield job, failure or worker.read(self._deadline())

    def _deadline(self) -> float:
        return min(self._end, time.monotonic() + self._patience)


class Worker:
    def __init__(self, job: Job, device: str) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["neuroevo.api"])  # saves each job two seconds
        self._pipe, self._far_end = context.Pipe()
        self._process = context.Process(target=_work, args=(job, device, self._far_end))

    def prepare(self, deadline: float) -> Reading:
        """Empty, unless it fails."""
        if time.monotonic() >= deadline:
            return OUT_OF_TIME
        self._process.start()
        self._far_end.close()
        return self._answer(deadline)

    def read(self, deadline: float) -> Reading:
        with suppress(BrokenPipeError):  # the answer then says how it ended
            self._pipe.send("go")
        return self._answer(deadline)

    def close(self) -> None:
        if self._process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGINT)  # lets it end the commands it started
            self._process.join(2)
            self._process.kill()
            self._process.join()

    def _answer(self, deadline: float) -> Reading:
        try:
            answered = self._pipe.poll(max(0, deadline - time.monotonic()))
            answer = self._pipe.recv() if answered else OUT_OF_TIME
        except (EOFError, ConnectionResetError):
            self._process.join()
            answer = {"failed": f"its process ended with status {self._process.exitcode}"}
        if answer:
            self.close()
        return answer


def _work(job: Job, device: str, pipe: Connection) -> None:
    os.dup2(2, 1)  # stdout is for the tables
    module, _, function = job.probe.partition(":")
    try:
        read = getattr(import_module(module), function)(device, **job.settings)
        pipe.send({})
        pipe.recv()
        answer = read()
    except KeyboardInterrupt:
        return
    except ModuleNotFoundError as error:
        answer = {"failed": f"{error.name} is not installed"}
    except Exception as error:
        traceback.print_exc()
        answer = {"failed": f"{type(error).__name__}: {error}".strip().splitlines()[0][:200]}
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pipe.send(answer)
