"""Writes one reduction as loops, in the order that `order.py` gives."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from neuroevo.compiler.cpu.assembly import Register, Variable, literal
from neuroevo.compiler.cpu.bit_tables import bit_tables
from neuroevo.compiler.cpu.layout import LANES, PANEL, in_panels, width_for
from neuroevo.compiler.cpu.memory import Memory, live_mask
from neuroevo.compiler.cpu.order import Order, fold
from neuroevo.compiler.cpu.points import (
    Paired,
    Piece,
    Point,
    Values,
    in_step,
    nest,
    strides,
    vectors,
)
from neuroevo.compiler.expr import Expr
from neuroevo.compiler.program import Reduce, Term, expressions, reads


@dataclass
class Accumulator:
    term: Term
    value: Variable
    position: Variable | None


Way = list[Accumulator]  # one for each term


class Reduction:
    def __init__(self, memory: Memory, reduce: Reduce) -> None:
        self._assembly, self._memory = memory.assembly, memory
        order = self._order = Order(reduce)
        self._lane, self._guard = order.lane, order.guard
        if self._guard:
            (term,) = reduce.terms
            reduce = replace(reduce, terms=[replace(term, value=term.value.args[1])])
        self._reduce = reduce

    def panels(self) -> Iterator[Piece | None]:
        """Iterate over this to write a loop over the results, one panel of weights at a time."""
        if self._lane in self._reduce.axes and any(map(in_panels, reads(self._reduce))):
            yield from (panel for (panel,) in strides(self._assembly, self._lane.size, PANEL, 1))
        else:
            yield None

    def groups(self) -> list[int]:
        """The numbers of slots that gain by taking a product with shared weights in one loop."""
        if self._memory.processor.lanes == LANES:
            return [4, 2, 1]
        # Where the sums need several loops, each would look for the rounds that count again.
        return [1] if self._guard else [*(n for n in (6, 4, 2) if self._room(n)), 1]

    def write(self, slots: Sequence[Register], panel: Piece | None = None) -> None:
        """Several slots go through one loop, in which what they share is loaded once."""
        assembly, lane, memory = self._assembly, self._lane, self._memory
        others = [axis for axis in self._reduce.axes if axis is not lane]
        tables = bit_tables(memory, slots[0], self._reduce, lane) if len(slots) == 1 else {}
        together, in_turn = self._blocking(len(slots), panel[1] if panel else lane.size)
        for outer in nest(assembly, others, Point(slots[0], bit_tables=tables)):
            if lane in self._reduce.over:
                for slot in slots:
                    self._across_lanes(replace(outer, slot=slot), self._order.ways)
                continue
            for group in vectors(assembly, lane, outer, together, panel, memory.processor.lanes):
                if self._order.in_halves and group[0].width < memory.processor.lanes:
                    for slot in slots:
                        self._in_halves(replace(group[0], slot=slot))
                else:
                    points = [replace(point, slot=slot) for slot in slots for point in group]
                    self._in_lanes(points, slots, in_turn)

    def _blocking(self, slots: int, size: int) -> tuple[int, bool]:
        """How many vectors of results share a loop, and whether each way has a loop of its own."""
        order = self._order
        wanted = max(1, order.at_once * min(slots, 2) // (slots * order.ways))
        room, count = self._room(slots), math.ceil(size / width_for(self._lane.size))
        if room >= min(wanted, count) * order.ways:
            return wanted, False
        in_turn = order.light and order.ways > 1
        most = max(1, min(wanted * order.ways, room) if in_turn else room // order.ways)
        return math.ceil(count / math.ceil(count / most)), in_turn

    def _room(self, slots: int) -> int:
        """The sums of each slot that stay in registers, beside a signal and any shared weights."""
        processor = self._memory.processor
        each = math.ceil(width_for(self._lane.size) / processor.lanes)
        return (processor.registers - 1 - each * (slots > 1)) // (each * slots)

    def _in_lanes(self, group: list[Point], slots: Sequence[Register], in_turn: bool) -> None:
        """Each lane has a result of its own."""
        *outer_axes, inner = self._reduce.over
        ways = range(self._order.ways)
        sums = [[self._way(point.width) for _ in ways] for point in group]
        for now in [[way] for way in ways] if in_turn else [ways]:
            for outer in nest(self._assembly, outer_axes, group[0]):
                for indices in self._rounds(inner, len(ways), slots):
                    place = {axis: outer.indices[axis] for axis in outer_axes}
                    self._accumulate(
                        [
                            (own[way], Values(self._memory, point.at(place | {inner: index})))
                            for way, index in enumerate(indices)
                            if way in now
                            for point, own in zip(group, sums, strict=True)
                        ]
                    )
        for point, own in zip(group, sums, strict=True):
            self._write_results(own, point, across_lanes=False)

    def _in_halves(self, point: Point) -> None:
        """The results fill half a vector, so each half takes every other round."""
        assembly, width = self._assembly, point.width
        *outer_axes, inner = self._reduce.over
        both = self._way(2 * width)
        for outer in nest(assembly, outer_axes, point):
            for indices in self._rounds(inner, 2, []):
                first, second = (outer.at({inner: indices[n]}) for n in (0, -1))
                self._update(both, Paired(self._memory, first, second), len(indices) * width)

        def half(whole: Variable, start: int) -> Variable:
            return Variable(assembly, assembly.shuffle(whole.get(), range(start, start + width)))

        halves = [
            [
                Accumulator(a.term, half(a.value, n), a.position and half(a.position, n))
                for a in both
            ]
            for n in (0, width)
        ]
        self._write_results(halves, point, across_lanes=False)

    def _across_lanes(self, outer: Point, ways: int) -> None:
        """The lanes share one result, and are combined at the end."""
        assembly, lane = self._assembly, self._lane
        sums = [self._way(width_for(lane.size)) for _ in range(ways)]
        for inner in nest(
            assembly, [axis for axis in self._reduce.over if axis is not lane], outer
        ):
            for group in vectors(assembly, lane, inner, ways):
                own = (Values(self._memory, point) for point in group)
                self._accumulate(list(zip(sums, own, strict=False)))
        self._write_results(sums, outer, across_lanes=True)

    def _rounds(self, axis: Expr, ways: int, slots: Sequence[Register]) -> Iterator[list[Register]]:
        """The indices along `axis`, `ways` at a time. A guard skips those that no slot needs."""
        assembly = self._assembly
        if not self._guard:
            for starts in strides(assembly, axis.size, 1, ways):
                yield [index for index, _ in starts]
            return
        for group in vectors(assembly, axis, Point(slots[0]), 64 // width_for(axis.size)):
            bits = literal(0, torch.int64)
            for n, point in enumerate(group):
                flags = [Values(self._memory, replace(point, slot=s))(self._guard) for s in slots]
                own = assembly.bits(self._fold("or", flags, across_lanes=False), point.live)
                shifted = assembly.apply("shl", own, literal(n * point.width, torch.int64))
                bits = assembly.apply("or", bits, shifted)
            for bit in assembly.set_bits(bits):
                yield [assembly.apply("add", group[0].indices[axis], bit)]

    def _way(self, width: int) -> Way:
        def variable(first: Register) -> Variable:
            return Variable(self._assembly, self._assembly.widen(first, width))

        return [
            Accumulator(
                term,
                variable(literal(term.identity.payload, term.value.dtype)),
                variable(literal(0)) if term.position else None,
            )
            for term in self._reduce.terms
        ]

    def _accumulate(self, pairs: list[tuple[Way, Values]]) -> None:
        if not self._order.light:
            in_step([values for _, values in pairs], *expressions(self._reduce))
        for way, values in pairs:
            point = values.point
            self._update(way, values, point.live if point.lane in self._reduce.over else LANES)

    def _update(self, way: Way, values: Values, live: int) -> None:
        """Takes in one round, in the first `live` lanes."""
        assembly = self._assembly
        for accumulator in way:
            term, best = accumulator.term, accumulator.value.get()
            if (term.op, term.value.op) == ("add", "mul") and best.dtype.is_floating_point:
                updates = {
                    accumulator.value: assembly.apply("fma", *map(values, term.value.args), best)
                }
            else:
                updates = {accumulator.value: assembly.apply(term.op, best, values(term.value))}
            if position := accumulator.position:
                better = self._beats(term.op, values(term.value), best)
                updates[position] = assembly.select(
                    better, values(self._reduce.over[0]), position.get()
                )
            for variable, new in updates.items():
                if live < best.width:
                    new = assembly.select(live_mask(best.width, live), new, variable.get())
                variable.set(new)

    def _beats(self, op: str, new: Register, best: Register) -> Register:
        apply = self._assembly.apply
        no_better = apply("le", best, new) if op == "min" else apply("le", new, best)
        return self._assembly.select(no_better, literal(False, torch.bool), apply("eq", best, best))

    def _write_results(self, sums: list[Way], point: Point, across_lanes: bool) -> None:
        assembly, result = self._assembly, Values(self._memory, point)
        for term, *ways in zip(self._reduce.terms, *sums, strict=True):
            values = [way.value.get() for way in ways]
            best = self._fold(term.op, values, across_lanes)
            result.write(term.buffer, self._reduce.axes, best)
            if term.position:
                positions = [
                    assembly.select(
                        self._beats(term.op, best, value), literal(2**31 - 1), way.position.get()
                    )
                    for way, value in zip(ways, values, strict=True)
                ]
                first = self._fold("min", positions, across_lanes)
                result.write(term.position, self._reduce.axes, first)

    def _fold(self, op: str, values: list[Register], across_lanes: bool) -> Register:
        assembly = self._assembly
        value = fold(partial(assembly.apply, op), values)
        while across_lanes and (half := value.width // 2):
            low, high = (assembly.shuffle(value, range(n, n + half)) for n in (0, half))
            value = assembly.apply(op, low, high)
        return value
