"""Reads and writes at computed positions. An index out of range is reported, and harms nothing."""

from collections.abc import Callable, Sequence
from functools import reduce as fold
from typing import Any

import torch

from neuroevo.compiler.bounds import bounds
from neuroevo.compiler.builder import Builder
from neuroevo.compiler.errors import FusionError
from neuroevo.compiler.expr import (
    INDEX,
    Expr,
    const,
    load,
    select,
    substitute,
)
from neuroevo.compiler.ops.shapes import replaced
from neuroevo.compiler.ops.table import Call, lowers
from neuroevo.compiler.program import Block, Store, While, assign
from neuroevo.compiler.value import Indices, Value, components, long_axes

Locate = Callable[[Indices], Indices]
_COMBINE = {
    "add": "add",
    "sum": "add",
    "multiply": "mul",
    "prod": "mul",
    "amin": "min",
    "amax": "max",
}


def _inside(builder: Builder, index: Expr, size: int, wraps: bool = False) -> Expr:
    """If it `wraps`, a negative index counts from the end."""
    (low, high), first = bounds(index), -size if wraps else 0
    safe = first <= low and high < size
    if not safe:
        wide = index if index.dtype == torch.int64 else index.to(INDEX)
        problem = f"an index is out of range for a size of {size}"
        builder.guard((wide < first) | (wide >= size), problem)
    index = index.to(INDEX)
    index = select(index < 0, index + size, index) if wraps and low < 0 else index
    return index if safe else index.clamp(0, size - 1)


def _advanced(
    builder: Builder, table: Value, picks: Sequence[Value | None]
) -> tuple[tuple[int, ...], Locate]:
    """The shape of `table[picks]`, and where each of its elements lies in the table."""
    given = {dim: pick for dim, pick in enumerate(picks) if pick is not None}
    if any(pick.dtype in (torch.bool, torch.uint8) for pick in given.values()):
        raise FusionError("indexing by a mask has no fixed shape; use torch.where")
    picked = _broadcast([pick.shape for pick in given.values()])
    sliced = [dim for dim in range(len(table.shape)) if dim not in given]
    first = min(given) if max(given) - min(given) == len(given) - 1 else 0
    sizes = [table.shape[dim] for dim in sliced]

    def locate(indices: Indices) -> Indices:
        own = indices[first : first + len(picked)]
        place = dict(zip(sliced, indices[:first] + indices[first + len(picked) :], strict=True))
        place |= {
            dim: _inside(builder, pick.at(own), table.shape[dim], wraps=True)
            for dim, pick in given.items()
        }
        picks = (place[dim] for dim in range(len(table.shape)))
        return tuple(index if index.axes else builder.store_if_costly(index) for index in picks)

    return (*sizes[:first], *picked, *sizes[first:]), locate


def _broadcast(shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(torch.broadcast_tensors(*(torch.empty(shape) for shape in shapes))[0].shape)


def _along(builder: Builder, table: Value, dim: int, index: Value) -> Locate:
    size = table.shape[dim] if table.shape else 1

    def locate(indices: Indices) -> Indices:
        place = _inside(builder, index.at(indices), size)
        return replaced(indices or [place], dim, place)[: len(table.shape)]

    return locate


@lowers("index")
def _index(call: Call, table: Value, picks: Sequence[Value | None]) -> Value:
    _, locate = _advanced(call.builder, table, picks)
    return call.compute(lambda indices: table.at(locate(indices)))


@lowers("index_select")
def _index_select(call: Call, table: Value, dim: int, index: Value) -> Value:
    def element(indices: Indices) -> Expr:
        if not table.shape:
            return table.at(_along(call.builder, table, dim, index)((const(0),)))
        place = _inside(call.builder, index.at([indices[dim]]), table.shape[dim])
        return table.at(replaced(indices, dim, place))

    return call.compute(element)


@lowers("gather")
def _gather(call: Call, table: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    return call.compute(lambda indices: table.at(_along(call.builder, table, dim, index)(indices)))


@lowers("index_put")
def _index_put(
    call: Call,
    table: Value,
    picks: Sequence[Value | None],
    new: Value,
    accumulate: bool = False,
) -> Value:
    shape, locate = _advanced(call.builder, table, picks)
    return _write(call.builder, table, shape, locate, new, "add" if accumulate else None)


@lowers("scatter", "scatter_reduce")
def _scatter(
    call: Call,
    table: Value,
    dim: int,
    index: Value,
    new: Any,
    reduce: str | None = None,
    include_self: bool = True,
) -> Value:
    if not include_self or (reduce and reduce not in _COMBINE):
        raise FusionError("a scatter fuses with sum, prod, amin or amax, and include_self=True")
    if not isinstance(new, Value):
        new = Value((), table.dtype, {(): const(new, table.dtype)})
    locate = _along(call.builder, table, dim, index)
    return _write(call.builder, table, index.shape, locate, new, _COMBINE.get(reduce or ""))


@lowers("scatter_add")
def _scatter_add(call: Call, table: Value, dim: int, index: Value, new: Value) -> Value:
    return _scatter(call, table, dim, index, new, "add")


def _write(
    builder: Builder,
    table: Value,
    shape: tuple[int, ...],
    locate: Locate,
    new: Value,
    combine: str | None,
) -> Value:
    """A copy of `table`, with `new` written into it. `coalesce` later removes the copy."""
    updates = [
        (
            long_axes(indices),
            locate(indices),
            builder.store_if_costly(new.at(indices).to(table.dtype)),
        )
        for indices in components(shape)
    ]

    def element(component: Indices) -> Expr:
        axes = long_axes(component)
        buffer = builder.buffer(axes, table.dtype)
        block: Block = []
        for update_axes, place, value in updates:
            pairs = list(zip(place, component, strict=True))
            matches = [index.eq(own) for index, own in pairs if own.op == "const"]
            here = fold(Expr.__and__, matches, const(True, torch.bool))
            if here is const(False, torch.bool):
                continue
            if not value.buffers.isdisjoint(table.parts[component].buffers):
                value = builder.store(value)  # else the old table would have to stay whole
            indices = tuple(index for index, own in pairs if own.op == "axis")
            old = load(buffer, indices)
            value = select(here, old.apply(combine, value) if combine else value, old)
            # Writes along an axis cannot collide if the table has that axis, and no index uses it.
            apart = [i for i in indices if sum(i in other.axes for other in place) == 1]
            serial = [axis for axis in update_axes if axis not in apart]
            block += _one_by_one(builder, Store(buffer, indices, value), serial)
        if not block:
            return table.parts[component]
        builder.fill(buffer, axes, table.parts[component])
        for statement in block:
            builder.emit(statement)
        return load(buffer, axes)

    return Value.build(table.shape, table.dtype, element)


def _one_by_one(builder: Builder, store: Store, serial: list[Expr]) -> Block:
    """`store`, with its `serial` axes as loops."""
    counters = {axis: load(builder.buffer((), INDEX)) for axis in serial}
    indices = tuple(substitute(index, counters) for index in store.indices)
    block: Block = [Store(store.buffer, indices, substitute(store.value, counters))]
    for axis, counter in reversed(counters.items()):
        body = [*block, assign(counter.payload, counter + 1)]
        block = [assign(counter.payload, const(0)), While(counter < axis.size, body)]
    return block
