"""Writes a program's statements as operations on Triton blocks."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch

from neuroevo.compiler.expr import Buffer, Expr, linear, load
from neuroevo.compiler.gpu.layout import Layout
from neuroevo.compiler.gpu.placement import Placement
from neuroevo.compiler.gpu.reductions import Totals
from neuroevo.compiler.gpu.rounds import Spread
from neuroevo.compiler.gpu.source import Source, cast
from neuroevo.compiler.gpu.tiles import Span, Tile
from neuroevo.compiler.program import Block, If, Reduce, Store, While, read_in, row_major


class Statements:
    def __init__(self, source: Source, placement: Placement) -> None:
        self._source, self._placement = source, placement
        self._is_fenced = False

    def block(self, block: Block) -> None:
        source = self._source
        for statement in block:
            match statement:
                case Store() if self._placement.in_registers(statement.buffer):
                    self._store_in_registers(statement)
                case Store():
                    self._store_in_memory(statement)
                case Reduce():
                    self._reduce(statement)
                case Spread():
                    self._spread(statement)
                case While():
                    with self._fenced(self._only_scatters(statement)):
                        self._loop(statement)
                case If():
                    with source.under(f"if {self._test(statement)}:"):
                        self.block(statement.then)
                    with source.under("else:"):
                        self.block(statement.otherwise)

    def _loop(self, loop: While, *ending: str) -> None:
        source = self._source
        going = source.let(self._test(loop))
        with source.under(f"while {going}:"):
            with source.outlined():
                self.block(loop.body)
            for line in ending:
                source.write(line)
            source.write(f"{going} = {self._test(loop)}")

    def _spread(self, loop: Spread) -> None:
        """The warps take the rounds in turn."""
        source, number = self._source, self._placement.names[loop.round]
        source.write(f"{number} = warps_part()")
        source.apart = True
        self._loop(loop, f"{number} = {number} + other_warps()")
        source.apart = False
        source.write("warps_meet()")

    def _only_scatters(self, loop: While) -> bool:
        """Whether it writes single elements to memory and reads none back. One thread does that."""
        stores = [s for s in loop.body if isinstance(s, Store) and not s.axes]
        in_memory = {s.buffer for s in stores if not self._placement.in_registers(s.buffer)}
        return stores == loop.body and bool(in_memory) and in_memory.isdisjoint(read_in([loop]))

    @contextmanager
    def _fenced(self, needed: bool) -> Iterator[None]:
        """Around writes to memory. Other threads may still be reading, and will read next."""
        if self._is_fenced or not needed:
            yield
            return
        self._source.barrier()
        self._is_fenced = True
        yield
        self._is_fenced = False
        self._source.barrier()

    def _tile(self, layout: Layout, spans: dict[Expr, Span]) -> Tile:
        return Tile(self._source, self._placement, layout, spans)

    def _test(self, statement: While | If) -> str:
        return self._tile(Layout([], [], [], []), {}).value(statement.test)

    def _store_in_registers(self, store: Store) -> None:
        """Registers have no addresses, so a write to a part is a choice over the whole."""
        source, name = self._source, self._placement.names[store.buffer]
        spans = {
            next(iter(index.axes)): Span(dimension, -linear(index)[1])
            for dimension, index in enumerate(store.indices)
            if index.axes
        }
        tile = self._tile(self._placement.register_layout(store.buffer), spans)
        tile.known[load(store.buffer, store.indices)] = name
        value = tile.value(store.value)
        if not store.whole:
            tests = tile.inside(spans) + [
                f"({source.positions(tile.layout, dimension)} == {tile.value(index)})"
                for dimension, index in enumerate(store.indices)
                if not index.axes
            ]
            value = f"tl.where({' & '.join(tests)}, {value}, {name})" if tests else value
        if store.whole and store.value.axes == set(spans):
            source.write(f"{name} = {value}")
        else:
            source.write(f"{name} = {source.filled(value, tile.layout)}")

    def _store_in_memory(self, store: Store) -> None:
        layout = self._placement.tile(store)
        with self._tiling(store.axes, layout, 0) as spans:
            tile = self._tile(layout, spans)
            self._write_memory(tile, store.buffer, store.indices, tile.value(store.value))

    def _write_memory(
        self, tile: Tile, buffer: Buffer, indices: Sequence[Expr], value: str
    ) -> None:
        value = cast(value, torch.uint8) if buffer.dtype == torch.bool else value
        pointers, tests = tile.pointers(buffer, indices), tile.inside(load(buffer, indices).axes)
        with self._fenced(buffer.space == "local"):
            self._source.store(pointers, value, tests, tile.layout)

    def _reduce(self, reduce: Reduce) -> None:
        layout, kept = self._placement.tile(reduce), len(reduce.axes)
        with self._tiling(reduce.axes, layout, 0) as outer:
            totals = [Totals(self._source, reduce, term, layout) for term in reduce.terms]
            with self._tiling(reduce.over, layout, kept) as inner:
                tile = self._tile(layout, outer | inner)
                guard = reduce.guard
                if guard and not self._placement.only_saves_reads(guard, totals[0].value):
                    tile.wanted = tile.value(guard)
                for total in totals:
                    total.add(tile)
            for term, total in zip(reduce.terms, totals, strict=True):
                result = total.result()
                self._write_result(layout, outer, term.buffer, result)
                if term.position:
                    self._write_result(layout, outer, term.position, total.position(result))

    def _write_result(
        self, layout: Layout, spans: dict[Expr, Span], buffer: Buffer, value: str
    ) -> None:
        source, placement = self._source, self._placement
        shape = layout.shape[: len(spans)]
        kept = range(len(shape))
        own = Layout.deal(shape, 1 if source.apart else placement.warps, list(reversed(kept)))
        own = placement.register_layout(buffer) if placement.in_registers(buffer) else own
        if source.apart and own.places(kept) != layout.places(kept):
            strides = enumerate(row_major(tuple(shape)))
            offsets = " + ".join(f"{source.positions(own, n)} * {stride}" for n, stride in strides)
            value = source.gathered(value, math.prod(shape), offsets, shape, own)
        elif spans:
            value = source.moved(value, own)
        if placement.in_registers(buffer):
            source.write(f"{placement.names[buffer]} = {value}")
        else:
            self._write_memory(self._tile(own, spans), buffer, list(spans), value)

    @contextmanager
    def _tiling(
        self, axes: Sequence[Expr], layout: Layout, first: int
    ) -> Iterator[dict[Expr, Span]]:
        """Loops along those `axes` that are longer than their dimension of the tile."""
        with ExitStack() as loops:
            spans = {}
            for dimension, axis in enumerate(axes, first):
                spans[axis] = Span(dimension)
                if (length := layout.shape[dimension]) < axis.size:
                    start = self._source.new_name()
                    heading = f"for {start} in range(0, {axis.size}, {length}):"
                    loops.enter_context(self._source.under(heading))
                    spans[axis] = Span(dimension, start)
            yield spans
