"""Writes a program's statements as loops with one axis spread over the vector lanes."""

from functools import partial

import torch

from neuroevo.compiler.cpu.assembly import Assembly, Register, Variable, literal
from neuroevo.compiler.cpu.bit_tables import bit_tables
from neuroevo.compiler.cpu.lanes import store_lanes
from neuroevo.compiler.cpu.layout import LANES
from neuroevo.compiler.cpu.memory import Memory
from neuroevo.compiler.cpu.points import Point, Values, in_step, nest, vectors
from neuroevo.compiler.cpu.reduction import Reduction
from neuroevo.compiler.expr import Expr
from neuroevo.compiler.program import (
    Block,
    If,
    Reduce,
    Store,
    While,
    expressions,
    extent,
    loop_axes,
)

TOGETHER = 4  # vectors to a round of a loop, unless each takes several registers
POLL_WORK = 2**29  # operations on elements, which take some hundredths of a second


class Polling:
    """Counts a thread's work in all its loops, and now and then asks whether it should stop."""

    def __init__(self, assembly: Assembly) -> None:
        self._assembly, self._left = assembly, Variable(assembly, literal(POLL_WORK))

    def count(self, body: Block, times: int = 1) -> None:
        assembly, work = self._assembly, min(POLL_WORK, times * (16 + _work(body)))
        self._left.set(assembly.apply("sub", self._left.get(), literal(work)))
        with assembly.when(assembly.rarely(assembly.apply("lt", self._left.get(), literal(0)))):
            self._left.set(literal(POLL_WORK))
            with assembly.when(
                assembly.emit("call i1 @stopped(ptr %table, ptr %poll)", torch.bool)
            ):
                assembly.leave()


def _work(block: Block) -> int:
    """An inner loop counts its own."""
    total = 0
    for statement in block:
        if isinstance(statement, If):
            total += max(_work(statement.then), _work(statement.otherwise))
        elif not isinstance(statement, While):
            axes = loop_axes(statement)
            total += (16 + extent(axes)) * max(expr.depth for expr in expressions(statement))
    return total


class Loops:
    """The statements work on the buffers of one slot."""

    def __init__(self, memory: Memory, slot: Register, polling: Polling) -> None:
        self._assembly, self._memory, self._origin = memory.assembly, memory, Point(slot)
        self._polling = polling

    def block(self, block: Block) -> None:
        for statement in self._assembly.sequence(block):
            match statement:
                case Store():
                    self._store(statement)
                case Reduce():
                    Reduction(self._memory, statement).write([self._origin.slot])
                case While():
                    with self._assembly.repeat(partial(self._scalar, statement.test)):
                        self._polling.count(statement.body)
                        self.block(statement.body)
                case If():
                    with self._assembly.when(self._scalar(statement.test)) as otherwise:
                        self.block(statement.then)
                        otherwise()
                        self.block(statement.otherwise)

    def _scalar(self, expr: Expr) -> Register:
        return Values(self._memory, self._origin)(expr)

    def _store(self, store: Store) -> None:
        if not store.axes:
            self._store_at(store, [self._origin])
            return
        assembly, (computed, written) = self._assembly, store_lanes(store)
        others = [axis for axis in store.axes if axis is not computed and axis is not written]
        processor, slot = self._memory.processor, self._origin.slot
        together = TOGETHER if processor.lanes == LANES else 1
        origin = Point(slot, bit_tables=bit_tables(self._memory, slot, store, computed))
        for outer in nest(assembly, others, origin):
            if computed is written:
                for group in vectors(assembly, written, outer, together, None, processor.lanes):
                    self._store_at(store, group)
                continue
            for (across,) in vectors(assembly, written, outer, 1):
                for (along,) in vectors(assembly, computed, across, 1):
                    self._store_transposed(store, across, along)

    def _store_at(self, store: Store, points: list[Point]) -> None:
        group = [Values(self._memory, point) for point in points]
        in_step(group, store.value)
        for values in group:
            values.write(store.buffer, store.indices, values(store.value))

    def _store_transposed(self, store: Store, across: Point, along: Point) -> None:
        """Computes a tile in vectors `along` one axis, and writes it in vectors `across` it."""
        assembly = self._assembly

        def moved(point: Point, other: Point, by: int) -> Values:
            assert other.lane
            index = assembly.apply("add", other.indices[other.lane], literal(by))
            return Values(self._memory, point.at({other.lane: index}))

        rows = [moved(along, across, n)(store.value) for n in range(across.live)]
        rows = [assembly.widen(row, along.width) for row in rows]
        columns = _transposed(assembly, rows + rows[-1:] * (across.width - across.live))
        for n, column in enumerate(columns[: along.live]):
            moved(across, along, n).write(store.buffer, store.indices, column)


def _transposed(assembly: Assembly, rows: list[Register]) -> list[Register]:
    """Riffles the rows together until each column's elements lie side by side."""
    count, width = len(rows), max(len(rows), rows[0].width)
    rows = [assembly.shuffle(row, [n % row.width for n in range(width)]) for row in rows]
    riffled = [n // 2 + n % 2 * width for n in range(2 * width)]
    for _ in range(count.bit_length() - 1):
        rows = [
            assembly.shuffle(first, lanes, second)
            for first, second in zip(rows, rows[count // 2 :], strict=False)
            for lanes in (riffled[:width], riffled[width:])
        ]
    starts = range(0, width, count)
    return [assembly.shuffle(row, range(n, n + count)) for row in rows for n in starts]
