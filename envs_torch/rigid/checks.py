"""Checks on the numbers in a description of bodies."""

import math
from typing import Any

from torch import Tensor

Point = tuple[float, float]


class DescriptionError(ValueError):
    """Bodies, joints or ground are described in a way that cannot be simulated."""


def number(value: Any, what: str, low: float = -math.inf, high: float = math.inf) -> float:
    try:
        result = math.nan if isinstance(value, str) else float(value)
    except (TypeError, ValueError, RuntimeError):
        result = math.nan
    if not math.isfinite(result):
        raise DescriptionError(f"{what} must be a finite number, not {_shown(value)}")
    if not low <= result <= high:
        allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise DescriptionError(f"{what} must be {allowed}, not {result:g}")
    return result


def positive(value: Any, what: str) -> float:
    if (result := number(value, what)) <= 0:
        raise DescriptionError(f"{what} must be above 0, not {result:g}")
    return result


def pair(value: Any, what: str) -> Point:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise DescriptionError(f"{what} must be two numbers, not {_shown(value)}") from None
    return number(first, f"each number of {what}"), number(second, f"each number of {what}")


def _shown(value: Any) -> str:
    return f"a tensor of shape {list(value.shape)}" if isinstance(value, Tensor) else repr(value)
