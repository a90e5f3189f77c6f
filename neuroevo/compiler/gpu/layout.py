"""Which thread holds each element of a block.

Left to choose, Triton often gives every thread a copy of a vector and repeats its arithmetic, and
takes time quadratic in the kernel's length to decide.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from neuroevo.compiler.program import power_of_two

LANES = 32  # the threads of a warp
WARPS = (1, 2, 4, 8)  # 8 warps of 255 registers fill a multiprocessor
MAX_BLOCK = 512  # the elements of the largest block that each warp has for itself


def padded(sizes: Iterable[int]) -> list[int]:
    return [power_of_two(size) for size in sizes]


@dataclass(frozen=True)
class Layout:
    """Each dimension is dealt out to some lanes and warps; a thread keeps the rest in registers.

    Lanes and warps that no dimension takes hold copies.
    """

    shape: list[int]
    lanes: list[int]
    warps: list[int]
    order: list[int]  # neighbouring lanes differ along the first

    @staticmethod
    def deal(shape: list[int], warps: int, order: list[int], most: int = LANES) -> Layout:
        """Dimensions take their threads in `order`.

        If the first is held to `most` lanes, it takes more threads only once the others are full.
        """
        lanes, own_warps = [1] * len(shape), [1] * len(shape)
        for dimension in order[:1]:
            lanes[dimension] = min(shape[dimension], most)
        for dimension in order[1:] + order[:1]:
            lanes[dimension] = min(shape[dimension], lanes[dimension] * LANES // math.prod(lanes))
        for dimension in order if most == LANES else order[1:] + order[:1]:
            left = shape[dimension] // lanes[dimension]
            own_warps[dimension] = min(left, warps // math.prod(own_warps))
        return Layout(shape, lanes, own_warps, order)

    def threads(self, dimension: int) -> int:
        return self.lanes[dimension] * self.warps[dimension]

    def registers(self, sizes: Sequence[int]) -> int:
        """What a thread needs for a block of these sizes. Rows of padding compile to nothing."""
        return math.prod(-(-size // self.threads(n)) for n, size in enumerate(sizes))

    def places(self, dimensions: Iterable[int]) -> list[tuple[int, int]]:
        """For each, its lanes and the step between them. Where these agree, no data need move."""
        steps = {
            n: math.prod(self.lanes[m] for m in self.order[:k]) for k, n in enumerate(self.order)
        }
        return [(self.lanes[n], steps[n] * (self.lanes[n] > 1)) for n in dimensions]

    def permuted(self, dimensions: Sequence[int]) -> Layout:
        """The layout whose n-th dimension is this one's `dimensions[n]`."""
        fields = ([field[n] for n in dimensions] for field in (self.shape, self.lanes, self.warps))
        shape, lanes, warps = fields
        return Layout(shape, lanes, warps, [dimensions.index(n) for n in self.order])

    def text(self, dimensions: Iterable[int], all_warps: int) -> str:
        """In Gluon, for a block that has only these `dimensions`. One more holds the copies."""
        rank = len(self.shape)
        lanes = [*self.lanes, LANES // math.prod(self.lanes)]
        warps = [*self.warps, all_warps // math.prod(self.warps)]
        text = f"gl.BlockedLayout({[1] * (rank + 1)}, {lanes}, {warps}, {[*self.order, rank]})"
        for dimension in sorted(set(range(rank + 1)).difference(dimensions), reverse=True):
            text = f"gl.SliceLayout({dimension}, {text})"
        return text
