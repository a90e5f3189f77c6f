"""Elementary functions, as polynomials that vectorise on every target. These are for float32."""

import math
from collections.abc import Callable
from functools import cache, wraps

import numpy as np
import torch
from numpy.polynomial import Chebyshev, Polynomial

from neuroevo.compiler import float64
from neuroevo.compiler.angles import ROUNDER, reduced
from neuroevo.compiler.errors import FusionError
from neuroevo.compiler.expr import INDEX, Expr, polynomial, select
from neuroevo.compiler.rounding import copysign, sign_bit

LN2 = math.log(2)
LN2_HIGH = 0.693359375  # few bits, so that its multiples are exact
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
    return polynomial(_fit(function, low, high, degree), x)


def _or_float64(single: Callable[[Expr], Expr]) -> Callable[[Expr], Expr]:
    """Hands a float64 to the function of the same name for that type."""
    double = getattr(float64, single.__name__)
    return wraps(single)(lambda x: (double if x.dtype == torch.float64 else single)(x))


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


@_or_float64
def exp(x: Expr) -> Expr:
    power, fraction = _exp_parts(x.clamp(-104, 89))
    half = power >> 1  # two factors reach the subnormals and infinity
    return (fraction + 1) * _two_to(half) * _two_to(power - half)


@_or_float64
def exp2(x: Expr) -> Expr:
    """Exact at whole numbers."""
    x = x.clamp(-151, 129)
    whole = (x + 0.5).apply("floor")
    half = whole.to(INDEX) >> 1
    return exp((x - whole) * LN2) * _two_to(half) * _two_to(whole.to(INDEX) - half)


def _small_expm1(x: Expr) -> Expr:
    power, fraction = _exp_parts(x)
    return _two_to(power).fma(fraction, _two_to(power) - 1)


@_or_float64
def expm1(x: Expr) -> Expr:
    return select(abs(x) < 20, _small_expm1(x), exp(x) - 1)


@_or_float64
def tanh(x: Expr) -> Expr:
    square = (x * x).apply("min", 100)
    above, below = (polynomial(coefficients, square) for coefficients in _TANH_RATIO)
    return (x * (above / below + _TANH_CONSTANT)).clamp(-1, 1)


def sigmoid(x: Expr) -> Expr:
    return 1 / (exp(-x) + 1)


@_or_float64
def erf(x: Expr) -> Expr:
    x = x.clamp(-4, 4)
    return tanh(x * _approximate(_erf_as_tanh, x * x, 0, 16, 12))


@_or_float64
def log(x: Expr) -> Expr:
    return _logarithm(x, lambda power, rest: power.fma(LN2, rest))


@_or_float64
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
    return float64.logarithm(x, finite)


def _wide_log2(x: Expr) -> Expr:
    """Of a float32, as a float64 that is good to twelve digits."""
    wide = x.to(torch.float64)
    power, mantissa = float64.split(wide)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = polynomial([2 / (LN2 * n) for n in range(1, 16, 2)], ratio * ratio)
    return float64.logarithm(wide, ratio.fma(series, power))


def _wide_exp2(x: Expr) -> Expr:
    """Of a float64, good to twelve digits wherever a float32 can hold the result."""
    x = x.clamp(-200, 200)
    whole = (x + 0.5).apply("floor")
    series = polynomial([LN2**n / math.factorial(n) for n in range(11)], x - whole)
    return series * float64.two_to(whole)


@_or_float64
def log10(x: Expr) -> Expr:
    """Exact at powers of ten."""
    return (_wide_log2(x) * math.log10(2)).to(x.dtype)


def log1p(x: Expr) -> Expr:
    rounded = x + 1
    return select(rounded.eq(1) | x.eq(math.inf), x, log(rounded) * (x / (rounded - 1)))


def _quadrant(x: Expr) -> tuple[Expr, Expr, Expr]:
    """The nearest number of quarter turns, and the sine and cosine of the rest."""
    quarters, rest = reduced(x)
    square, limit = rest * rest, (math.pi / 4) ** 2
    sine = (rest * square).fma(_approximate(_sin_tail, square, 0, limit, 2), rest)
    cosine = square.fma(_approximate(_cos_tail, square, 0, limit, 3), 1)
    return quarters, sine, cosine


