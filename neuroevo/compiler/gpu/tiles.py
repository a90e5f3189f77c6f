"""Evaluates expressions on a tile: a block of a statement's axes, each a power of two long."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch

from neuroevo.compiler.expr import Buffer, Expr, flat_index, iteration, select
from neuroevo.compiler.gpu.layout import Layout
from neuroevo.compiler.gpu.placement import Placement
from neuroevo.compiler.gpu.source import (
    Source,
    bitcast,
    cast,
    extreme,
    integer_twin,
    operation,
    scalar,
    spread,
)
from neuroevo.compiler.program import row_major


@dataclass(frozen=True)
class Span:
    """Where an axis lies in the tile: along `dimension`, from the index `start` on."""

    dimension: int
    start: int | str = 0


class Tile:
    """Values have the tile's rank, with size 1 along axes that they lack; or are scalars.

    Padding repeats the nearest real element. Its reads are then safe with no mask, and it never
    sends a warp down the slow path of a division, as 0 / 0 would.
    """

    def __init__(
        self, source: Source, placement: Placement, layout: Layout, spans: dict[Expr, Span]
    ) -> None:
        self._source, self._placement, self.layout, self._spans = source, placement, layout, spans
        self.known: dict[Expr, str] = {}
        self.wanted: str | None = None  # where a matrix in memory need be read at all

    def inside(self, axes: Iterable[Expr]) -> list[str]:
        """Tests that are false on the tile's padding."""
        tests = []
        for axis in filter(set(axes).__contains__, self._spans):
            before, after = self._overhangs(axis)
            tests += [f"({self._position(axis)} >= 0)"] * before
            tests += [f"({self._position(axis)} < {axis.size})"] * after
        return tests

    def pointers(self, buffer: Buffer, indices: Sequence[Expr]) -> str:
        offset = flat_index(indices, row_major(buffer.shape))
        return f"{self._placement.names[buffer]} + {self.value(offset)}"

    def value(self, expr: Expr) -> str:
        if expr not in self.known:
            text = self._compute(expr)
            if self._spans and not expr.axes and expr.dtype == torch.bool and expr.op != "const":
                # The interpreter would broadcast a comparison of float scalars as floats.
                text = cast(cast(f"({text})", torch.int32), torch.bool)
            self.known[expr] = text if text.isidentifier() else self._source.let(text)
        return self.known[expr]

    def _position(self, axis: Expr) -> str:
        span = self._spans[axis]
        positions = self._source.positions(self.layout, span.dimension)
        return f"{positions} + {span.start}" if span.start else positions

    def _overhangs(self, axis: Expr) -> tuple[bool, bool]:
        """Whether the tile may reach before the axis's start, and past its end."""
        span = self._spans[axis]
        length = self.layout.shape[span.dimension]
        if isinstance(span.start, str):
            return False, axis.size % length > 0
        return span.start < 0, span.start + length > axis.size

    def _compute(self, expr: Expr) -> str:
        match expr.op:
            case "const":
                return self._source.constant(scalar(expr.payload, expr.dtype))
            case "axis":
                (before, after), index = self._overhangs(expr), self._position(expr)
                index = f"tl.maximum({index}, 0)" if before else index
                return f"tl.minimum({index}, {expr.size - 1})" if after else index
            case "load" if self._placement.in_registers(expr.payload):
                return self._pick(expr.payload, expr.args)
            case "load":
                mask = self.wanted if len(expr.axes) == len(self._spans) > 1 else None
                loaded = f"tl.load({self.pointers(expr.payload, expr.args)}, {mask})"
                return cast(loaded, torch.bool) if expr.dtype == torch.bool else loaded
        operands = [self.value(arg) for arg in expr.args]
        match expr.op:
            case "cast":
                return cast(operands[0], expr.dtype)
            case "bitcast":
                return bitcast(operands[0], expr.dtype)
            case "select":
                return f"tl.where({', '.join(operands)})"
            case "iterate":
                return self._iterate(expr, operands)
            case "min" | "max" if any(arg.op == "const" and arg.payload for arg in expr.args):
                return extreme(expr.op, *operands)
            case "quot" | "rem" if expr.args[1].op != "const" or expr.args[1].payload <= 0:
                operands = [*map(self.value, _safe_to_divide(*expr.args))]
        return operation(expr.op, expr.args[0].dtype, *operands)

    def _iterate(self, expr: Expr, operands: list[str]) -> str:
        source, (names, test, following) = self._source, iteration(expr)
        first = operands[0]
        for arg, operand in zip(expr.args, operands, strict=True):
            if not arg.axes <= expr.args[0].axes:
                first = f"tl.broadcast({first}, {operand})[0]"
        value = source.let(first)

        def tested() -> tuple[Tile, str]:
            inside = Tile(source, self._placement, self.layout, self._spans)
            inside.known = dict(zip(names, [value, *operands[1:]], strict=True))
            anyone = cast(inside.value(test), torch.int32)
            for _ in self.layout.shape if expr.axes else ():
                anyone = f"tl.max({anyone}, 0)"
            return inside, f"{anyone} != 0"

        going = source.let(tested()[1])
        with source.under(f"while {going}:"):
            inside = tested()[0]
            source.write(
                f"{value} = tl.where({inside.value(test)}, {inside.value(following)}, {value})"
            )
            source.write(f"{going} = {tested()[1]}")
        return value

    def _pick(self, buffer: Buffer, indices: Sequence[Expr]) -> str:
        """Reads a block of registers at any indices."""
        source, block, held = (
            self._source,
            self._placement.names[buffer],
            self._placement.register_layout(buffer),
        )
        if self._aligned(indices, held, range(len(indices))):
            return self._lay_out(block, indices) if indices else block
        # As integers, the elements come through sums and shuffles bit for bit.
        dtype = buffer.dtype
        block = (
            bitcast(block, integer_twin(dtype)) if dtype.itemsize >= 4 else cast(block, torch.int32)
        )
        if fixed := [n for n, index in enumerate(indices) if not index.axes]:
            tests = (f"({source.positions(held, n)} == {self.value(indices[n])})" for n in fixed)
            block = f"tl.where({' & '.join(tests)}, {block}, 0)"
        for dimension in reversed(fixed):
            block = f"tl.sum({block}, {dimension})"
        if indices := [index for index in indices if index.axes]:
            kept = [n for n in range(len(held.shape)) if n not in fixed]
            sizes = [held.shape[n] for n in kept]
            if self._aligned(indices, held, kept):
                block = self._lay_out(block, indices)
            else:
                block = self._gather(block, flat_index(indices, row_major(tuple(sizes))), sizes)
        return bitcast(block, dtype) if dtype.itemsize >= 4 else cast(block, dtype)

    def _aligned(self, indices: Sequence[Expr], held: Layout, dimensions: Sequence[int]) -> bool:
        """Whether these dimensions of a block need at most another layout."""
        spans = [self._spans[index] for index in indices if index in self._spans]
        if len(set(spans)) < len(indices) or any(span.start for span in spans):
            return False
        own = [span.dimension for span in spans]
        if self._source.apart and self.layout.places(own) != held.places(dimensions):
            return False  # since Triton may change a layout through shared memory
        return [self.layout.shape[n] for n in own] == [held.shape[n] for n in dimensions]

    def _lay_out(self, block: str, axes: Sequence[Expr]) -> str:
        dimensions = [self._spans[axis].dimension for axis in axes]
        if dimensions != sorted(dimensions):
            order = [dimensions.index(dimension) for dimension in sorted(dimensions)]
            block = f"tl.permute({block}, {order})"
        block = self._source.moved(block, self.layout, dimensions)
        return spread(block, dimensions, len(self.layout.shape))

    def _gather(self, block: str, offset: Expr, sizes: list[int]) -> str:
        used = {self._spans[axis].dimension for axis in offset.axes}
        shape = [size if n in used else 1 for n, size in enumerate(self.layout.shape)]
        return self._source.gathered(
            block, math.prod(sizes), self.value(offset), shape, self.layout
        )


def _safe_to_divide(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """LLVM takes it that nothing divides by 0 or overflows, and would drop a guard against it."""
    if a.dtype.is_signed:
        a, b = select(b.eq(-1), -a, a), select(b.eq(-1), 1, b)
    return a, select(b.eq(0), 1, b)
