"""Ops that work element by element."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from neuroevo.compiler import functions, rounding
from neuroevo.compiler.bounds import bounds
from neuroevo.compiler.expr import Expr, const, select
from neuroevo.compiler.ops.table import LOWERINGS, Call, lowers
from neuroevo.compiler.value import Indices, Value


def elementwise(call: Call, formula: Callable[..., Expr], *operands: tuple[Any, Any]) -> Value:
    """Applies `formula` to operands, each given with the dtype in which it takes part."""

    def element(indices: Indices) -> Expr:
        parts = [
            operand.at(indices) if isinstance(operand, Value) else const(operand, dtype)
            for operand, dtype in operands
        ]
        axes = frozenset().union(*(part.axes for part in parts))
        ready = [
            call.builder.operand(part, repeated=part.axes != axes).to(dtype)
            for part, (_, dtype) in zip(parts, operands, strict=True)
        ]
        return formula(*ready)

    return call.compute(element)


def _arithmetic(formula: Callable[..., Expr], call: Call, *operands: Any) -> Value:
    return elementwise(call, formula, *((operand, call.dtype) for operand in operands))


def _comparison(formula: Callable[..., Expr], call: Call, *operands: Any) -> Value:
    stand_ins = [
        torch.empty(operand.shape[:1], dtype=operand.dtype)
        if isinstance(operand, Value)
        else operand
        for operand in operands
    ]
    dtype = torch.result_type(stand_ins[0], stand_ins[-1])
    return elementwise(call, formula, *((operand, dtype) for operand in operands))


def _division(formula: Callable[[Expr, Expr], Expr], call: Call, a: Any, b: Any) -> Value:
    def guarded(x: Expr, y: Expr) -> Expr:
        low, high = bounds(y)
        if not y.dtype.is_floating_point and low <= 0 <= high:
            call.builder.guard(y.eq(0), "an integer is divided by zero")
        return formula(x, y)

    return _arithmetic(guarded, call, a, b)


def _shift_left(x: Expr, by: Expr) -> Expr:
    return select((by >= 0) & (by < 8 * x.dtype.itemsize), x << by, 0)


def _shift_right(x: Expr, by: Expr) -> Expr:
    return select((by >= 0) & (by < 8 * x.dtype.itemsize), x >> by, -(x < 0).to(x.dtype))


def _asin_sides(x: Expr) -> tuple[Expr, Expr]:
    return x, ((1 - x) * (x + 1)).apply("sqrt")


def _op(name: str) -> Callable[..., Expr]:
    return lambda first, *others: first.apply(name, *others)


_ARITHMETIC: dict[str, Callable[..., Expr]] = {
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "sign": lambda x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype),
    "reciprocal": lambda x: 1 / x,
    "sqrt": _op("sqrt"),
    "rsqrt": lambda x: 1 / x.apply("sqrt"),
    "hypot": functions.hypot,
    "copysign": rounding.copysign,
    "floor": rounding.floor,
    "ceil": rounding.ceil,
    "trunc": rounding.trunc,
    "round": rounding.nearest,
    "minimum": _op("min"),
    "maximum": _op("max"),
    "clamp_max": _op("min"),
    "clamp_min": _op("max"),
    "relu": lambda x: x.apply("max", 0),
    "pow": functions.power,
    "exp": functions.exp,
    "exp2": functions.exp2,
    "log2": functions.log2,
    "log10": functions.log10,
    "expm1": functions.expm1,
    "log": functions.log,
    "log1p": functions.log1p,
    "tanh": functions.tanh,
    "sinh": functions.sinh,
    "cosh": functions.cosh,
    "asinh": functions.asinh,
    "acosh": functions.acosh,
    "atanh": functions.atanh,
    "sigmoid": functions.sigmoid,
    "erf": functions.erf,
    "sin": functions.sin,
    "cos": functions.cos,
    "tan": lambda x: functions.sin(x) / functions.cos(x),
    "atan2": functions.atan2,
    "atan": lambda x: functions.atan2(x, x.like(1)),
    "asin": lambda x: functions.atan2(*_asin_sides(x)),
    "acos": lambda x: functions.atan2(*reversed(_asin_sides(x))),
    **dict.fromkeys(("bitwise_and", "logical_and"), operator.and_),
    **dict.fromkeys(("bitwise_or", "logical_or"), operator.or_),
    **dict.fromkeys(("bitwise_xor", "logical_xor"), operator.xor),
    **dict.fromkeys(("bitwise_not", "logical_not"), operator.invert),
    **dict.fromkeys(("bitwise_left_shift", "__lshift__"), _shift_left),
    **dict.fromkeys(("bitwise_right_shift", "__rshift__"), _shift_right),
}
_COMPARISONS: dict[str, Callable[..., Expr]] = {
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
    "eq": Expr.eq,
    "ne": Expr.ne,
    "isnan": lambda x: x.ne(x),
    "signbit": rounding.sign_bit,
}
_DIVISIONS = {
    "floor_divide": rounding.floored_quotient,
    "remainder": rounding.floored_remainder,
    "fmod": rounding.truncated_remainder,
}
LOWERINGS.update({name: partial(_division, formula) for name, formula in _DIVISIONS.items()})
LOWERINGS.update({name: partial(_arithmetic, formula) for name, formula in _ARITHMETIC.items()})
LOWERINGS.update({name: partial(_comparison, formula) for name, formula in _COMPARISONS.items()})


def _scaled(x: Expr, alpha: float) -> Expr:
    return x if alpha == 1 else x * alpha


@lowers("add")
def _add(call: Call, a: Any, b: Any, alpha: float = 1) -> Value:
    return _arithmetic(lambda x, y: x + _scaled(y, alpha), call, a, b)


@lowers("sub")
def _sub(call: Call, a: Any, b: Any, alpha: float = 1) -> Value:
    return _arithmetic(lambda x, y: x - _scaled(y, alpha), call, a, b)


@lowers("rsub")
def _rsub(call: Call, a: Any, b: Any, alpha: float = 1) -> Value:
    return _sub(call, b, a, alpha)


@lowers("div")
def _div(call: Call, a: Any, b: Any, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None:
        return _arithmetic(operator.truediv, call, a, b)
    floored = rounding_mode == "floor"
    return _division(
        rounding.floored_quotient if floored else rounding.truncated_quotient, call, a, b
    )


@lowers("clamp")
def _clamp(call: Call, x: Value, low: Any = None, high: Any = None) -> Value:
    if low is None or high is None:
        return LOWERINGS["clamp_max"](call, x, high) if low is None else _raise_to(call, x, low)
    return _arithmetic(Expr.clamp, call, x, low, high)


_raise_to = LOWERINGS["clamp_min"]


@lowers("where")
def _where(call: Call, test: Value, then: Any, otherwise: Any) -> Value:
    return elementwise(
        call, select, (test, torch.bool), (then, call.dtype), (otherwise, call.dtype)
    )


@lowers("masked_fill")
def _masked_fill(call: Call, x: Value, mask: Value, fill: Any) -> Value:
    return _where(call, mask, fill, x)


@lowers("_to_copy", "clone")
def _convert(call: Call, x: Value, **_: Any) -> Value:
    return x if x.dtype == call.dtype else _overwrite(call, x, x)


@lowers("copy", "fill")
def _overwrite(call: Call, _old: Value, new: Any, _non_blocking: bool = False) -> Value:
    narrow = (
        not call.dtype.is_floating_point and call.dtype != torch.bool and call.dtype.itemsize < 4
    )
    # As in torch, a float wraps into a narrow integer by way of a wide one.
    via = torch.int64 if call.dtype == torch.uint8 else torch.int32
    return elementwise(call, lambda part: part, (new, via if narrow else call.dtype))
