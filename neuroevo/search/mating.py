"""Who breeds with whom. It needs only the scores, so it happens on the CPU whatever the device."""

from typing import Literal

import numpy as np

Selection = Literal["truncation", "tournament", "roulette", "paired"]


def select(
    kind: Selection,
    scores: np.ndarray,
    count: int,
    tournament_size: int,
    chance: np.random.Generator,
) -> np.ndarray:
    """`[2, count]` indices of parents among `scores`, which are sorted from best to worst."""
    if kind == "paired":
        return np.tile(np.arange(count) % len(scores), (2, 1))
    if kind == "roulette":
        odds = weights(scores)
        return chance.choice(len(scores), (2, count), p=odds / odds.sum())
    if kind == "tournament":  # the least of n uniform lots is 1 - u^(1/n)
        lots = 1 - (1 - chance.random((2, count))) ** (1 / tournament_size)
        return (lots * len(scores)).astype(np.int64)
    return chance.integers(len(scores), size=(2, count))


def weights(scores: np.ndarray) -> np.ndarray:
    """In proportion to the scores, or to the lead over the worst if that is negative."""
    lead = scores.astype(np.float64) - min(float(scores.min()), 0)
    return lead / max(lead.max(), 1e-30) + 1e-9


def ranking(scores: np.ndarray) -> np.ndarray:
    """The indices of float32 scores from best to worst, with ties in their own order."""
    # Sorting each score's bits with its index is several times faster than a stable argsort.
    bits = (0 - scores).view(np.int32).astype(np.int64)
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32 | np.arange(len(scores))
    return np.sort(keys) & 0xFFFFFFFF
