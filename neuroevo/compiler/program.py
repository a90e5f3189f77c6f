"""The statements of a kernel. Both targets print the same program."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from neuroevo.compiler.expr import Buffer, Expr, axes_of, const, ordered, walk

WIDE = 8192  # a matrix of more elements than this does not stay in the nearest cache


@dataclass(eq=False)
class Store:
    """`buffer[indices] = value`, for every value of the axes in `indices`.

    An index into a local buffer is an axis, an axis plus a constant, or free of axes.
    """

    buffer: Buffer
    indices: tuple[Expr, ...]
    value: Expr

    @property
    def axes(self) -> tuple[Expr, ...]:
        return ordered(frozenset().union(*(index.axes for index in self.indices)))

    @property
    def whole(self) -> bool:
        return self.indices == axes_of(self.buffer.shape)

    @property
    def source(self) -> Buffer | None:
        """The local buffer of which this is a plain copy."""
        if not (self.whole and self.value.op == "load" and self.value.args == self.indices):
            return None
        source = self.value.payload
        return source if source.space == "local" and source.shape == self.buffer.shape else None


@dataclass(eq=False)
class Term:
    """One reduction by a binary `op`. For min and max, `position` gets the first best index."""

    op: str
    value: Expr
    buffer: Buffer
    position: Buffer | None = None

    @property
    def identity(self) -> Expr:
        dtype = self.value.dtype
        if self.op not in ("min", "max"):
            return const(self.op in ("mul", "and"), dtype)
        if dtype.is_floating_point:
            return const(math.inf if self.op == "min" else -math.inf, dtype)
        return const(torch.iinfo(dtype).max if self.op == "min" else torch.iinfo(dtype).min, dtype)


@dataclass(eq=False)
class Reduce:
    """For every value of `axes`, reduces each term over the axes `over`, in one loop."""

    axes: tuple[Expr, ...]
    over: tuple[Expr, ...]
    terms: list[Term]

    @property
    def guard(self) -> Expr | None:
        """For a lone sum of `select(guard, x, 0)` with a guard per round: the rounds that count."""
        (term, *others), value = self.terms, self.terms[0].value
        if others or term.op != "add" or value.op != "select" or value.args[2] is not term.identity:
            return None
        guard = value.args[0]
        return guard if len(self.over) == 1 and guard.axes == {*self.over} else None


@dataclass(eq=False)
class While:
    test: Expr
    body: Block


@dataclass(eq=False)
class If:
    test: Expr
    then: Block
    otherwise: Block = field(default_factory=list)


Statement = Store | Reduce | While | If
Block = list[Statement]


@dataclass
class Program:
    """What one instance of a kernel, such as an episode, runs.

    Its arguments are `inputs`, then `constants`, then `outputs`. An instance finds each at its own
    row and column of the grid, except that an input in `picks` is read at the row that another
    input holds.
    """

    inputs: list[Buffer]
    constants: dict[Buffer, Tensor]
    outputs: list[Buffer]
    body: Block
    picks: dict[Buffer, Buffer] = field(default_factory=dict)

    @property
    def arguments(self) -> list[Buffer]:
        return [*self.inputs, *self.constants, *self.outputs]

    @property
    def locals(self) -> list[Buffer]:
        written = (buffer for statement in statements(self.body) for buffer in writes(statement))
        return [buffer for buffer in dict.fromkeys(written) if buffer.space == "local"]


def blocks(statement: Statement) -> list[Block]:
    match statement:
        case While():
            return [statement.body]
        case If():
            return [statement.then, statement.otherwise]
    return []


def statements(block: Block) -> Iterator[Statement]:
    """Every statement, nested ones too."""
    for statement in block:
        yield statement
        if not isinstance(statement, Store):
            for inner in blocks(statement):
                yield from statements(inner)


def all_blocks(body: Block) -> list[Block]:
    return [body, *(inner for statement in statements(body) for inner in blocks(statement))]


def expressions(statement: Statement) -> list[Expr]:
    """Those of the statement itself, without nested ones."""
    match statement:
        case Store():
            return [statement.value, *statement.indices]
        case Reduce():
            return [term.value for term in statement.terms]
    return [statement.test]


def map_expressions(statement: Statement, change: Callable[[Expr], Expr]) -> None:
    match statement:
        case Store():
            statement.value = change(statement.value)
            statement.indices = tuple(map(change, statement.indices))
        case Reduce():
            for term in statement.terms:
                term.value = change(term.value)
        case _:
            statement.test = change(statement.test)


def reads(statement: Statement) -> frozenset[Buffer]:
    if isinstance(statement, Store) and not statement.indices:  # as most are
        return statement.value.buffers
    return frozenset().union(*(expr.buffers for expr in expressions(statement)))


def writes(statement: Statement) -> list[Buffer]:
    match statement:
        case Store():
            return [statement.buffer]
        case Reduce():
            return [b for term in statement.terms for b in (term.buffer, term.position) if b]
    return []


def read_in(block: Block) -> set[Buffer]:
    return {buffer for statement in statements(block) for buffer in reads(statement)}


def written_in(block: Block) -> set[Buffer]:
    return {buffer for statement in statements(block) for buffer in writes(statement)}


def operations(block: Block) -> int:
    """How many there are in the text, however often each runs."""
    roots = (expr for statement in statements(block) for expr in expressions(statement))
    return sum(bool(expr.args) for expr in walk(*roots))


def loop_axes(statement: Store | Reduce) -> tuple[Expr, ...]:
    return statement.axes + (statement.over if isinstance(statement, Reduce) else ())


def assign(buffer: Buffer, value: Expr) -> Store:
    return Store(buffer, axes_of(buffer.shape), value)


def extent(axes: tuple[Expr, ...]) -> int:
    return math.prod(axis.size for axis in axes)


def row_major(shape: tuple[int, ...]) -> list[int]:
    return [math.prod(shape[position + 1 :]) for position in range(len(shape))]


def power_of_two(size: int) -> int:
    """The least one that holds `size`."""
    return 1 << (size - 1).bit_length()
