"""The tables of ops, keyed by ATen name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from neuroevo.compiler.builder import Builder
from neuroevo.compiler.expr import Expr
from neuroevo.compiler.value import Indices, Value

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Call:
    """One traced op. `shape` and `dtype` are those of its (first) eager result."""

    builder: Builder
    shape: tuple[int, ...]
    dtype: torch.dtype

    def view(self, element: Callable[[Indices], Expr]) -> Value:
        """A result that is only another way to index its source."""
        return Value.build(self.shape, self.dtype, element)

    def compute(self, element: Callable[[Indices], Expr]) -> Value:
        return self.view(
            lambda indices: self.builder.store_if_costly(element(indices).to(self.dtype))
        )


# A lowering takes a Call and the op's arguments, with a Value for each tensor.
LOWERINGS: dict[str, Callable[..., Any]] = {}
# A decomposition is the op in other torch ops, which are traced in its place.
DECOMPOSITIONS: dict[str, Callable[..., Any]] = {}


def lowers(*names: str) -> Callable[[F], F]:
    return _registering(LOWERINGS, names)


def decomposes(*names: str) -> Callable[[F], F]:
    return _registering(DECOMPOSITIONS, names)


def _registering(table: dict[str, Callable[..., Any]], names: tuple[str, ...]) -> Callable[[F], F]:
    def register(function: F) -> F:
        table.update(dict.fromkeys(names, function))
        return function

    return register
