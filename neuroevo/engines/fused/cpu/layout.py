"""How a buffer's elements lie in memory."""

import math
from collections.abc import Sequence
from typing import Literal

from neuroevo.engines.fused.expr import Buffer, Expr, flat_index, linear
from neuroevo.engines.fused.program import power_of_two, row_major

LANES = 16  # on every processor, so that sums add up in the same order on all of them

Access = Literal["uniform", "padded", "contiguous", "scattered"]


def width_for(size: int) -> int:
    return min(LANES, power_of_two(size))


def padded_shape(buffer: Buffer) -> tuple[int, ...]:
    """A local buffer's rows end on a whole vector, so they need no masks."""
    if buffer.space != "local" or not buffer.shape:
        return buffer.shape
    *rows, size = buffer.shape
    return *rows, size + -size % width_for(size)


def offset(buffer: Buffer, indices: Sequence[Expr]) -> Expr:
    return flat_index(indices, row_major(padded_shape(buffer)))


def access(buffer: Buffer, indices: Sequence[Expr], lane: Expr | None) -> Access:
    """How the elements lie that consecutive values of the axis `lane` pick."""
    terms, _ = linear(offset(buffer, indices))
    moving = {term: step for term, step in terms.items() if lane in term.axes}
    if not moving:
        return "uniform"
    if moving != {lane: 1}:
        return "scattered"
    return "padded" if buffer.space == "local" and indices[-1] is lane else "contiguous"


def size_in_bytes(buffer: Buffer) -> int:
    return math.prod(padded_shape(buffer)) * buffer.dtype.itemsize
