"""Writes a program's statements as operations on Triton blocks."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch

from neuroevo.engines.fused.expr import INDEX, Buffer, Expr, linear, load
from neuroevo.engines.fused.gpu.source import Source, cast, full, operation
from neuroevo.engines.fused.gpu.tiles import MAX_TILE, Places, Span, Tile, padded
from neuroevo.engines.fused.program import Block, If, Reduce, Store, Term, While

_NOWHERE = 2**31 - 1


class Statements:
    def __init__(self, source: Source, places: Places) -> None:
        self._source, self._places = source, places
        self.largest_tile = 1

    def block(self, block: Block) -> None:
        source = self._source
        for statement in block:
            match statement:
                case Store() if self._places.in_registers(statement.buffer):
                    self._store_in_registers(statement)
                case Store():
                    self._store_in_memory(statement)
                case Reduce():
                    self._reduce(statement)
                case While():
                    going = source.let(self._test(statement))
                    with source.under(f"while {going}:"):
                        self.block(statement.body)
                        source.write(f"{going} = {self._test(statement)}")
                case If():
                    with source.under(f"if {self._test(statement)}:"):
                        self.block(statement.then)
                    with source.under("else:"):
                        self.block(statement.otherwise)

    def _tile(self, shape: Sequence[int], spans: dict[Expr, Span]) -> Tile:
        self.largest_tile = max(self.largest_tile, math.prod(shape))
        return Tile(self._source, self._places, shape, spans)

    def _test(self, statement: While | If) -> str:
        return self._tile([], {}).value(statement.test)

    def _store_in_registers(self, store: Store) -> None:
        """Registers have no addresses, so a write to a part is a choice over the whole."""
        name = self._places.names[store.buffer]
        spans = {
            next(iter(index.axes)): Span(dimension, str(-linear(index)[1]))
            for dimension, index in enumerate(store.indices)
            if index.axes
        }
        tile = self._tile(padded(store.buffer.shape), spans)
        tile.known[load(store.buffer, store.indices)] = name
        value = tile.value(store.value)
        if not store.whole:
            tests = tile.inside(spans) + [
                f"({tile.positions(dimension)} == {tile.value(index)})"
                for dimension, index in enumerate(store.indices)
                if not index.axes
            ]
            value = f"tl.where({' & '.join(tests)}, {value}, {name})" if tests else value
        self._source.write(f"{name} = {_filled(value, tile.shape)}")

    def _store_in_memory(self, store: Store) -> None:
        shape = _tile_shape(store.axes)
        with self._tiling(store.axes, shape, 0) as spans:
            tile = self._tile(shape, spans)
            self._write_memory(tile, store.buffer, store.indices, tile.value(store.value))

    def _write_memory(
        self, tile: Tile, buffer: Buffer, indices: Sequence[Expr], value: str
    ) -> None:
        value = cast(value, torch.uint8) if buffer.dtype == torch.bool else value
        # Other threads of the program may still be reading, and will read next.
        barrier = ["tl.debug_barrier()"] * (buffer.space == "local")
        store = f"tl.store({tile.pointers(buffer, indices).format(f', {value}')})"
        for line in (*barrier, store, *barrier):
            self._source.write(line)

    def _reduce(self, reduce: Reduce) -> None:
        source, kept = self._source, len(reduce.axes)
        shape = _tile_shape(reduce.axes + reduce.over)
        with self._tiling(reduce.axes, shape, 0) as outer:
            bests = [source.let(_identity(term, shape)) for term in reduce.terms]
            places = [
                source.let(full(shape, 0, INDEX)) if t.position else None for t in reduce.terms
            ]
            with self._tiling(reduce.over, shape, kept) as inner:
                tile = self._tile(shape, outer | inner)
                for term, best, place in zip(reduce.terms, bests, places, strict=True):
                    self._accumulate(reduce, tile, term, best, place)
            result = self._tile(shape[:kept], outer)
            for term, best, place in zip(reduce.terms, bests, places, strict=True):
                total = self._collapse(term.op, term.value.dtype, best, range(kept, len(shape)))
                self._write_result(result, term.buffer, reduce.axes, total)
                if term.position:
                    spread = f"tl.expand_dims({total}, {kept})" if kept else total
                    reached = f"({best} == {spread}) | ({best} != {best})"
                    first = source.let(f"tl.min(tl.where({reached}, {place}, {_NOWHERE}), {kept})")
                    self._write_result(result, term.position, reduce.axes, first)

    def _accumulate(
        self, reduce: Reduce, tile: Tile, term: Term, best: str, place: str | None
    ) -> None:
        source, value = self._source, tile.value(term.value)
        if inside := tile.inside(reduce.over):
            value = source.let(f"tl.where({' & '.join(inside)}, {value}, {_identity(term, [])})")
        if place:
            stays = f"({value} {'>=' if term.op == 'min' else '<='} {best}) | ({best} != {best})"
            source.write(f"{place} = tl.where({stays}, {place}, {tile.value(reduce.over[0])})")
        source.write(f"{best} = {operation(term.op, term.value.dtype, best, value)}")

    def _collapse(self, op: str, dtype: torch.dtype, block: str, dimensions: range) -> str:
        function = {"add": "sum", "and": "min", "or": "max"}.get(op, op)
        for dimension in reversed(dimensions):
            wide = block if dtype.itemsize >= 4 else cast(block, INDEX)
            if op == "mul":
                total = f"tl.reduce({wide}, {dimension}, multiply)"
            else:
                total = f"tl.{function}({wide}, {dimension})"
            if dtype.is_floating_point and op in ("min", "max"):  # these skip NaN
                spoilt = f"tl.max(({block} != {block}).to(tl.int32), {dimension}) > 0"
                total = f"tl.where({spoilt}, {full([], math.nan, dtype)}, {total})"
            block = self._source.let(total if dtype.itemsize >= 4 else cast(total, dtype))
        return block

    def _write_result(self, tile: Tile, buffer: Buffer, axes: Sequence[Expr], value: str) -> None:
        if self._places.in_registers(buffer):
            self._source.write(f"{self._places.names[buffer]} = {value}")
        else:
            self._write_memory(tile, buffer, axes, value)

    @contextmanager
    def _tiling(
        self, axes: Sequence[Expr], shape: Sequence[int], first: int
    ) -> Iterator[dict[Expr, Span]]:
        """Loops along those `axes` that are longer than their dimension of the tile."""
        with ExitStack() as loops:
            spans = {}
            for dimension, axis in enumerate(axes, first):
                start = "0"
                if shape[dimension] < axis.size:
                    start = self._source.new_name()
                    heading = f"for {start} in range(0, {axis.size}, {shape[dimension]}):"
                    loops.enter_context(self._source.under(heading))
                spans[axis] = Span(dimension, start)
            yield spans


def _tile_shape(axes: Sequence[Expr]) -> list[int]:
    """Earlier axes stay whole first, so a result that fits in registers is never cut up."""
    shape: list[int] = []
    for size in padded(axis.size for axis in axes):
        shape.append(min(size, MAX_TILE // math.prod(shape)))
    return shape


def _identity(term: Term, shape: Sequence[int]) -> str:
    return full(shape, term.identity.payload, term.value.dtype)


def _filled(value: str, shape: list[int]) -> str:
    return f"tl.broadcast_to({value}, {shape})" if shape else value
