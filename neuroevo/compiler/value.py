"""A traced tensor: an expression for each of its elements."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch

from neuroevo.compiler.expr import Expr, axes_of, const, select, substitute

SHORT = 4  # axes up to this size are unrolled, so `[n, 2]` points are two arrays of n

Indices = tuple[Expr, ...]


@lru_cache(maxsize=1024)
def components(shape: tuple[int, ...]) -> tuple[Indices, ...]:
    """Indices that cover a shape: each constant on a short axis, and the axis on a long one."""
    options = ([a] if a.size > SHORT else map(const, range(a.size)) for a in axes_of(shape))
    return tuple(itertools.product(*options))


def long_axes(indices: Indices) -> Indices:
    return tuple(index for index in indices if index.op == "axis")


@dataclass(frozen=True, eq=False)
class Value:
    shape: tuple[int, ...]
    dtype: torch.dtype
    parts: dict[Indices, Expr]

    @staticmethod
    def build(
        shape: Sequence[int], dtype: torch.dtype, element: Callable[[Indices], Expr]
    ) -> Value:
        parts = {indices: element(indices).to(dtype) for indices in components(tuple(shape))}
        return Value(tuple(shape), dtype, parts)

    def map(self, change: Callable[[Expr], Expr]) -> Value:
        return Value.build(self.shape, self.dtype, lambda indices: change(self.parts[indices]))

    def at(self, indices: Sequence[Expr]) -> Expr:
        """The element at `indices`, which broadcast as torch's do."""
        if part := self.parts.get(tuple(indices)):
            return part
        own = zip(axes_of(self.shape), indices[len(indices) - len(self.shape) :], strict=True)
        bindings = {axis: const(0) if axis.size == 1 else index for axis, index in own}
        for axis, index in bindings.items():
            if axis.size <= SHORT and index.op != "const":
                options = [
                    self.at(list((bindings | {axis: const(option)}).values()))
                    for option in range(axis.size)
                ]
                chosen = options[0]
                for option in range(1, axis.size):
                    chosen = select(index.eq(option), options[option], chosen)
                return chosen
        key = tuple(axis if axis.size > SHORT else index for axis, index in bindings.items())
        return substitute(self.parts[key], bindings)
