"""How a buffer's elements lie in memory."""

import math
from collections.abc import Sequence
from typing import Literal

from neuroevo.compiler.expr import Buffer, Expr, flat_index, linear
from neuroevo.compiler.program import power_of_two, row_major

LANES = 16  # on every processor, so that sums add up in the same order on all of them
PANEL = 4 * LANES

Access = Literal["uniform", "padded", "contiguous", "scattered"]


def width_for(size: int) -> int:
    return min(LANES, power_of_two(size))


def padded_shape(buffer: Buffer) -> tuple[int, ...]:
    """A local buffer's rows end on a whole vector, so they need no masks."""
    if buffer.space != "local" or not buffer.shape:
        return buffer.shape
    *rows, size = buffer.shape
    return *rows, size + -size % (PANEL if in_panels(buffer) else width_for(size))


def in_panels(buffer: Buffer) -> bool:
    """Wide weights lie in panels of a few columns, so that a product reads them front to back."""
    matrix = buffer.finite is not None and buffer.space == "local" and len(buffer.shape) == 2
    return matrix and buffer.shape[1] > 2 * PANEL


def offset(buffer: Buffer, indices: Sequence[Expr]) -> Expr:
    if in_panels(buffer):
        row, column = indices
        panel = column >> (PANEL.bit_length() - 1)
        return (panel * buffer.shape[0] + row) * PANEL + (column & (PANEL - 1))
    return flat_index(indices, row_major(padded_shape(buffer)))


def access(buffer: Buffer, indices: Sequence[Expr], lane: Expr | None) -> Access:
    """How the elements lie that consecutive values of the axis `lane` pick."""
    if in_panels(buffer) and indices[1] is lane and lane not in indices[0].axes:
        return "padded"
    terms, _ = linear(offset(buffer, indices))
    moving = {term: step for term, step in terms.items() if lane in term.axes}
    if not moving:
        return "uniform"
    if moving != {lane: 1}:
        return "scattered"
    return "padded" if buffer.space == "local" and indices[-1] is lane else "contiguous"


def size_in_bytes(buffer: Buffer) -> int:
    return math.prod(padded_shape(buffer)) * buffer.dtype.itemsize
