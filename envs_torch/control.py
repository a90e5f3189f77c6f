"""Control flow and indexing that depend on tensors' values.

Under `torch.vmap` these run masked, over the whole batch. While a compiler traces, they hand over
to it, and become real loops and jumps.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

T = TypeVar("T")

MAX_UNROLLED = 10_000  # rounds of a loop that is traced with no jumps


class UnrollError(Exception):
    """A loop would have to be written out round by round, and has too many."""


class Compiler(Protocol):
    """What a tracing compiler offers in place of masking."""

    def loop(self, condition: Callable[[T], Tensor], body: Callable[[T], T], carry: T) -> T: ...

    def branch(self, test: Tensor, then: Callable[[], T], otherwise: Callable[[], T]) -> T: ...

    def rehearse(self, function: Callable[[], T]) -> T | None:
        """A result of the right shapes, much sooner than by a trace; or None if that fails."""


_compiler: ContextVar[Compiler | None] = ContextVar("compiler", default=None)


@contextmanager
def compiled_by(compiler: Compiler) -> Iterator[None]:
    """Send the control flow of the enclosed code to `compiler`."""
    token = _compiler.set(compiler)
    try:
        yield
    finally:
        _compiler.reset(token)


def native_compiler() -> Compiler | None:
    """The compiler that would turn a loop or branch at this point into real jumps, if any."""
    # Inside a vmap there is a test per batch entry, which no single jump can follow.
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return None
    return _compiler.get()


def is_traced() -> bool:
    """Whether a compiler is watching, so that no work may be skipped for the values at hand."""
    return _compiler.get() is not None


def batch_maximum(count: Tensor) -> int | None:
    """The largest value throughout the batch, so that work can be skipped. None when traced."""
    if torch.compiler.is_compiling() or is_traced():
        return None
    return int(torch.func.debug_unwrap(count).max())


def select(test: Tensor, then: T, otherwise: T) -> T:
    """`torch.where` over two states, tuples or dicts of tensors."""
    return tree_map(lambda a, b: a if a is b else torch.where(test, a, b), then, otherwise)


def branch(test: Tensor, then: Callable[[], T], otherwise: Callable[[], T]) -> T:
    """`then() if test else otherwise()`. Put rare or costly work in `then`.

    Both return tensors of the same shapes and dtypes, and must be safe to run when not chosen.
    """
    if compiler := native_compiler():
        return compiler.branch(test, then, otherwise)
    return otherwise() if batch_maximum(test) == 0 else select(test, then(), otherwise())


def loop(condition: Callable[[T], Tensor], body: Callable[[T], T], carry: T, limit: int) -> T:
    """`while condition(carry): carry = body(carry)`, for at most `limit` rounds.

    `body` keeps the shapes and dtypes of `carry`, and must be safe to run once the loop is over.
    """
    limit = max(0, min(limit, 2**63 - 1))
    if compiler := native_compiler():
        _, carry = compiler.loop(
            lambda counted: (counted[0] < limit) & condition(counted[1]),
            lambda counted: (counted[0] + 1, body(counted[1])),
            (torch.tensor(0, dtype=torch.int32 if limit < 2**31 else torch.int64), carry),
        )
        return carry
    for _ in range(limit):
        going = condition(carry)
        if (anyone := batch_maximum(going)) == 0:
            break
        if anyone is None and limit > MAX_UNROLLED:
            raise UnrollError(
                f"a loop under torch.vmap is unrolled, so its limit is at most {MAX_UNROLLED:,}; "
                "use each in place of vmap"
            )
        carry = select(going, body(carry), carry)
    return carry


def each(function: Callable[..., T], *arguments: Any) -> T:
    """`torch.vmap(function)(*arguments)`, for a function that uses `branch` or `loop`.

    When compiled, each row skips its own work. On a GPU, several rows may run at once.
    """
    compiler = native_compiler()
    if compiler is None:
        return torch.vmap(function)(*arguments)
    count = len(tree_leaves(arguments)[0])

    def result(row: Tensor) -> T:
        return function(*tree_map(lambda rows: take(rows, row), arguments))

    def fill(progress: tuple[Tensor, T]) -> tuple[Tensor, T]:
        row, results = progress
        return row + 1, tree_map(lambda rows, new: put(rows, row, new), results, result(row))

    first = torch.tensor(0, dtype=torch.int32)
    example = compiler.rehearse(lambda: result(first))
    example = result(first) if example is None else example
    blank = tree_map(lambda leaf: leaf.new_zeros(count, *leaf.shape), example)
    return compiler.loop(lambda progress: progress[0] < count, fill, (first, blank))[1]


def vmap_or_each(function: Callable[..., T], *arguments: Any) -> T:
    """`torch.vmap`, unless a compiler finds a loop in the function that is too long to unroll."""
    try:
        return torch.vmap(function)(*arguments)
    except UnrollError:
        if not native_compiler():
            raise
    return each(function, *arguments)


def _clamped(table: Tensor, indices: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    given = (i if isinstance(i, Tensor) else torch.tensor(i, device=table.device) for i in indices)
    # The new axis stops torch from reading a 0-d index as a Python number.
    return tuple(index.clamp(0, table.shape[axis] - 1)[None] for axis, index in enumerate(given))


def take(table: Tensor, *indices: Tensor) -> Tensor:
    """`table[indices]`, for indices of one shape, 0-d too. One out of range reads the edge."""
    return table[_clamped(table, indices)][0]


def put(table: Tensor, index: Tensor | tuple[Tensor, ...], value: Tensor | float) -> Tensor:
    """A copy of `table` with `table[index] = value`. An index out of range writes the edge.

    When compiled, it writes in place unless the old table is read afterwards.
    """
    indices = index if isinstance(index, tuple) else (index,)
    entry = value.to(table.dtype) if isinstance(value, Tensor) else table.new_full((), value)
    return table.index_put(_clamped(table, indices), entry)
