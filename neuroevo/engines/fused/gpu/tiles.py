"""Evaluates expressions on a tile: a block of a statement's axes, each a power of two long."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch

from neuroevo.engines.fused.expr import Buffer, Expr, flat_index, load, walk
from neuroevo.engines.fused.gpu.source import (
    TYPES,
    Source,
    bitcast,
    cast,
    full,
    integer_twin,
    operation,
)
from neuroevo.engines.fused.program import (
    Program,
    Store,
    expressions,
    power_of_two,
    row_major,
    statements,
)

MAX_TILE = 4096  # elements; a larger buffer lives in memory, and a larger loop goes tile by tile
MAX_TABLE = 128  # reading or writing one element of a block of registers takes all of the block


def padded(sizes: Iterable[int]) -> list[int]:
    return [power_of_two(size) for size in sizes]


def _indexed_by_data(program: Program) -> set[Buffer]:
    accesses = []
    for statement in statements(program.body):
        accesses += [expr for expr in walk(*expressions(statement)) if expr.op == "load"]
        if isinstance(statement, Store):
            accesses.append(load(statement.buffer, statement.indices))
    return {access.payload for access in accesses if any(index.buffers for index in access.args)}


class Places:
    """The variable that holds each buffer: its values if it fits in registers, else a pointer."""

    def __init__(self, program: Program) -> None:
        self.names = {buffer: f"argument{n}" for n, buffer in enumerate(program.arguments)}
        self.names |= {buffer: f"local{n}" for n, buffer in enumerate(program.locals)}
        self.scratch_offsets: dict[Buffer, int] = {}
        self.scratch_bytes = 0
        tables = _indexed_by_data(program)
        for buffer in program.locals:
            if math.prod(padded(buffer.shape)) > (MAX_TABLE if buffer in tables else MAX_TILE):
                self.scratch_offsets[buffer] = self.scratch_bytes
                self.scratch_bytes += -(-math.prod(buffer.shape) * buffer.dtype.itemsize // 16) * 16

    def in_registers(self, buffer: Buffer) -> bool:
        return buffer.space == "local" and buffer not in self.scratch_offsets


@dataclass(frozen=True)
class Span:
    """Where an axis lies in the tile: along `dimension`, from the index `start` on."""

    dimension: int
    start: str = "0"


class Tile:
    """Values have the tile's rank, with size 1 along axes that they lack; or are scalars."""

    def __init__(
        self, source: Source, places: Places, shape: Sequence[int], spans: dict[Expr, Span]
    ) -> None:
        self._source, self._places, self.shape, self._spans = source, places, list(shape), spans
        self.known: dict[Expr, str] = {}

    def positions(self, dimension: int) -> str:
        counting = f"tl.arange(0, {self.shape[dimension]})"
        return self._source.constant(self._spread(counting, [dimension]))

    def inside(self, axes: Iterable[Expr]) -> list[str]:
        """Tests that are false on the tile's padding."""
        tests = []
        for axis, span in self._spans.items():
            if axis in axes and (span.start != "0" or self.shape[span.dimension] != axis.size):
                index = self.value(axis)
                tests += [f"({index} >= 0)"] * span.start.startswith("-")
                tests.append(f"({index} < {axis.size})")
        return tests

    def pointers(self, buffer: Buffer, indices: Sequence[Expr]) -> str:
        """The arguments that place a `tl.load` or `tl.store`, with `{}` for a stored value."""
        offset = flat_index(indices, row_major(buffer.shape))
        mask = " & ".join(self.inside(offset.axes))
        return f"{self._places.names[buffer]} + {self.value(offset)}{{}}, mask={mask or None}"

    def value(self, expr: Expr) -> str:
        if expr not in self.known:
            text = self._compute(expr)
            if self.shape and not expr.axes and expr.dtype == torch.bool and expr.op != "const":
                # The interpreter would broadcast a comparison of float scalars as floats.
                text = cast(cast(f"({text})", torch.int32), torch.bool)
            self.known[expr] = text if text.isidentifier() else self._source.let(text)
        return self.known[expr]

    def _compute(self, expr: Expr) -> str:
        match expr.op:
            case "const":
                return self._source.constant(full([], expr.payload, expr.dtype))
            case "axis":
                span = self._spans[expr]
                positions = self.positions(span.dimension)
                return positions if span.start == "0" else f"{positions} + {span.start}"
            case "load" if self._places.in_registers(expr.payload):
                return self._pick(expr.payload, expr.args)
            case "load":
                loaded = f"tl.load({self.pointers(expr.payload, expr.args).format('')})"
                return cast(loaded, torch.bool) if expr.dtype == torch.bool else loaded
        operands = [self.value(arg) for arg in expr.args]
        match expr.op:
            case "cast":
                return cast(operands[0], expr.dtype)
            case "bitcast":
                return bitcast(operands[0], expr.dtype)
            case "select":
                return f"tl.where({', '.join(operands)})"
        return operation(expr.op, expr.args[0].dtype, *operands)

    def _pick(self, buffer: Buffer, indices: Sequence[Expr]) -> str:
        """Reads a block of registers at any indices."""
        block, sizes = self._places.names[buffer], padded(buffer.shape)
        if self._aligned(indices, sizes):
            return self._lay_out(block, indices)
        # As integers, the elements come through sums and shuffles bit for bit.
        dtype = buffer.dtype
        block = (
            bitcast(block, integer_twin(dtype)) if dtype.itemsize >= 4 else cast(block, torch.int32)
        )
        indices = list(indices)
        for dimension in reversed(range(len(indices))):
            if not indices[dimension].axes:
                index = self.value(indices.pop(dimension))
                positions = Tile(self._source, self._places, sizes, {}).positions(dimension)
                block = f"tl.sum(tl.where({positions} == {index}, {block}, 0), {dimension})"
                del sizes[dimension]
        if self._aligned(indices, sizes):
            block = self._lay_out(self._source.let(block), indices)
        else:
            block = self._gather(block, flat_index(indices, row_major(tuple(sizes))), sizes)
        return bitcast(block, dtype) if dtype.itemsize >= 4 else cast(block, dtype)

    def _aligned(self, indices: Sequence[Expr], sizes: list[int]) -> bool:
        spans = [self._spans.get(index) for index in indices]
        return len(set(indices)) == len(indices) and all(
            span and span.start == "0" and self.shape[span.dimension] == size
            for span, size in zip(spans, sizes, strict=True)
        )

    def _lay_out(self, block: str, axes: Sequence[Expr]) -> str:
        dimensions = [self._spans[axis].dimension for axis in axes]
        if dimensions != sorted(dimensions):
            order = [dimensions.index(dimension) for dimension in sorted(dimensions)]
            block = f"tl.permute({block}, {order})"
        return self._spread(block, dimensions) if axes else block

    def _spread(self, block: str, dimensions: Sequence[int]) -> str:
        if len(dimensions) == len(self.shape):
            return block
        picks = (":" if n in dimensions else "None" for n in range(len(self.shape)))
        return f"{block}[{', '.join(picks)}]"

    def _gather(self, block: str, offset: Expr, sizes: list[int]) -> str:
        used = {self._spans[axis].dimension for axis in offset.axes}
        shape = [size if n in used else 1 for n, size in enumerate(self.shape)]
        total = math.prod(sizes)
        within = f"({self.value(offset)} & {total - 1}).to({TYPES[torch.int32]})"  # padding too
        flat = f"tl.reshape(tl.broadcast_to({within}, {shape}), [{math.prod(shape)}])"
        return f"tl.reshape(tl.gather(tl.reshape({block}, [{total}]), {flat}, 0), {shape})"
