"""Writes the loops over a statement's axes, and evaluates expressions inside them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch

from neuroevo.compiler.cpu.assembly import Assembly, Register, Variable, literal, literals
from neuroevo.compiler.cpu.layout import LANES, Access, access, offset, width_for
from neuroevo.compiler.cpu.lookups import look_up
from neuroevo.compiler.cpu.memory import Memory, Place
from neuroevo.compiler.expr import Buffer, Expr, iteration, linear, walk

Piece = tuple[Register, int]  # of an axis: its start and its length


class BitTable(NamedTuple):
    """A test's answer for each entry of a table, in rows of int32s, and where to look."""

    rows: list[Register]
    place: Expr  # of an int32, among the rows
    shift: Expr  # from its highest bit


@dataclass(frozen=True)
class Point:
    """A value for each loop axis. The axis `lane` takes `live` values from its own on, at once."""

    slot: Register
    indices: dict[Expr, Register] = field(default_factory=dict)
    lane: Expr | None = None
    width: int = 1
    live: int = 1
    bit_tables: dict[Expr, BitTable] = field(default_factory=dict)

    def at(self, indices: dict[Expr, Register]) -> "Point":
        return replace(self, indices=self.indices | indices)


def nest(assembly: Assembly, axes: Sequence[Expr], point: Point) -> Iterator[Point]:
    if not axes:
        yield point
        return
    for index in assembly.counting(axes[0].size):
        yield from nest(assembly, axes[1:], point.at({axes[0]: index}))


def vectors(
    assembly: Assembly,
    lane: Expr,
    point: Point,
    together: int,
    within: Piece | None = None,
    narrowest: int = LANES,
) -> Iterator[list[Point]]:
    """A last vector that is partly empty shrinks, though not below `narrowest`."""
    width, (first, size) = width_for(lane.size), within or (literal(0), lane.size)
    for pieces in strides(assembly, size, width, together):
        starts = [(assembly.apply("add", first, start), live) for start, live in pieces]
        widths = (min(width, max(width_for(live), narrowest)) for _, live in pieces)
        yield [
            replace(point.at({lane: start}), lane=lane, width=own, live=live)
            for (start, live), own in zip(starts, widths, strict=True)
        ]


def strides(assembly: Assembly, size: int, width: int, together: int) -> Iterator[list[Piece]]:
    """Covers `size` in pieces of `width`, several to a round."""
    step = width * together
    looped = size - size % step
    for first in assembly.counting(looped, step):
        shifts = (literal(shift) for shift in range(0, step, width))
        yield [(assembly.apply("add", first, shift), width) for shift in shifts]
    if looped < size:
        yield [(literal(n), min(width, size - n)) for n in range(looped, size, width)]


