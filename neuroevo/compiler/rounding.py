"""Rounding, and division with a remainder. Each gives torch's result to the bit."""

import math

import torch

from neuroevo.compiler.expr import Expr, iterate, select

MAX_QUOTIENT = 2.0**25  # whose product with half of a float64's bits is exact
_EXPONENT, _MANTISSA = 0x7FF << 52, 2**52 - 1


def sign_bit(x: Expr) -> Expr:
    if not x.dtype.is_floating_point:
        return x < 0
    return x.bitcast(torch.int32 if x.dtype == torch.float32 else torch.int64) < 0


def copysign(x: Expr, y: Expr) -> Expr:
    return select(sign_bit(y), -abs(x), abs(x))


def floor(x: Expr) -> Expr:
    return x.apply("floor") if x.dtype.is_floating_point else x


def ceil(x: Expr) -> Expr:
    return -floor(-x)


def trunc(x: Expr) -> Expr:
    return select(x < 0, ceil(x), floor(x))


def nearest(x: Expr) -> Expr:
    """Halves go to the even side."""
    if not x.dtype.is_floating_point:
        return x
    # In a sum this large, floats lie one apart.
    large, size = 2.0**23 if x.dtype == torch.float32 else 2.0**52, abs(x)
    return copysign(select(size < large, size + large - large, size), x)


def truncated_quotient(a: Expr, b: Expr) -> Expr:
    return trunc(a / b) if a.dtype.is_floating_point else a.apply("quot", b)


def truncated_remainder(a: Expr, b: Expr) -> Expr:
    if not a.dtype.is_floating_point:
        return a.apply("rem", b)
    size, unit = (abs(x).to(torch.float64) for x in (a, b))
    rest = _small_remainder(iterate(_shrink, size, unit), unit, a.dtype == torch.float32)
    return copysign(rest.to(a.dtype), a)


def floored_remainder(a: Expr, b: Expr) -> Expr:
    rest = truncated_remainder(a, b)
    if not a.dtype.is_floating_point and b.op == "const" and b.payload > 0:
        return select(rest < 0, rest + b, rest).clamp(0, b - 1)  # which shows `bounds` the range
    return select(_overshot(rest, b), rest + b, rest)


def floored_quotient(a: Expr, b: Expr) -> Expr:
    rest = truncated_remainder(a, b)
    whole = (a - rest) / b if a.dtype.is_floating_point else a.apply("quot", b)
    whole = select(_overshot(rest, b), whole - 1, whole)
    if not a.dtype.is_floating_point:
        return whole
    rounded = select(whole - floor(whole) > 0.5, floor(whole) + 1, floor(whole))
    return select(b.eq(0), a / b, select(whole.eq(0), copysign(whole, a / b), rounded))


def high_half(x: Expr) -> Expr:
    """The first 26 bits of a float64."""
    return (x.bitcast(torch.int64) & -(2**27)).bitcast(torch.float64)


def _overshot(rest: Expr, b: Expr) -> Expr:
    return rest.ne(0) & ((rest < 0) ^ (b < 0))


def _small_remainder(size: Expr, unit: Expr, were_single: bool = False) -> Expr:
    """Of two float64 that are not negative, and whose quotient is at most `MAX_QUOTIENT`."""
    times = floor(size / unit)
    if were_single:
        return select(times.eq(0), size, size - times * unit)
    high = high_half(unit)
    rest = size - times * high - times * (unit - high)
    return select(times.eq(0), size, select(rest < 0, rest + unit, rest))


def _shrink(size: Expr, unit: Expr) -> tuple[Expr, Expr]:
    """Takes off whole multiples of `unit`, some 23 bits at a time."""
    normal = select(unit < 2.0**-1022, unit * 2.0**54, unit)
    bits = (size.bitcast(torch.int64) & _EXPONENT) | (normal.bitcast(torch.int64) & _MANTISSA)
    wanted = (size > unit * MAX_QUOTIENT) & (unit > 0) & (size > 2.0**-990) & (size < math.inf)
    return wanted, _small_remainder(size, bits.bitcast(torch.float64) * 2.0**-24)
