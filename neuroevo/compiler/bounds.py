"""What is known of an expression's range, so that most guards need never run."""

import math
import operator
from collections.abc import Callable
from functools import lru_cache

import torch

from neuroevo.compiler.expr import Expr

Bounds = tuple[float, float]

_MONOTONIC: dict[str, Callable[[float, float], float]] = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul},
    **{"min": min, "max": max},
}
_SLACK = 1e-6  # for the rounding of float32


@lru_cache(maxsize=4096)
def bounds(expr: Expr) -> Bounds:
    """The least and greatest value. A float with two finite bounds is never NaN."""
    if expr.dtype.is_floating_point:
        known = _derived(expr)
        if not (known and all(abs(end) < 1e30 for end in known)):
            return -math.inf, math.inf
        return known[0] - _SLACK * abs(known[0]), known[1] + _SLACK * abs(known[1])
    if expr.dtype == torch.bool:
        return 0, 1
    known, limits = _derived(expr), torch.iinfo(expr.dtype)
    fits = known and limits.min <= known[0] and known[1] <= limits.max  # or it may wrap around
    return (int(known[0]), int(known[1])) if known and fits else (limits.min, limits.max)


def union(*ranges: Bounds) -> Bounds:
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def _derived(expr: Expr) -> Bounds | None:
    match expr.op:
        case "const":
            return expr.payload, expr.payload
        case "axis":
            return 0, expr.size - 1
        case "load":
            return expr.payload.bounds
        case "cast":
            return bounds(expr.args[0])
        case "select":
            return union(*map(bounds, expr.args[1:]))
        case op if op in _MONOTONIC:
            left, right = map(bounds, expr.args)
            if not all(map(math.isfinite, left + right)):
                return None
            corners = [_MONOTONIC[op](a, b) for a in left for b in right]
            return min(corners), max(corners)
        case "and" | "rem" | "quot" | "shr":
            return _of_integers(expr.op, *map(bounds, expr.args))
    return None


def _of_integers(op: str, left: Bounds, right: Bounds) -> Bounds | None:
    if op == "and":
        return min(((0, high) for low, high in (left, right) if low >= 0), default=None)
    if op == "rem" and right[0] > 0:
        return max(min(left[0], 0), 1 - right[1]), min(max(left[1], 0), right[1] - 1)
    if op == "quot" and right[0] > 0 and left[0] >= 0:
        return left[0] // right[1], left[1] // right[0]
    if op == "shr" and 0 <= right[0] == right[1] < 64:
        return int(left[0]) >> int(right[0]), int(left[1]) >> int(right[0])
    return None
