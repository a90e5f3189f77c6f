"""The order in which a reduction is added up.

It depends on the statement alone: not on the processor, nor on which slots are worked on together,
nor on whether the lanes hold one slot's elements or one element of each slot.
"""

import itertools
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from neuroevo.compiler.cpu.lanes import reduce_lane
from neuroevo.compiler.cpu.layout import LANES, width_for
from neuroevo.compiler.expr import Expr, const, select, substitute, walk
from neuroevo.compiler.program import WIDE, Reduce, Store, Term, expressions, extent

T = TypeVar("T")

ACCUMULATORS = 8  # independent sums that keep the multipliers busy
MAX_WAYS = 4  # in which one result is added up
LIGHT = 12  # a body of this few operations is worth unrolling


class Order:
    """A result is added up in `ways` sums, which take turns. The axis `lane` fills the lanes."""

    def __init__(self, reduce: Reduce) -> None:
        lane = self.lane = reduce_lane(reduce)
        work = sum(bool(expr.args and expr.axes) for expr in walk(*expressions(reduce)))
        self.light = work <= LIGHT * len(reduce.terms)
        self.at_once = max(1, (ACCUMULATORS if self.light else 2) // len(reduce.terms))
        wide = extent(reduce.axes + reduce.over) > WIDE and lane in reduce.axes
        self.guard = reduce.guard if wide else None
        width = width_for(lane.size)
        vectors = -(-lane.size // width)
        # Results that fill half a vector leave the other half for a second sum.
        self.in_halves = lane in reduce.axes and width < LANES and not (self.light or self.guard)
        if lane in reduce.over:
            self.ways = min(self.at_once, MAX_WAYS, vectors)
        elif self.in_halves:
            self.ways = 2
        else:
            self.ways = 1 if self.guard else max(1, min(self.at_once // vectors, MAX_WAYS))


def fold(combine: Callable[[T, T], T], ways: list[T]) -> T:
    while len(ways) > 1:
        ways = [*ways[2:], combine(*ways[:2])]
    return ways[0]


def written_out(reduce: Reduce) -> list[Store]:
    """The same results to the bit, from stores that name every round."""
    order, stores = Order(reduce), []
    for term in reduce.terms:
        rounds = list(_rounds(reduce, order, term))
        stores.append(Store(term.buffer, reduce.axes, _total(term, order, reduce, rounds)))
        if term.position:
            stores.append(Store(term.position, reduce.axes, _position(term, rounds)))
    return stores


def _rounds(reduce: Reduce, order: Order, term: Term) -> list[tuple[int, Expr]]:
    """Each round's index along the axis on which the sums take turns, and its value."""
    inner = order.lane if order.lane in reduce.over else reduce.over[-1]
    axes = [*(axis for axis in reduce.over if axis is not inner), inner]
    return [
        (place[-1], substitute(term.value, dict(zip(axes, map(const, place), strict=True))))
        for place in itertools.product(*(range(axis.size) for axis in axes))
    ]


def _total(term: Term, order: Order, reduce: Reduce, rounds: list[tuple[int, Expr]]) -> Expr:
    width = width_for(order.lane.size) if order.lane in reduce.over else 1
    fused = (term.op, term.value.op) == ("add", "mul") and term.value.dtype.is_floating_point
    sums: dict[tuple[int, int], Expr] = {}
    for index, value in rounds:
        key = index // width % order.ways, index % width
        old = sums.get(key, term.identity)
        sums[key] = value.args[0].fma(value.args[1], old) if fused else old.apply(term.op, value)
    combine = partial(_combined, term.op)
    lanes = [fold(combine, [sums.get((w, n)) for w in range(order.ways)]) for n in range(width)]
    while half := len(lanes) // 2:
        lanes = list(map(combine, lanes[:half], lanes[half:]))
    assert lanes[0]
    return lanes[0]


def _combined(op: str, a: Expr | None, b: Expr | None) -> Expr | None:
    return a.apply(op, b) if a and b else a or b


def _position(term: Term, rounds: list[tuple[int, Expr]]) -> Expr:
    (_, best), position = rounds[0], const(0)
    for index, value in rounds[1:]:
        better = ~(best <= value if term.op == "min" else value <= best) & best.eq(best)
        best, position = select(better, value, best), select(better, index, position)
    return position
