"""Connected regions of a mask, and their skeletons."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
# As (rows, columns), clockwise from straight up.
NEIGHBOURS = ((-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1))


class Regions:
    """The regions of a mask, numbered from 0, found by joining the runs in its rows."""

    def __init__(self, mask: Mask, diagonals: bool) -> None:
        self._shape, stride = mask.shape, mask.shape[1] + 2
        changes = np.flatnonzero(np.diff(np.pad(mask, ((0, 0), (1, 1))).ravel()))
        self._starts, self._ends = starts, ends = changes[::2], changes[1::2]
        first = np.searchsorted(ends, starts + stride - diagonals, "right")
        counts = np.searchsorted(starts, ends + stride + diagonals) - first
        upper = np.repeat(np.arange(len(starts)), counts)
        lower = np.arange(len(upper)) + np.repeat(first - counts.cumsum() + counts, counts)
        root = np.arange(len(starts))
        while (root[upper] != root[lower]).any():
            a, b = root[upper], root[lower]
            np.minimum.at(root, np.maximum(a, b), np.minimum(a, b))
            while (root[root] != root).any():
                root = root[root]
        roots, self._region = np.unique(root, return_inverse=True)
        self.areas = np.bincount(self._region, ends - starts)
        self.low = np.full((len(roots), 2), stride + len(mask))  # (x, y) of each one's box
        self.high = np.zeros_like(self.low)
        np.minimum.at(self.low, self._region, np.stack([starts % stride, starts // stride], 1))
        np.maximum.at(self.high, self._region, np.stack([ends % stride, ends // stride + 1], 1))

    def touching(self, other: Mask) -> Mask:
        """For each region, whether it has a pixel of another mask."""
        before = np.pad(other, ((0, 0), (1, 1))).ravel().cumsum()
        return np.bincount(self._region, before[self._ends] - before[self._starts]) > 0

    def mask(self, chosen: Mask) -> Mask:
        """The pixels of the regions for which `chosen` is true."""
        (rows, columns), runs = self._shape, chosen[self._region]
        changes = np.zeros(rows * (columns + 2), bool)
        changes[self._starts[runs]] = changes[self._ends[runs]] = True
        return np.logical_xor.accumulate(changes).reshape(rows, -1)[:, :columns]


def skeleton(mask: Mask) -> Mask:
    """Thins a mask with a clear border to lines a pixel wide, by Guo and Hall's method (1989)."""
    flat = mask.flatten()
    offsets = np.array([row * mask.shape[1] + column for row, column in NEIGHBOURS])
    edge = np.flatnonzero(flat & ~_inner(mask).ravel())
    turn = idle = 0
    while idle < 2:
        codes = np.packbits(flat[edge[:, None] + offsets], axis=1, bitorder="little")[:, 0]
        gone = edge[_removable(turn)[codes]]
        flat[gone] = False
        edge = np.union1d(edge, gone[:, None] + offsets)
        edge = edge[flat[edge]]
        turn, idle = 1 - turn, 0 if len(gone) else idle + 1
    return flat.reshape(mask.shape)


def stroke_width(mask: Mask) -> float:
    """Roughly, from the area and the length of the outline."""
    return float(1.8 * mask.sum() / (mask & ~_inner(mask)).sum())


def _inner(mask: Mask) -> Mask:
    wide = np.pad(mask, 1)
    return mask & wide[2:, 1:-1] & wide[:-2, 1:-1] & wide[1:-1, 2:] & wide[1:-1, :-2]


@cache
def _removable(turn: int) -> Mask:
    """For each pattern of neighbours, whether the pixel goes in this half of a round."""
    bits = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)
    sides, corners = bits[::2], bits[1::2]
    next_sides = np.roll(sides, -1, 0)
    pieces = (~sides & (corners | next_sides)).sum(0)
    filled = np.minimum((sides | corners).sum(0), (corners | next_sides).sum(0))
    around = np.roll(bits, 4 * turn, 0)
    sheltered = (around[4] | around[5] | ~around[7]) & around[6]
    return (pieces == 1) & (filled >= 2) & (filled <= 3) & ~sheltered
