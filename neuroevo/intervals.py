"""Statistics over episodes, and 95% intervals for their means."""

import math
from typing import Any

import numpy as np
from torch import Tensor

Z = 1.959964
STUDENT_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}  # by degrees of freedom


def statistics(values: Tensor) -> dict[str, Any]:
    """Over the finite values. With none, `n` is 0 and the rest are None."""
    defined = values[values.isfinite()].cpu().double().numpy()
    if not len(defined):
        return {"n": 0, **dict.fromkeys(("mean", "sd", "median", "min", "max"))}
    return {
        "n": len(defined),
        "mean": float(defined.mean()),
        "sd": float(defined.std(ddof=1)) if len(defined) > 1 else 0.0,
        "median": float(np.median(defined)),
        "min": float(defined.min()),
        "max": float(defined.max()),
    }


def margin(stats: dict[str, Any]) -> float | None:
    """Half the width of Student's interval. None for fewer than two episodes."""
    if stats["n"] < 2:
        return None
    return _student_t(stats["n"] - 1) * stats["sd"] / math.sqrt(stats["n"])


def score_margin(stats: dict[str, Any]) -> float | None:
    """As `margin`, but a rate gets the wider side of Wilson's interval, which is never 0 wide."""
    n, rate = stats["n"], stats["mean"]
    if n < 2 or not {stats["min"], stats["max"]} <= {0, 1}:
        return margin(stats)
    if not math.isclose(stats["sd"] ** 2 * (n - 1), n * rate * (1 - rate), rel_tol=1e-6):
        return margin(stats)  # some values lie between 0 and 1
    centre, half_width = _wilson(rate, n)
    return abs(centre - rate) + half_width


def interval(stats: dict[str, Any]) -> list[float] | None:
    """Student's, as its two ends."""
    half_width = margin(stats)
    return None if half_width is None else [stats["mean"] - half_width, stats["mean"] + half_width]


def rate_interval(stats: dict[str, Any]) -> list[float]:
    """Wilson's, for samples from 0 to 1. It is on the wide side where some lie in between."""
    centre, half_width = _wilson(stats["mean"], stats["n"])
    return [max(0.0, centre - half_width), min(1.0, centre + half_width)]


def _wilson(rate: float, n: int) -> tuple[float, float]:
    half_width = Z * math.sqrt(n * rate * (1 - rate) + Z**2 / 4) / (n + Z**2)
    return (n * rate + Z**2 / 2) / (n + Z**2), half_width


def differs_from_zero(stats: dict[str, Any]) -> bool:
    half_width = margin(stats)
    return half_width is not None and abs(stats["mean"]) > half_width


def _student_t(freedom: int) -> float:
    """By the Cornish-Fisher expansion, which is within 0.1% from six degrees of freedom.

    Importing SciPy for it would add a quarter of a second to every command.
    """
    terms = (
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
    )
    expansion = Z + sum(term / freedom**power for power, term in enumerate(terms, 1))
    return STUDENT_T.get(freedom, expansion)
