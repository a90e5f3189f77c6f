"""Decides what is stored and where, as a trace turns into statements.

A buffer is written only by the statements that define it, so an expression stays true wherever
its buffers are in scope. Storing is generous here; `passes` takes back what is read only once.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.blame import current_line
from neuroevo.compiler.bounds import bounds
from neuroevo.compiler.expr import (
    INDEX,
    Buffer,
    Expr,
    axes_of,
    axis,
    const,
    flat_index,
    load,
    ordered,
    select,
    span,
    substitute,
    walk,
)
from neuroevo.compiler.program import Block, Reduce, Statement, Term, assign, row_major
from neuroevo.compiler.value import Indices, Value, long_axes

MAX_LAZY_DEPTH = 150


@dataclass
class Scope:
    is_loop: bool = False
    block: Block = field(default_factory=list)
    known: dict[Any, Any] = field(default_factory=dict)  # results that need no second computing


class Builder:
    def __init__(self) -> None:
        self.scopes = [Scope()]
        self.constants: dict[Buffer, Tensor] = {}
        self.faults: dict[str, int] = {}  # each guard's message and number
        self.fault = load(Buffer((), INDEX))  # the number of the first guard that failed, or 0

    @contextmanager
    def scope(self, is_loop: bool = False) -> Iterator[Block]:
        self.scopes.append(Scope(is_loop))
        try:
            yield self.scopes[-1].block
        finally:
            self.scopes.pop()

    def emit(self, statement: Statement, scope: int = -1) -> None:
        self.scopes[scope].block.append(statement)

    def buffer(self, axes: Indices, dtype: torch.dtype, scope: int | None = None) -> Buffer:
        scope = len(self.scopes) - 1 if scope is None else scope
        return Buffer(tuple(axis.size for axis in axes), dtype, scope=scope)

    def fill(self, buffer: Buffer, axes: Indices, value: Expr, scope: int = -1) -> None:
        """Writes all of `buffer`, whose axes `value` knows as `axes`."""
        self.emit(assign(buffer, _renumbered(value, axes)), scope)

    def hoisted_scope(self, *values: Expr) -> int:
        """The scope in which to compute `values`: ahead of every loop that does not change them."""
        needed = max((buffer.scope for value in values for buffer in value.buffers), default=0)
        loops = [n for n in range(needed + 1, len(self.scopes)) if self.scopes[n].is_loop]
        return (loops[0] if loops else len(self.scopes)) - 1

    def is_invariant(self, value: Expr) -> bool:
        """Whether `value` is wanted in a loop that does not change it."""
        return self.hoisted_scope(value) < len(self.scopes) - 1

    def store(self, value: Expr) -> Expr:
        axes = ordered(value.axes)
        key = _renumbered(value, axes)
        if (buffer := self._lookup(key)) is None:
            scope = self.hoisted_scope(value)
            buffer = self.scopes[scope].known[key] = self.buffer(axes, value.dtype, scope)
            buffer.bounds = bounds(key)
            self.emit(assign(buffer, key), scope)
        return load(buffer, axes)

    def store_if_costly(self, value: Expr) -> Expr:
        """Stores a new result, unless it is free to read or is a matrix of pairs."""
        if _is_free(value):
            return value
        pairwise = len(value.axes) > 1 and not any(
            part.op == "load" and part.axes == value.axes and part.payload not in self.constants
            for part in walk(value)
        )
        return value if pairwise and value.depth < MAX_LAZY_DEPTH else self.store(value)

    def operand(self, value: Expr, repeated: bool) -> Expr:
        """Readies `value` for use. If `repeated`, each of its elements is read many times."""
        from_caller = value.op == "load" and value.payload.space != "local"
        if (from_caller and self.is_invariant(value)) or (repeated and not _is_free(value)):
            return self.store(value)
        return value

    def reduce(self, op: str, value: Expr, over: Indices, locate: bool) -> tuple[Expr, ...]:
        """The reduction of `value`, followed by its position if `locate`."""
        kept = ordered(value.axes.difference(over))
        reduced = tuple(axis(-1 - n, old.size) for n, old in enumerate(over))
        axes = axes_of([old.size for old in kept])
        value = substitute(value, dict(zip(kept + over, axes + reduced, strict=True)))
        key = op, value, reduced, locate
        if (term := self._lookup(key)) is None:
            scope = self.hoisted_scope(value)
            position = self.buffer(axes, INDEX, scope) if locate else None
            term = Term(op, value, self.buffer(axes, value.dtype, scope), position)
            if position:
                position.bounds = 0, over[0].size - 1
            if op in ("min", "max"):
                term.buffer.bounds = bounds(value)
            self.scopes[scope].known[key] = term
            self.emit(Reduce(axes, reduced, [term]), scope)
        return tuple(load(buffer, kept) for buffer in (term.buffer, term.position) if buffer)

    def guard(self, wrong: Expr, problem: str) -> None:
        """Makes the kernel report `problem`, with the author's line, if any element is `wrong`."""
        if wrong is const(False, torch.bool) or self._lookup(("guard", wrong)):
            return
        self.scopes[-1].known["guard", wrong] = True
        if wrong.axes:
            (wrong,) = self.reduce("or", wrong, ordered(wrong.axes), locate=False)
        number = self.faults.setdefault(problem + current_line(), len(self.faults) + 1)
        self.emit(assign(self.fault.payload, select(wrong & self.fault.eq(0), number, self.fault)))

    def constant(self, tensor: Tensor) -> Value:
        """A tensor that does not depend on the inputs, as formulas where it has any."""
        array = tensor.detach().numpy()

        def element(indices: Indices) -> Expr:
            picks = tuple(i.payload if i.op == "const" else slice(None) for i in indices)
            return self._table(np.asarray(array[picks]), long_axes(indices), tensor.dtype)

        return Value.build(tensor.shape, tensor.dtype, element)

    def _table(self, table: np.ndarray, axes: Indices, dtype: torch.dtype) -> Expr:
        if not axes:
            return const(table.item(), dtype)
        for position in range(len(axes)):
            first = table.take([0], position)
            if np.broadcast_to(first, table.shape).tobytes() == table.tobytes():
                rest = axes[:position] + axes[position + 1 :]
                return self._table(first.squeeze(position), rest, dtype)
        if table.dtype.kind == "i" and table.min() > -(2**24) and table.max() < 2**24:
            start = int(table.flat[0])
            slopes = [int(table.flat[stride]) - start for stride in row_major(table.shape)]
            if (np.tensordot(slopes, np.indices(table.shape), 1) + start == table).all():
                return flat_index(axes, slopes, start).to(dtype)
        key = dtype, table.tobytes()
        if (buffer := self._lookup(key)) is None:
            buffer = self.scopes[0].known[key] = Buffer((table.size,), dtype, "input")
            buffer.bounds = table.min().item(), table.max().item()
            self.constants[buffer] = torch.from_numpy(table.flatten())
        return load(buffer, [flat_index(axes, row_major(table.shape))])

    def _lookup(self, key: Any) -> Any:
        return next((scope.known[key] for scope in self.scopes if key in scope.known), None)


def _renumbered(value: Expr, axes: Sequence[Expr]) -> Expr:
    return substitute(value, dict(zip(axes, axes_of([old.size for old in axes]), strict=True)))


def _is_free(value: Expr) -> bool:
    if value.op == "load":
        return all(span(index) for index in value.args)
    return value.op in ("const", "axis") or (value.op == "cast" and value.args[0].op == "axis")