class Values:
    """Expressions at one point. Each is computed once."""

    def __init__(
        self, memory: Memory, point: Point, known: dict[Expr, Register] | None = None
    ) -> None:
        self._assembly, self._memory, self.point = memory.assembly, memory, point
        self._known = known or {}

    def __call__(self, expr: Expr) -> Register:
        if expr not in self._known:
            self._known[expr] = self._compute(expr)
        return self._known[expr]

    def write(self, buffer: Buffer, indices: tuple[Expr, ...], value: Register) -> None:
        point = self.point
        if places := self._strided(buffer, indices):
            self._memory.store_each(buffer, places, self._assembly.widen(value, point.width))
            return
        at, how = self._address(buffer, indices)
        if how == "padded" and indices[-1].size < buffer.shape[-1]:
            how = "contiguous"  # what follows is the rest of the row, not padding
        value = self._assembly.widen(value, point.width)
        self._memory.store(buffer, point.slot, at, how, value, point.live)

    def _compute(self, expr: Expr) -> Register:
        if table := self.point.bit_tables.get(expr):
            return self._bit(table)
        match expr.op:
            case "const":
                return literal(expr.payload, expr.dtype)
            case "axis" | "load":
                return self._fetch(expr)
            case "cast" | "bitcast":
                return getattr(self._assembly, expr.op)(self(expr.args[0]), expr.dtype)
            case "select":
                return self._assembly.select(*map(self, expr.args))
            case "iterate":
                return self._iterate(expr)
        return self._assembly.apply(expr.op, *map(self, expr.args))

    def _bit(self, table: BitTable) -> Register:
        assembly, place, shift = self._assembly, self(table.place), self(table.shift)
        word = look_up(assembly, table.rows, place)
        # Moved to the sign, the bit is a mask already.
        return assembly.apply("lt", assembly.apply("shl", word, shift), literal(0))

    def _iterate(self, expr: Expr) -> Register:
        assembly, point = self._assembly, self.point
        operands = [assembly.freeze(self(arg)) for arg in expr.args]
        width = max(operand.width for operand in operands)
        live = point.live if width == point.width else width
        value = Variable(assembly, assembly.widen(operands[0], width))
        names, test, following = iteration(expr)
        inside = Values(self._memory, point)

        def anyone() -> Register:
            inside._known = dict(zip(names, [value.get(), *operands[1:]], strict=True))
            return assembly.rarely(assembly.cast(assembly.bits(inside(test), live), torch.bool))

        with assembly.repeat(anyone):
            moved = assembly.rare_value(lambda: inside(following))
            value.set(assembly.select(inside(test), moved, value.get()))
        return value.get()

    def _fetch(self, expr: Expr) -> Register:
        point = self.point
        if expr is point.lane:
            return self._assembly.apply("add", point.indices[expr], literals(range(point.width)))
        if expr.op == "axis":
            return point.indices[expr]
        if places := self._strided(expr.payload, expr.args):
            return self._memory.load_each(expr.payload, places, point.width)
        at, how = self._address(expr.payload, expr.args)
        return self._memory.load(expr.payload, point.slot, at, how, point.width, point.live)

    def _strided(self, buffer: Buffer, indices: tuple[Expr, ...]) -> list[Place]:
        """Each lane's element of an interleaved array, if they lie evenly apart."""
        memory, point = self._memory, self.point
        if not (point.lane and memory.is_interleaved(buffer)):
            return []
        at = memory.offset(buffer, indices)
        moving = {term: step for term, step in linear(at)[0].items() if point.lane in term.axes}
        if moving.keys() != {point.lane}:
            return []
        first = Values(memory, Point(point.slot, point.indices))(at)
        steps = (literal(lane * moving[point.lane]) for lane in range(point.live))
        return [(point.slot, self._assembly.apply("add", first, step)) for step in steps]

    def _address(self, buffer: Buffer, indices: tuple[Expr, ...]) -> tuple[Register, Access]:
        how = self._memory.access(buffer, indices, self.point.lane)
        at = self._memory.offset(buffer, indices)
        first_lane = Values(self._memory, Point(self.point.slot, self.point.indices))
        return (self if how == "scattered" else first_lane)(at), how


class Paired(Values):
    """Expressions at two narrow points, side by side in one vector."""

    def __init__(self, memory: Memory, first: Point, second: Point) -> None:
        super().__init__(memory, first)
        self._halves = Values(memory, first), Values(memory, second)

    def _fetch(self, expr: Expr) -> Register:
        point = self.point
        if not expr.axes:
            return self._halves[0](expr)
        scattered = expr.op == "load" and access(expr.payload, expr.args, point.lane) == "scattered"
        if scattered and self._memory.permutable(expr.payload):
            at = self(offset(expr.payload, expr.args))
            return self._memory.permute(expr.payload, point.slot, at)
        return self._assembly.join(
            *(self._assembly.widen(half(expr), point.width) for half in self._halves)
        )


def in_step(group: Sequence[Values], *roots: Expr) -> None:
    """Computes `roots` at several points, one operation at a time, so that their waits overlap."""
    for expr in walk(*roots, into_loads=False):
        for values in group:
            values(expr)
