"""Chooses which of a statement's axes is spread over the vector lanes."""

import math
from collections.abc import Sequence

from neuroevo.compiler.cpu.layout import access, width_for
from neuroevo.compiler.expr import Expr, load, walk
from neuroevo.compiler.program import Reduce, Store, expressions, extent

GATHER_COST = 16
ACROSS_LANES_COST = 8
TRANSPOSING_COST = 5


def reduce_lane(reduce: Reduce) -> Expr:
    axes = reduce.axes + reduce.over
    results = extent(reduce.axes) * len(reduce.terms)

    def cost(lane: Expr) -> float:
        folding = 0 if lane in reduce.axes[-1:] else results * ACROSS_LANES_COST
        return _cost(expressions(reduce), axes, lane) + folding

    return min(reversed(axes), key=cost)


def store_lanes(store: Store) -> tuple[Expr, Expr]:
    """The lane along which values are computed, and that along which they are written."""
    target = load(store.buffer, store.indices)

    def cost(lanes: tuple[Expr, Expr]) -> float:
        computed, written = lanes
        transposing = (
            0 if computed is written else vector_count(store.axes, written) * TRANSPOSING_COST
        )
        return (
            _cost([store.value], store.axes, computed)
            + _cost([target], store.axes, written)
            + transposing
        )

    return min(((a, b) for b in reversed(store.axes) for a in reversed(store.axes)), key=cost)


def vector_count(axes: tuple[Expr, ...], lane: Expr) -> float:
    return extent(axes) / lane.size * math.ceil(lane.size / width_for(lane.size))


def _cost(roots: Sequence[Expr], axes: tuple[Expr, ...], lane: Expr) -> float:
    """Wasted lanes and gathers both count."""

    def price(expr: Expr) -> int:
        gathered = expr.op == "load" and access(expr.payload, expr.args, lane) == "scattered"
        return GATHER_COST if gathered else lane in expr.axes

    return vector_count(axes, lane) * (1 + sum(price(expr) for expr in walk(*roots) if expr.args))
