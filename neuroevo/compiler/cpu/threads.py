"""Runs a kernel on several threads, and lets Ctrl-C reach Python in the middle of it.

Python handles signals only in its main thread, between its own instructions. So that thread plays
like the others, but calls back into Python now and then, and waits for the others in Python too.
"""

import ctypes
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch

from neuroevo.compiler.cpu.worker import ENDED, STOP

Work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
Lead = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_Poll = ctypes.CFUNCTYPE(ctypes.c_int)
MAX_THREADS = 4096
SPIN_SECONDS, NAP_SECONDS = 0.02, 0.0005  # in waiting for the other threads
# torch's own threads spin for a while after each op, so others would compete with them for cores.
_runtime = ctypes.CDLL(torch._C.__file__)
_openmp = hasattr(_runtime, "GOMP_parallel_start")


def run(
    work: Callable[..., None], lead: Callable[..., None], table: np.ndarray, count: int
) -> None:
    """This thread calls `lead(table, poll)`, and `count - 1` others `work(table)`."""
    address, errors = ctypes.c_void_p(table.ctypes.data), list[BaseException]()
    polls = _polls(table, errors)
    next(polls)
    with _others(work, address, count) as others:
        try:
            lead(address, _Poll(polls.__next__))
            began = time.monotonic()
            while table[ENDED] <= others:
                if time.monotonic() - began > SPIN_SECONDS:
                    time.sleep(NAP_SECONDS)
        finally:
            table[STOP] = 1
    if errors:
        raise errors[0]


def _polls(table: np.ndarray, errors: list[BaseException]) -> Iterator[int]:
    """A generator is inside its `try` when a handler raises. A function may not be yet."""
    while True:
        try:
            while True:
                yield 0
        except GeneratorExit:
            return
        except BaseException as error:
            table[STOP] = 1
            errors.append(error)


@contextmanager
def _others(work: Callable[..., None], address: ctypes.c_void_p, count: int) -> Iterator[int]:
    """Gives the number that were started, which OpenMP may limit, and joins them at the end."""
    if count > 1 and _openmp:
        _runtime.GOMP_parallel_start(work, address, count)
        try:
            yield _runtime.omp_get_num_threads() - 1
        finally:
            _runtime.GOMP_parallel_end()
        return
    started = [_pool(os.getpid()).submit(work, address) for _ in range(count - 1)]
    try:
        yield len(started)
    finally:
        for future in started:
            future.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """It starts threads as they are first needed. A forked process has none of its parent's."""
    return ThreadPoolExecutor(MAX_THREADS)
