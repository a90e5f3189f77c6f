"""Sums, extremes and matrix products."""

import itertools
import math
from collections.abc import Sequence
from functools import partial, reduce

import torch

from neuroevo.compiler.builder import Builder
from neuroevo.compiler.expr import INDEX, Expr, axis, const, ordered, select
from neuroevo.compiler.ops.table import LOWERINGS, Call, lowers
from neuroevo.compiler.program import WIDE, extent
from neuroevo.compiler.value import SHORT, Indices, Value

Dims = int | Sequence[int] | None


def _covering(size: int, number: int) -> list[Expr]:
    """The indices that cover a reduced axis. Its number is negative, unlike any tensor's."""
    return [axis(-1 - number, size)] if size > SHORT else [const(n) for n in range(size)]


def _combine(builder: Builder, op: str, elements: list[Expr], over: Indices) -> Expr:
    if not elements:  # torch has already refused the extremes of nothing
        return const(int(op in ("mul", "and")))
    value = reduce(lambda a, b: a.apply(op, b), elements)
    if value.dtype == torch.bool:
        op = "and" if op in ("min", "mul", "and") else "or"
    return builder.reduce(op, value, over, locate=False)[0] if over else value


def _reduced(x: Value, dim: Dims) -> list[int]:
    dims = [dim] if isinstance(dim, int) else dim or range(len(x.shape))
    return sorted(dim % len(x.shape) for dim in dims) if x.shape else []


def _elements(x: Value, dims: list[int], indices: Indices) -> tuple[list[Expr], Indices]:
    """What is reduced into the result at `indices`, and over which long axes."""
    keepdim = len(indices) == len(x.shape)
    kept = iter(index for n, index in enumerate(indices) if not (keepdim and n in dims))
    options = [_covering(size, n) if n in dims else [next(kept)] for n, size in enumerate(x.shape)]
    over = tuple(options[dim][0] for dim in dims if x.shape[dim] > SHORT)
    return [x.at(place) for place in itertools.product(*options)], over


def _reduction(
    op: str, call: Call, x: Value, dim: Dims = None, keepdim: bool = False, dtype: object = None
) -> Value:
    counting = op == "add" and x.dtype == torch.bool and call.dtype == torch.int64
    working = INDEX if counting else torch.bool if op in ("and", "or") else call.dtype
    x = x.map(partial(call.builder.operand, repeated=False))

    def element(indices: Indices) -> Expr:
        elements, over = _elements(x, _reduced(x, dim), indices)
        return _combine(call.builder, op, [part.to(working) for part in elements], over)

    return call.compute(element)


_OPS = {"sum": "add", "prod": "mul", "amin": "min", "amax": "max", "any": "or", "all": "and"}
LOWERINGS.update({name: partial(_reduction, op) for name, op in _OPS.items()})


def _located(op: str, call: Call, x: Value, dim: int, keepdim: bool = False) -> tuple[Value, Value]:
    """The extreme along `dim` and its first position. As in torch, NaN beats every number."""
    builder = call.builder
    x = x.map(partial(builder.operand, repeated=False))

    def extreme(indices: Indices) -> tuple[Expr, ...]:
        elements, over = _elements(x, _reduced(x, dim), indices)
        best, *others = (part.to(INDEX) if x.dtype == torch.bool else part for part in elements)
        if over:
            return builder.reduce(op, best, over, locate=True)
        position = const(0)
        for n, other in enumerate(others, 1):
            better = ~(other >= best if op == "min" else other <= best) & best.eq(best)
            best, position = select(better, other, best), select(better, n, position)
        return best, position

    return (
        Call(builder, call.shape, x.dtype).compute(lambda indices: extreme(indices)[0]),
        Call(builder, call.shape, torch.int64).compute(lambda indices: extreme(indices)[1]),
    )


LOWERINGS.update({f"{op}.dim": partial(_located, op) for op in ("min", "max")})
LOWERINGS.update({f"{op}.default": partial(_reduction, op) for op in ("min", "max")})


@lowers("mm", "bmm")
def _matrix_product(call: Call, a: Value, b: Value) -> Value:
    # Stored as `[in, out]`, weights are read with the outputs side by side.
    a, b = (x.map(partial(call.builder.operand, repeated=True)) for x in (a, b))
    inner = _covering(a.shape[-1], 0)
    over = tuple(inner) if a.shape[-1] > SHORT else ()

    def element(indices: Indices) -> Expr:
        *batch, row, column = indices
        pairs = [(a.at([*batch, row, k]), b.at([*batch, k, column])) for k in inner]
        products = [_product(call.builder, *pair, over) for pair in pairs]
        return _combine(call.builder, "add", products, over)

    return call.compute(element)


def _product(builder: Builder, signal: Expr, weight: Expr, over: Indices) -> Expr:
    """Lidars and ReLUs give mostly zeros, whose rows of a wide layer need not be fetched."""
    axes = ordered(weight.axes)
    wide = extent(axes) > WIDE and weight.dtype.is_floating_point and builder.is_invariant(weight)
    if not wide or tuple(signal.axes) != over:
        return signal * weight
    # Zero times a weight is zero only if the weight is finite.
    (finite,) = builder.reduce("and", abs(weight) < math.inf, axes, locate=False)
    if weight.op == "load":
        weight.payload.finite = finite.payload
    return select(signal.ne(0) | ~finite, signal * weight, 0)
