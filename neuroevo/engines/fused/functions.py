"""Elementary functions of float32, as polynomials that vectorise on every target."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from numpy.polynomial import Chebyshev, Polynomial

from neuroevo.engines.fused.errors import FusionError
from neuroevo.engines.fused.expr import INDEX, Expr, select

LN2 = math.log(2)
LN2_HIGH = 0.693359375  # few bits, so that its multiples are exact
ROUNDER = 1.5 * 2**23  # adding it rounds a float32 to an integer, held in the low bits
# tanh(x) / x as a constant plus a ratio of polynomials in x²: the minimax fit up to x = 9.02.
# Beyond that it makes tanh exceed 1.
_TANH_CONSTANT = 0.017180758
_TANH_RATIO = (
    (1261613.2, 161486.22, 3918.7007, 19.236784),
    (1283667.6, 599678.25, 33226.88, 422.13477, 1),
)


@cache
def _fit(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    fit = Chebyshev.interpolate(np.vectorize(function), degree, domain=[low, high])
    return list(fit.convert(kind=Polynomial).coef.real)


def _approximate(
    function: Callable[[float], float], x: Expr, low: float, high: float, degree: int
) -> Expr:
    """The near-minimax polynomial of `function` on [low, high], at `x`."""
    return _polynomial(_fit(function, low, high, degree), x)


def _polynomial(coefficients: Sequence[float], x: Expr) -> Expr:
    if x.dtype != torch.float32:
        raise FusionError("exp, log, tanh and trigonometry fuse in float32 only")
    *lower, total = map(x.like, coefficients)
    for coefficient in reversed(lower):
        total = x + coefficient if total is x.like(1) else total.fma(x, coefficient)
    return total


# What is left of each function beyond its first terms, which are added exactly.
def _exp_tail(r: float) -> float:
    return sum(r**n / math.factorial(n + 2) for n in range(12))


def _log_tail(square: float) -> float:
    return (math.atanh(square**0.5) / square**0.5 - 1) / square


def _sin_tail(square: float) -> float:
    return (math.sin(square**0.5) / square**0.5 - 1) / square


def _cos_tail(square: float) -> float:
    return (math.cos(square**0.5) - 1) / square


def _atan_tail(square: float) -> float:
    return (math.atan(square**0.5) / square**0.5 - 1) / square


def _erf_as_tanh(square: float) -> float:
    return math.log(2 / math.erfc(square**0.5) - 1) / (2 * square**0.5)


def _exp_parts(x: Expr) -> tuple[Expr, Expr]:
    """n and f such that exp(x) = 2**n * (1 + f)."""
    shifted = x.fma(1 / LN2, ROUNDER)
    whole = shifted - ROUNDER
    rest = whole.fma(LN2_HIGH - LN2, whole.fma(-LN2_HIGH, x))
    fraction = (rest * rest).fma(_approximate(_exp_tail, rest, -LN2 / 2, LN2 / 2, 4), rest)
    return shifted.bitcast(INDEX) - int(np.float32(ROUNDER).view(np.int32)), fraction


def _two_to(power: Expr) -> Expr:
    return ((power + 127) << 23).bitcast(torch.float32)


def exp(x: Expr) -> Expr:
    power, fraction = _exp_parts(x.clamp(-104, 89))
    half = power >> 1  # two factors reach the subnormals and infinity
    return (fraction + 1) * _two_to(half) * _two_to(power - half)


def exp2(x: Expr) -> Expr:
    """Exact at whole numbers."""
    x = x.clamp(-151, 129)
    whole = (x + 0.5).apply("floor")
    half = whole.to(INDEX) >> 1
    return exp((x - whole) * LN2) * _two_to(half) * _two_to(whole.to(INDEX) - half)


def _small_expm1(x: Expr) -> Expr:
    power, fraction = _exp_parts(x)
    return _two_to(power).fma(fraction, _two_to(power) - 1)


def expm1(x: Expr) -> Expr:
    return select(abs(x) < 20, _small_expm1(x), exp(x) - 1)


def tanh(x: Expr) -> Expr:
    square = (x * x).apply("min", 100)
    above, below = (_polynomial(coefficients, square) for coefficients in _TANH_RATIO)
    return (x * (above / below + _TANH_CONSTANT)).clamp(-1, 1)


def sigmoid(x: Expr) -> Expr:
    return 1 / (exp(-x) + 1)


def erf(x: Expr) -> Expr:
    x = x.clamp(-4, 4)
    return tanh(x * _approximate(_erf_as_tanh, x * x, 0, 16, 12))


def log(x: Expr) -> Expr:
    return _logarithm(x, lambda power, rest: power.fma(LN2, rest))


def log2(x: Expr) -> Expr:
    """Exact at powers of two."""
    return _logarithm(x, lambda power, rest: rest.fma(1 / LN2, power))


def _logarithm(x: Expr, combine: Callable[[Expr, Expr], Expr]) -> Expr:
    """`combine` is given n and r such that x = 2**n * exp(r)."""
    subnormal = x < 2.0**-126
    bits = select(subnormal, x * 2.0**23, x).to(torch.float32).bitcast(INDEX)
    power = (bits - int(np.float32(0.5**0.5).view(np.int32))) >> 23
    mantissa = (bits - (power << 23)).bitcast(torch.float32).to(x.dtype)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    near_one = (ratio * square).fma(_approximate(_log_tail, square, 0, 0.03, 2), ratio) * 2
    finite = combine(select(subnormal, power - 23, power).to(x.dtype), near_one)
    special = select(x.eq(0), -math.inf, select(x < 0, math.nan, x))
    return select((x > 0) & (x < math.inf), finite, special)


def log1p(x: Expr) -> Expr:
    rounded = x + 1
    return select(rounded.eq(1) | x.eq(math.inf), x, log(rounded) * (x / (rounded - 1)))


def _sine(x: Expr, quarter_turns: int) -> Expr:
    wide = x.to(torch.float64)  # keeps the remainder accurate for large angles
    quarters = wide.fma(2 / math.pi, 0.5).apply("floor")
    rest = quarters.fma(-math.pi / 2, wide).to(x.dtype).clamp(-1, 1)
    square, limit = rest * rest, (math.pi / 4) ** 2
    sine = (rest * square).fma(_approximate(_sin_tail, square, 0, limit, 2), rest)
    cosine = square.fma(_approximate(_cos_tail, square, 0, limit, 3), 1)
    quadrant = quarters.to(INDEX) + quarter_turns
    value = select((quadrant & 1).eq(0), sine, cosine)
    return select((quadrant & 2).eq(0), value, -value)


def sin(x: Expr) -> Expr:
    return _sine(x, 0)


def cos(x: Expr) -> Expr:
    return _sine(x, 1)


def sign_bit(x: Expr) -> Expr:
    if not x.dtype.is_floating_point:
        return x < 0
    return x.bitcast(INDEX if x.dtype == torch.float32 else torch.int64) < 0


def atan2(y: Expr, x: Expr) -> Expr:
    rise, run = abs(y), abs(x)
    steep = rise > run
    slope = select(steep, run, rise) / select(steep, rise, run)
    slope = select(rise.eq(run), rise.ne(0).to(x.dtype), slope)
    square = slope * slope
    angle = (slope * square).fma(_approximate(_atan_tail, square, 0, 1, 8), slope)
    angle = select(steep, math.pi / 2 - angle, angle)
    angle = select(sign_bit(x), math.pi - angle, angle)
    return select(sign_bit(y), -angle, angle)


def power(base: Expr, exponent: Expr) -> Expr:
    if exponent.op == "const":
        if exponent.payload < 0 and base.dtype.is_floating_point:
            return 1 / power(base, base.like(-exponent.payload))
        if exponent.payload == 0.5:
            return base.apply("sqrt")
        if exponent.payload in range(17):
            return math.prod([base] * int(exponent.payload), start=base.like(1))
    if not base.dtype.is_floating_point:
        raise FusionError("an integer's power fuses only with a constant exponent from 0 to 16")
    if base is base.like(2):
        return exp2(exponent)
    size = exp(exponent * log(abs(base)))
    odd = (exponent * 0.5).apply("floor").ne(exponent * 0.5)
    of_negative = select(exponent.apply("floor").eq(exponent), select(odd, -size, size), math.nan)
    return select(exponent.eq(0) | base.eq(1), 1, select(base < 0, of_negative, size))
