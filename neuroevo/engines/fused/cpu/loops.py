"""Writes a program's statements as loops with one axis spread over the vector lanes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import torch

from neuroevo.engines.fused.cpu.assembly import Assembly, Register, Variable, literal, literals
from neuroevo.engines.fused.cpu.memory import Access, Memory, access, live_mask, offset, width_for
from neuroevo.engines.fused.expr import Buffer, Expr, load, walk
from neuroevo.engines.fused.program import (
    WIDE,
    Block,
    If,
    Reduce,
    Store,
    Term,
    While,
    expressions,
    extent,
)

ACCUMULATORS = 8  # independent sums that keep the multipliers busy
LIGHT = 12  # a body of this few operations is worth unrolling
GATHER_COST = 16
ACROSS_LANES_COST = 8


@dataclass(frozen=True)
class Point:
    """A value for each loop axis. The axis `lane` takes `live` values from its own on, at once."""

    indices: dict[Expr, Register] = field(default_factory=dict)
    lane: Expr | None = None
    width: int = 1
    live: int = 1


@dataclass
class Accumulator:
    term: Term
    value: Variable
    position: Variable | None


class Loops:
    def __init__(self, assembly: Assembly, memory: Memory) -> None:
        self._assembly, self._memory = assembly, memory

    def block(self, block: Block) -> None:
        for statement in block:
            match statement:
                case Store():
                    self._store(statement)
                case Reduce():
                    self._reduce(statement)
                case While():
                    with self._assembly.repeat(lambda loop=statement: self._test(loop)):  # type: ignore[misc]
                        self.block(statement.body)
                case If():
                    with self._assembly.when(self._test(statement)) as otherwise:
                        self.block(statement.then)
                        otherwise()
                        self.block(statement.otherwise)

    def _test(self, statement: While | If) -> Register:
        return self._evaluator(Point())(statement.test)

    def _store(self, store: Store) -> None:
        lane = _best_lane(store, store.axes)
        for outer in self._nest([axis for axis in store.axes if axis is not lane], Point()):
            for group in self._vectors(lane, outer, 4) if lane else [[outer]]:
                for point in group:
                    value = self._evaluator(point)(store.value)
                    self._write(store.buffer, store.indices, value, point)

    def _reduce(self, reduce: Reduce) -> None:
        lane = _best_lane(reduce, reduce.axes + reduce.over)
        assert lane
        light = _work(reduce) <= LIGHT * len(reduce.terms)
        ways = max(1, (ACCUMULATORS if light else 2) // len(reduce.terms))
        for outer in self._nest([axis for axis in reduce.axes if axis is not lane], Point()):
            if lane in reduce.over:
                self._reduce_across_lanes(reduce, lane, outer, min(ways, 4))
            else:
                for group in self._vectors(lane, outer, ways):
                    self._reduce_in_lanes(reduce, group, min(ways // len(group), 4))

    def _reduce_in_lanes(self, reduce: Reduce, group: list[Point], ways: int) -> None:
        """Each lane has a result of its own, added up `ways` ways at a time."""
        *outer_axes, inner = reduce.over
        guard = reduce.guard if extent(reduce.axes + reduce.over) > WIDE else None
        if guard:
            reduce = replace(
                reduce, terms=[replace(t, value=t.value.args[1]) for t in reduce.terms]
            )
            ways = 1
        sums = [[self._accumulators(reduce, point.width) for _ in range(ways)] for point in group]
        for outer in self._nest(outer_axes, Point()):
            rounds = self._rounds(guard, inner) if guard else self._strides(inner.size, 1, ways)
            for starts in rounds:
                for way, (index, _) in enumerate(starts):
                    for point, own in zip(group, sums, strict=True):
                        indices = point.indices | outer.indices | {inner: index}
                        self._accumulate(reduce, own[way], replace(point, indices=indices))
        for point, own in zip(group, sums, strict=True):
            self._conclude(reduce, own, point, across_lanes=False)

    def _reduce_across_lanes(self, reduce: Reduce, lane: Expr, outer: Point, ways: int) -> None:
        """The lanes share one result, and are combined at the end."""
        width = width_for(lane.size)
        sums = [self._accumulators(reduce, width) for _ in range(min(ways, -(-lane.size // width)))]
        for inner in self._nest([axis for axis in reduce.over if axis is not lane], outer):
            for group in self._vectors(lane, inner, len(sums)):
                for point, own in zip(group, sums, strict=False):
                    self._accumulate(reduce, own, point)
        self._conclude(reduce, sums, outer, across_lanes=True)

    def _accumulators(self, reduce: Reduce, width: int) -> list[Accumulator]:
        def variable(first: Register) -> Variable:
            return Variable(self._assembly, self._assembly.widen(first, width))

        return [
            Accumulator(
                term, variable(_identity(term)), variable(literal(0)) if term.position else None
            )
            for term in reduce.terms
        ]

    def _accumulate(self, reduce: Reduce, accumulators: list[Accumulator], point: Point) -> None:
        assembly = self._assembly
        evaluate = self._evaluator(point)
        for accumulator in accumulators:
            term, best = accumulator.term, accumulator.value.get()
            if (term.op, term.value.op) == ("add", "mul") and best.dtype.is_floating_point:
                updates = {
                    accumulator.value: assembly.apply("fma", *map(evaluate, term.value.args), best)
                }
            else:
                updates = {accumulator.value: assembly.apply(term.op, best, evaluate(term.value))}
            if position := accumulator.position:
                better = self._beats(term.op, evaluate(term.value), best)
                updates[position] = assembly.select(
                    better, evaluate(reduce.over[0]), position.get()
                )
            for variable, new in updates.items():
                if point.lane in reduce.over and point.live < point.width:
                    new = assembly.select(live_mask(point.width, point.live), new, variable.get())
                variable.set(new)

    def _beats(self, op: str, new: Register, best: Register) -> Register:
        apply = self._assembly.apply
        no_better = apply("le", best, new) if op == "min" else apply("le", new, best)
        return self._assembly.select(no_better, literal(False, torch.bool), apply("eq", best, best))

    def _conclude(
        self, reduce: Reduce, sums: list[list[Accumulator]], point: Point, across_lanes: bool
    ) -> None:
        assembly = self._assembly
        for term, *ways in zip(reduce.terms, *sums, strict=True):
            values = [way.value.get() for way in ways]
            best = self._fold(term.op, values, across_lanes)
            self._write(term.buffer, reduce.axes, best, point)
            if term.position:
                positions = [
                    assembly.select(
                        self._beats(term.op, best, value), literal(2**31 - 1), way.position.get()
                    )
                    for way, value in zip(ways, values, strict=True)
                ]
                first = self._fold("min", positions, across_lanes)
                self._write(term.position, reduce.axes, first, point)

    def _fold(self, op: str, values: list[Register], across_lanes: bool) -> Register:
        assembly = self._assembly
        while len(values) > 1:
            values = [*values[2:], assembly.apply(op, *values[:2])]
        (value,) = values
        while across_lanes and (half := value.width // 2):
            low, high = (assembly.shuffle(value, range(n, n + half)) for n in (0, half))
            value = assembly.apply(op, low, high)
        return value

    def _nest(self, axes: list[Expr], point: Point) -> Iterator[Point]:
        if not axes:
            yield point
            return
        for index in self._assembly.counting(axes[0].size):
            yield from self._nest(axes[1:], Point(point.indices | {axes[0]: index}))

    def _vectors(self, lane: Expr, point: Point, together: int) -> Iterator[list[Point]]:
        width = width_for(lane.size)
        for starts in self._strides(lane.size, width, together):
            yield [
                Point(point.indices | {lane: start}, lane, width, live) for start, live in starts
            ]

    def _strides(
        self, size: int, width: int, together: int
    ) -> Iterator[list[tuple[Register, int]]]:
        """Covers `size` in pieces of `width`, several to a round: their starts and lengths."""
        step = width * together
        looped = size - size % step
        for first in self._assembly.counting(looped, step):
            shifts = (literal(shift) for shift in range(0, step, width))
            yield [(self._assembly.apply("add", first, shift), width) for shift in shifts]
        if looped < size:
            yield [(literal(n), min(width, size - n)) for n in range(looped, size, width)]

    def _rounds(self, guard: Expr, axis: Expr) -> Iterator[list[tuple[Register, int]]]:
        """Like `_strides` in single steps, but only where `guard` holds."""
        assembly = self._assembly
        for group in self._vectors(axis, Point(), 64 // width_for(axis.size)):
            bits = literal(0, torch.int64)
            for n, point in enumerate(group):
                own = assembly.bits(self._evaluator(point)(guard), point.live)
                shifted = assembly.apply("shl", own, literal(n * point.width, torch.int64))
                bits = assembly.apply("or", bits, shifted)
            for bit in assembly.set_bits(bits):
                yield [(assembly.apply("add", group[0].indices[axis], bit), 1)]

    def _evaluator(self, point: Point) -> Callable[[Expr], Register]:
        assembly = self._assembly
        known: dict[Expr, Register] = {}

        def evaluate(expr: Expr) -> Register:
            if expr not in known:
                known[expr] = compute(expr)
            return known[expr]

        def compute(expr: Expr) -> Register:
            match expr.op:
                case "const":
                    return literal(expr.payload, expr.dtype)
                case "axis" if expr is point.lane:
                    return assembly.apply("add", point.indices[expr], literals(range(point.width)))
                case "axis":
                    return point.indices[expr]
                case "load":
                    at, how = self._address(expr.payload, expr.args, point)
                    return self._memory.load(expr.payload, at, how, point.width, point.live)
                case "cast" | "bitcast":
                    return getattr(assembly, expr.op)(evaluate(expr.args[0]), expr.dtype)
                case "select":
                    return assembly.select(*map(evaluate, expr.args))
            return assembly.apply(expr.op, *map(evaluate, expr.args))

        return evaluate

    def _address(
        self, buffer: Buffer, indices: tuple[Expr, ...], point: Point
    ) -> tuple[Register, Access]:
        how = access(buffer, indices, point.lane)
        first_lane = point if how == "scattered" else Point(point.indices)
        return self._evaluator(first_lane)(offset(buffer, indices)), how

    def _write(
        self, buffer: Buffer, indices: tuple[Expr, ...], value: Register, point: Point
    ) -> None:
        at, how = self._address(buffer, indices, point)
        if how == "padded" and indices[-1].size < buffer.shape[-1]:
            how = "contiguous"  # what follows is the rest of the row, not padding
        self._memory.store(buffer, at, how, self._assembly.widen(value, point.width), point.live)


def _identity(term: Term) -> Register:
    return literal(term.identity.payload, term.value.dtype)


def _work(statement: Store | Reduce) -> int:
    return sum(bool(expr.args and expr.axes) for expr in walk(*expressions(statement)))


def _best_lane(statement: Store | Reduce, axes: tuple[Expr, ...]) -> Expr | None:
    """The axis whose vectors waste the fewest lanes and need the fewest gathers."""
    parts = [expr for expr in walk(*expressions(statement)) if expr.args]
    if isinstance(statement, Store):
        parts.append(load(statement.buffer, statement.indices))

    def cost(lane: Expr) -> float:
        def price(expr: Expr) -> int:
            gathered = expr.op == "load" and access(expr.payload, expr.args, lane) == "scattered"
            return GATHER_COST if gathered else lane in expr.axes

        vectors = extent(axes) / lane.size * math.ceil(lane.size / width_for(lane.size))
        total = vectors * (1 + sum(map(price, parts)))
        if isinstance(statement, Reduce) and lane not in statement.axes[-1:]:
            total += extent(statement.axes) * len(statement.terms) * ACROSS_LANES_COST
        return total

    return min(reversed(axes), key=cost, default=None)
