"""The clock that all probes share."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

import torch

from scripts.benchmark.jobs import Reading

T = TypeVar("T")
Read = Callable[[], Reading]


def now() -> float:
    """Waits for the work that torch has queued on a GPU."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def timed(work: Callable[[], T]) -> tuple[float, T]:
    began = now()
    result = work()
    return now() - began, result


def repeated(work: Callable[[], T], seconds: float = 1.0, most: int = 9) -> list[tuple[float, T]]:
    """Each repeat's time and result. None begins once `seconds` have passed."""
    repeats = [timed(work)]
    while len(repeats) < most and sum(took for took, _ in repeats) < seconds:
        repeats.append(timed(work))
    return repeats


def median_seconds(work: Callable[[], object], seconds: float = 1.0, most: int = 9) -> float:
    return statistics.median(took for took, _ in repeated(work, seconds, most))


def median_rate(count_work: Callable[[], float], seconds: float = 1.0) -> float:
    return statistics.median(count / took for took, count in repeated(count_work, seconds, 99))
