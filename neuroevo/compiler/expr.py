"""Scalar expressions over loop axes. Equal expressions are the same object."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import c_float
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal
from weakref import WeakValueDictionary

import torch

INDEX = torch.int32


@dataclass(eq=False)
class Buffer:
    """An array of one episode. Inputs and outputs are flat, and live in the caller's memory."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    space: Literal["local", "input", "output"] = "local"
    scope: int = 0  # how deep in loops and branches it is defined
    finite: Buffer | None = None  # marks a product's wide weights, and says whether all are finite
    bounds: tuple[float, float] | None = None  # of all that it ever holds, where that is known


class Expr:
    """`op` is `const`, `axis`, `load`, `cast`, `bitcast`, `select`, `iterate`, or one of these.

    Unary: abs floor sqrt. Binary: add sub mul div min max lt le eq ne and or xor shl shr, and
    quot and rem, which truncate. min and max pass NaN on. Ternary: fma.

    No target fuses a product into a sum unless `fma` says so. An expression that is computed in
    two places, as in `d == d.amin()`, thus gives the same bits in both.
    """

    __slots__ = ("__weakref__", "args", "axes", "buffers", "depth", "dtype", "op", "payload")

    def __init__(self, op: str, dtype: torch.dtype, args: tuple[Expr, ...], payload: Any) -> None:
        self.op, self.dtype, self.args, self.payload = op, dtype, args, payload
        self.depth: int = 1 + max((arg.depth for arg in args), default=0)
        self.axes: frozenset[Expr] = frozenset([self] if op == "axis" else ()).union(
            *(arg.axes for arg in args)
        )
        self.buffers: frozenset[Buffer] = frozenset([payload] if op == "load" else ()).union(
            *(arg.buffers for arg in args)
        )

    @property
    def size(self) -> int:
        """The extent of an axis."""
        return self.payload[1]

    def to(self, dtype: torch.dtype) -> Expr:
        return self if dtype == self.dtype else make("cast", dtype, (self,))

    def bitcast(self, dtype: torch.dtype) -> Expr:
        return make("bitcast", dtype, (self,))

    def like(self, other: Operand) -> Expr:
        return other if isinstance(other, Expr) else const(other, self.dtype)

    def apply(self, op: str, *others: Operand) -> Expr:
        args = (self, *map(self.like, others))
        if self.dtype == torch.bool:
            op = _ON_BOOLS.get(op, op)
            if op in ("lt", "le"):
                args = tuple(arg.to(INDEX) for arg in args)
        return make(op, torch.bool if op in COMPARISONS else self.dtype, args)

    def __add__(self, other: Operand) -> Expr:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Expr:
        return self.apply("sub", other)

    def __rsub__(self, other: Operand) -> Expr:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Expr:
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Expr:
        return self.apply("div", other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return self.like(other) / self

    def __neg__(self) -> Expr:
        return self * -1

    def __abs__(self) -> Expr:
        return self.apply("abs") if self.dtype.is_signed else self

    def __and__(self, other: Operand) -> Expr:
        return self.apply("and", other)

    def __or__(self, other: Operand) -> Expr:
        return self.apply("or", other)

    def __xor__(self, other: Operand) -> Expr:
        return self.apply("xor", other)

    def __invert__(self) -> Expr:
        return self ^ -1

    def __lshift__(self, other: Operand) -> Expr:
        return self.apply("shl", other)

    def __rshift__(self, other: Operand) -> Expr:
        return self.apply("shr", other)

    def __lt__(self, other: Operand) -> Expr:
        return self.apply("lt", other)

    def __le__(self, other: Operand) -> Expr:
        return self.apply("le", other)

    def __gt__(self, other: Operand) -> Expr:
        return self.like(other) < self

    def __ge__(self, other: Operand) -> Expr:
        return self.like(other) <= self

    def eq(self, other: Operand) -> Expr:
        return self.apply("eq", other)

    def ne(self, other: Operand) -> Expr:
        return self.apply("ne", other)

    def fma(self, factor: Operand, addend: Operand) -> Expr:
        return self.apply("fma", factor, addend)

    def clamp(self, low: Operand, high: Operand) -> Expr:
        return self.apply("max", low).apply("min", high)


Operand = Expr | float
COMPARISONS = ("lt", "le", "eq", "ne")
_ON_BOOLS = {"add": "or", "max": "or", "mul": "and", "min": "and"}
_EXACT: dict[str, Callable[[int, int], int]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor", *COMPARISONS)},
    **{"and": operator.and_, "or": operator.or_, "min": min, "max": max},
}
_interned: WeakValueDictionary[tuple, Expr] = WeakValueDictionary()


def make(op: str, dtype: torch.dtype, args: tuple[Expr, ...] = (), payload: Any = None) -> Expr:
    if simpler := _simplify(op, dtype, args):
        return simpler
    # repr tells -0.0 from 0.0, and makes NaN equal itself.
    key = op, dtype, tuple(map(id, args)), repr(payload) if op == "const" else payload
    if (expr := _interned.get(key)) is None:
        expr = _interned[key] = Expr(op, dtype, args, payload)
    return expr


def const(value: float, dtype: torch.dtype = INDEX) -> Expr:
    # A cache would take -0.0 for 0.0.
    return _cached_const(value, dtype) if type(value) is int else _const(value, dtype)


def _const(value: float, dtype: torch.dtype) -> Expr:
    if dtype == torch.bool:
        value = bool(value)
    elif dtype.is_floating_point:
        value = c_float(value).value if dtype == torch.float32 else float(value)
    else:
        limits = torch.iinfo(dtype)
        value = (int(value) - limits.min) % 2**limits.bits + limits.min
    return make("const", dtype, payload=value)


_cached_const = lru_cache(maxsize=4096)(_const)


@cache
def axis(number: int, size: int) -> Expr:
    """A loop variable. Numbers count from a tensor's last axis; reduced axes get negative ones."""
    return make("axis", INDEX, payload=(number, size))


def axes_of(shape: Sequence[int]) -> tuple[Expr, ...]:
    return tuple(map(axis, range(len(shape) - 1, -1, -1), shape))


def ordered(axes: frozenset[Expr]) -> tuple[Expr, ...]:
    """Outermost first."""
    return tuple(sorted(axes, key=lambda axis: axis.payload, reverse=True))


def load(buffer: Buffer, indices: Sequence[Expr] = ()) -> Expr:
    return make("load", buffer.dtype, tuple(indices), buffer)


def select(test: Expr, then: Operand, otherwise: Operand) -> Expr:
    typed = then if isinstance(then, Expr) else otherwise
    assert isinstance(typed, Expr)
    return make("select", typed.dtype, (test, typed.like(then), typed.like(otherwise)))


def iterate(rule: Callable[..., tuple[Expr, Expr]], x: Expr, *others: Expr) -> Expr:
    """`x`, after the rounds that `rule(x, *others)` asks for, with a test and the next value.

    It is for rare values: all others cost one test, and no pass sees the rule's own work.
    """
    return make("iterate", x.dtype, (x, *others), rule)


def iteration(expr: Expr) -> tuple[list[Expr], Expr, Expr]:
    """Names for the operands of an `iterate`, and its test and next value in terms of them."""
    names = [load(Buffer((), arg.dtype)) for arg in expr.args]
    test, following = expr.payload(*names)
    return names, test, following


def polynomial(coefficients: Sequence[float], x: Expr) -> Expr:
    """The constant term comes first."""
    *lower, total = map(x.like, coefficients)
    for coefficient in reversed(lower):
        total = x + coefficient if total is x.like(1) else total.fma(x, coefficient)
    return total


def flat_index(indices: Sequence[Expr], strides: Sequence[int], offset: int = 0) -> Expr:
    return sum((i * stride for i, stride in zip(indices, strides, strict=True)), const(0)) + offset


def walk(*roots: Expr, into_loads: bool = True) -> Iterator[Expr]:
    """Every distinct subexpression, operands first."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        expr, expanded = stack.pop()
        if expanded:
            yield expr
        elif expr not in seen:
            seen.add(expr)
            stack.append((expr, True))
            if into_loads or expr.op != "load":
                stack.extend((arg, False) for arg in reversed(expr.args))


def rewrite(root: Expr, op: Literal["axis", "load"], rule: Callable[[Expr], Expr | None]) -> Expr:
    """Rebuilds `root` from the leaves up, replacing each `op` that `rule` has an answer for."""
    new: dict[Expr, Expr] = {}
    for expr in walk(root):
        args = tuple(new[arg] for arg in expr.args)
        rebuilt = expr if args == expr.args else make(expr.op, expr.dtype, args, expr.payload)
        new[expr] = (rule(rebuilt) if expr.op == op else None) or rebuilt
    return new[root]


def substitute(root: Expr, bindings: Mapping[Expr, Expr]) -> Expr:
    """Replaces axes, all at once."""
    if all(bindings.get(axis, axis) is axis for axis in root.axes):
        return root
    return rewrite(root, "axis", bindings.get)


def linear(index: Expr) -> tuple[dict[Expr, int], int]:
    """An index as a sum of multiples of terms, and a constant."""
    if index.op == "const":
        return {}, index.payload
    if index.op == "add":
        (terms, left), (more, right) = map(linear, index.args)
        return terms | {term: terms.get(term, 0) + n for term, n in more.items()}, left + right
    if index.op == "mul" and index.args[1].op == "const":
        (terms, offset), factor = linear(index.args[0]), index.args[1].payload
        return {term: n * factor for term, n in terms.items()}, offset * factor
    return {index: 1}, 0


def span(index: Expr) -> tuple[int, int] | None:
    """The least and greatest value of an index that is linear in axes alone."""
    terms, offset = linear(index)
    if any(term.op != "axis" for term in terms):
        return None
    ends = [n * (term.size - 1) for term, n in terms.items()]
    return offset + sum(min(end, 0) for end in ends), offset + sum(max(end, 0) for end in ends)


def _simplify(op: str, dtype: torch.dtype, args: tuple[Expr, ...]) -> Expr | None:
    """Enough algebra to keep indices plain. The targets' own compilers do the rest."""
    if op == "select":
        test, then, otherwise = args
        if test.op == "const":
            return then if test.payload else otherwise
        return then if then is otherwise else None
    if op == "cast":
        (source,) = args
        if source.op == "const" and not source.dtype.is_floating_point:
            return const(source.payload, dtype)
        widened = source.op == "cast" and source.dtype == torch.int64
        return source.args[0] if widened and source.args[0].dtype == dtype == INDEX else None
    if op in ("load", "iterate") or len(args) != 2 or args[0].dtype.is_floating_point:
        return None
    left, right = args
    if left.op == right.op == "const" and op in _EXACT:
        return const(_EXACT[op](left.payload, right.payload), dtype)
    if left.op == "const" and op in ("add", "mul", "and", "or"):
        return make(op, dtype, (right, left))
    if right.op != "const":
        return None
    if dtype == torch.bool and op in ("and", "or"):
        return left if right.payload == (op == "and") else right
    if (op, right.payload) in (("add", 0), ("sub", 0), ("mul", 1), ("quot", 1)):
        return left
    if (op, right.payload) in (("mul", 0), ("rem", 1)):
        return const(0, dtype)
    if op in ("quot", "rem") and dtype == INDEX and right.payload > 0:
        return _divide_index(op, left, right.payload)
    return None


def _divide_index(op: str, index: Expr, divisor: int) -> Expr | None:
    """Undoes a reshape's arithmetic, where the remainder can never carry."""
    terms, offset = linear(index)
    whole = {term: n // divisor for term, n in terms.items() if n % divisor == 0}
    left_over = {term: n for term, n in terms.items() if term not in whole}
    remainder = flat_index(list(left_over), list(left_over.values()), offset % divisor)
    bounds, remainder_bounds = span(index), span(remainder)
    if not bounds or not remainder_bounds or bounds[0] < 0:
        return None
    if remainder_bounds[0] < 0 or remainder_bounds[1] >= divisor:
        return None
    if op == "rem":
        return remainder
    return flat_index(list(whole), list(whole.values()), offset // divisor)
