"""Turns `loop` and `branch` into a kernel's own control flow."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import (
    keystr,
    tree_flatten_with_path,
    tree_leaves,
    tree_map,
    tree_structure,
)

from envs_torch.control import compiled_by, select
from neuroevo.compiler.bounds import bounds, union
from neuroevo.compiler.errors import FusionError
from neuroevo.compiler.expr import Buffer, Expr, load
from neuroevo.compiler.program import If, While, assign
from neuroevo.compiler.tracer import Tracer
from neuroevo.compiler.value import Indices, Value, long_axes

T = TypeVar("T")
Slot = tuple[int, Indices]  # one component of one tensor in a tree


class Flow:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._builder = tracer.builder
        self._position: tuple[int, ...] = (0,)  # how many loops have begun, at each depth
        self._carried: dict[tuple[int, ...], set[Slot]] = {}  # by the loop at each position

    def branch(self, test: Tensor, then: Callable[[], T], otherwise: Callable[[], T]) -> T:
        builder, condition = self._builder, self._test(test)
        with builder.scope() as then_block:
            result = then()
            chosen = self._parts(result)
        with builder.scope() as otherwise_block:
            other_result = otherwise()
            other = self._parts(other_result)
        _require_alike(result, other_result, "the two sides of a branch")
        merged = self._buffers({s: part for s, part in chosen.items() if part is not other[s]})
        for slot, buffer in merged.items():
            buffer.bounds = union(bounds(chosen[slot]), bounds(other[slot]))
        for block, parts in ((then_block, chosen), (otherwise_block, other)):
            with builder.scope() as ending:
                self._fill(merged, parts)
            block += ending
        builder.emit(If(condition, then_block, otherwise_block))
        return self._tree(result, chosen | _loads(merged))

    def loop(self, condition: Callable[[T], Tensor], body: Callable[[T], T], carry: T) -> T:
        builder, first = self._builder, self._parts(carry)
        going = builder.buffer((), torch.bool)
        builder.emit(assign(going, self._test(condition(carry))))
        # What the body leaves alone is not carried. A wrong guess at that costs another trace.
        position = (*self._position[:-1], self._position[-1] + 1)
        if (guess := self._carried.get(position)) is None:
            guess = self._guess_changing(body, carry, first)
        changing = {slot: part for slot, part in first.items() if slot in guess}
        while True:
            self._position = (*position, 0)
            with builder.scope(is_loop=True) as block:
                carried = self._buffers(changing)
                before = first | _loads(carried)
                result = body(self._tree(carry, before))
                _require_alike(carry, result, "the values before and after a step")
                after = self._parts(result)
                if any(after[slot] is not before[slot] for slot in first.keys() - guess):
                    changing, guess = first, set(first)
                    continue
                changing = {s: part for s, part in changing.items() if after[s] is not before[s]}
                if len(changing) < len(carried):
                    continue
                builder.emit(assign(going, self._test(condition(result))))
                self._fill(carried, self._copies({slot: after[slot] for slot in carried}))
                break
        # Kept for when an outer loop is traced again, or nested loops would take exponential time.
        self._position, self._carried[position] = position, set(carried)
        self._fill(carried, first)
        builder.emit(While(load(going), block))
        return self._tree(carry, first | self._copies(_loads(carried)))

    def rehearse(self, function: Callable[[], T]) -> T | None:
        # Any error comes up again in the trace, and is explained there.
        with suppress(Exception), self._tracer.dry_run(), compiled_by(EveryPath()):
            return function()
        return None

    def _guess_changing(
        self, body: Callable[[T], T], carry: T, parts: dict[Slot, Expr]
    ) -> set[Slot]:
        pairs = zip(
            tree_leaves(carry), tree_leaves(self.rehearse(lambda: body(carry))), strict=False
        )
        still = {n for n, (old, new) in enumerate(pairs) if old is new}
        return {slot for slot in parts if slot[0] not in still}

    def _test(self, test: Tensor) -> Expr:
        if not isinstance(test, Tensor) or test.shape or test.dtype != torch.bool:
            raise FusionError("the test of a loop or branch must be one bool tensor with no axes")
        return self._tracer.value(test).parts[()]

    def _parts(self, tree: Any) -> dict[Slot, Expr]:
        leaves = tree_leaves(tree)
        if not all(isinstance(leaf, Tensor) for leaf in leaves):
            raise FusionError("a state, and what a loop or branch returns, must hold only tensors")
        return {
            (n, indices): part
            for n, leaf in enumerate(leaves)
            for indices, part in self._tracer.value(leaf).parts.items()
        }

    def _tree(self, example: T, parts: dict[Slot, Expr]) -> T:
        numbers = iter(range(len(tree_leaves(example))))

        def stand_in(leaf: Tensor) -> Tensor:
            n = next(numbers)
            value = Value.build(leaf.shape, leaf.dtype, lambda indices: parts[n, indices])
            return self._tracer.fresh(leaf, value)

        return tree_map(stand_in, example)

    def _buffers(self, parts: dict[Slot, Expr]) -> dict[Slot, Buffer]:
        return {s: self._builder.buffer(long_axes(s[1]), part.dtype) for s, part in parts.items()}

    def _fill(self, buffers: dict[Slot, Buffer], parts: dict[Slot, Expr]) -> None:
        for slot, buffer in buffers.items():
            self._builder.fill(buffer, long_axes(slot[1]), parts[slot])

    def _copies(self, parts: dict[Slot, Expr]) -> dict[Slot, Expr]:
        """The same values, safe from later writes to the buffers that they read."""
        buffers = self._buffers(parts)
        self._fill(buffers, parts)
        return _loads(buffers)


class EveryPath:
    """Runs every part of the code once. What passes through untouched stays the same object."""

    def branch(self, test: Tensor, then: Callable[[], T], otherwise: Callable[[], T]) -> T:
        return select(test, then(), otherwise())

    def loop(self, condition: Callable[[T], Tensor], body: Callable[[T], T], carry: T) -> T:
        condition(carry)
        return body(carry)

    def rehearse(self, function: Callable[[], T]) -> T:
        return function()


def _loads(buffers: dict[Slot, Buffer]) -> dict[Slot, Expr]:
    return {slot: load(buffer, long_axes(slot[1])) for slot, buffer in buffers.items()}


def _require_alike(first: Any, second: Any, what: str) -> None:
    if tree_structure(first) != tree_structure(second):
        raise FusionError(f"{what} have different fields")
    for (path, a), b in zip(tree_flatten_with_path(first)[0], tree_leaves(second), strict=True):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            raise FusionError(
                f"{what} differ at {keystr(path)}: "
                f"{a.dtype} {list(a.shape)} and {b.dtype} {list(b.shape)}"
            )