def _sine(x: Expr, quarter_turns: int) -> Expr:
    quarters, sine, cosine = (float64.quadrant if x.dtype == torch.float64 else _quadrant)(x)
    quadrant = quarters.to(INDEX) + quarter_turns
    value = select((quadrant & 1).eq(0), sine, cosine)
    return select((quadrant & 2).eq(0), value, -value)


def sin(x: Expr) -> Expr:
    return _sine(x, 0)


def cos(x: Expr) -> Expr:
    return _sine(x, 1)


def _small_atan(slope: Expr) -> Expr:
    square = slope * slope
    return (slope * square).fma(_approximate(_atan_tail, square, 0, 1, 8), slope)


def atan2(y: Expr, x: Expr) -> Expr:
    rise, run = abs(y), abs(x)
    steep = rise > run
    slope = select(steep, run, rise) / select(steep, rise, run)
    slope = select(rise.eq(run), rise.ne(0).to(x.dtype), slope)
    angle = (float64.small_atan if x.dtype == torch.float64 else _small_atan)(slope)
    angle = select(steep, math.pi / 2 - angle, angle)
    angle = select(sign_bit(x), math.pi - angle, angle)
    return select(sign_bit(y), -angle, angle)


def _half_exp(x: Expr) -> Expr:
    root = exp(abs(x) * 0.5)  # exp itself would overflow first
    return root * 0.5 * root


def sinh(x: Expr) -> Expr:
    grown = expm1(abs(x))
    return copysign(select(abs(x) < 20, (grown + grown / (grown + 1)) * 0.5, _half_exp(x)), x)


def cosh(x: Expr) -> Expr:
    return _half_exp(x) + 0.25 / _half_exp(x)


def asinh(x: Expr) -> Expr:
    near = log1p(abs(x) + x * x / ((x * x + 1).apply("sqrt") + 1))
    return copysign(select(abs(x) < 1e9, near, log(abs(x)) + LN2), x)


def acosh(x: Expr) -> Expr:
    near = log1p(x - 1 + (x - 1).apply("sqrt") * (x + 1).apply("sqrt"))
    return select(x < 1e9, near, log(x) + LN2)


def atanh(x: Expr) -> Expr:
    return copysign(log1p(abs(x) * 2 / (1 - abs(x))) * 0.5, x)


def hypot(x: Expr, y: Expr) -> Expr:
    """Scaled by a power of two where the squares would overflow or vanish."""
    limit, factor = (2.0**50, 2.0**90) if x.dtype == torch.float32 else (2.0**500, 2.0**600)
    size = abs(x) + abs(y)
    scale = select(size > limit, 1 / factor, select(size < 1 / limit, factor, x.like(1)))
    a, b = x * scale, y * scale
    infinite = abs(x).eq(math.inf) | abs(y).eq(math.inf)
    return select(infinite, math.inf, (a * a + b * b).apply("sqrt") / scale)


def power(base: Expr, exponent: Expr) -> Expr:
    if exponent.op == "const":
        if exponent.payload in (-0.5, -1, -2) and base.dtype.is_floating_point:
            return 1 / power(base, base.like(-exponent.payload))
        if exponent.payload == 0.5:
            return base.apply("sqrt")
        if exponent.payload in range(17):
            return math.prod([base] * int(exponent.payload), start=base.like(1))
    if not base.dtype.is_floating_point:
        raise FusionError("an integer's power fuses only with a constant exponent from 0 to 16")
    if base is base.like(2):
        return exp2(exponent)
    if base.dtype == torch.float64:
        size = float64.positive_power(abs(base), exponent)
    else:  # in float64, so that 7.0 ** 2.0 is 49 and not just below it
        size = _wide_exp2(exponent.to(torch.float64) * _wide_log2(abs(base))).to(base.dtype)
    size = select(exponent.eq(0) | abs(base).eq(1), 1, size)
    whole = exponent.apply("floor").eq(exponent)
    odd = whole & (exponent * 0.5).apply("floor").ne(exponent * 0.5)
    undefined = ~whole & (base < 0) & (base > -math.inf)
    return select(undefined, math.nan, select(odd & sign_bit(base), -size, size))
