"""Elementary functions of float64, as series. Python's own `math` computes in this type."""

import math
from fractions import Fraction
from functools import cache

import numpy as np
import torch

from neuroevo.compiler.bounds import bounds
from neuroevo.compiler.expr import INDEX, Expr, const, iterate, polynomial, select
from neuroevo.compiler.rounding import copysign, floor, high_half

Pair = tuple[Expr, Expr]  # a number and its rounding error, which together have twice the digits

LARGE_ANGLE = 2.0**26  # up to it, quarter turns times 27 bits of pi are exact
_BITS = 1280  # of the constants: enough to reduce the largest angle


def _inverse_series(x: int, sign: int) -> Fraction:
    """atan(1 / x) if `sign` is -1, and atanh(1 / x) if it is 1."""
    terms = (sign**n * (2**_BITS // (x ** (2 * n + 1) * (2 * n + 1))) for n in range(_BITS // 3))
    return Fraction(sum(terms), 2**_BITS)


@cache
def pi() -> Fraction:
    return 16 * _inverse_series(5, -1) - 4 * _inverse_series(239, -1)


@cache
def _ln2() -> Fraction:
    return 2 * _inverse_series(3, 1)


def _pieces(number: Fraction, count: int) -> list[float]:
    """Floats that add up to `number`. All but the last have 26 bits, so products are exact."""
    if count == 1:
        return [float(number)]
    mantissa, exponent = math.frexp(number)
    first = math.ldexp(round(mantissa * 2**26), exponent - 26)
    return [first, *_pieces(number - Fraction(first), count - 1)]


def _sum(a: Expr, b: Expr) -> Pair:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _product(a: Expr, b: Expr) -> Pair:
    """After Dekker, since not every processor has a fused multiply-add."""
    whole, a_high, b_high = a * b, high_half(a), high_half(b)
    a_low, b_low = a - a_high, b - b_high
    return whole, a_high * b_high - whole + a_high * b_low + a_low * b_high + a_low * b_low


def two_to(whole: Expr) -> Expr:
    return ((whole.to(INDEX).to(torch.int64) + 1023) << 52).bitcast(torch.float64)


def _scaled(x: Expr, whole: Expr) -> Expr:
    half = floor(whole * 0.5)  # two factors reach the subnormals and infinity
    return x * two_to(half) * two_to(whole - half)


def _exp_parts(x: Expr, error: Expr) -> tuple[Expr, Expr, Expr]:
    """n, r and a small s such that exp(x + error) = 2**n * (1 + r + s)."""
    high, low = _pieces(_ln2(), 2)
    whole = floor(x * (1 / math.log(2)) + 0.5)
    rest, slip = _sum(x - whole * high, error - whole * low)
    tail = polynomial([1 / math.factorial(n) for n in range(2, 15)], rest)
    return whole, rest, (rest * rest).fma(tail, slip.fma(rest, slip))


def _exp(x: Expr, error: Expr) -> Expr:
    whole, rest, small = _exp_parts(x.clamp(-750, 710), select(abs(x) < 750, error, 0))
    large, slip = _sum(x.like(1), rest)
    return _scaled(large + (slip + small), whole)


def exp(x: Expr) -> Expr:
    return _exp(x, x.like(0))


def exp2(x: Expr) -> Expr:
    x = x.clamp(-1080, 1025)
    whole = floor(x + 0.5)
    return _scaled(exp((x - whole) * math.log(2)), whole)


def expm1(x: Expr) -> Expr:
    whole, rest, small = _exp_parts(x.clamp(-40, 40), x.like(0))
    scale = two_to(whole)
    return select(x < 40, (scale - 1 + scale * rest) + scale * small, exp(x))


def tanh(x: Expr) -> Expr:
    grown = expm1(abs(x).apply("min", 20) * 2)
    return copysign(grown / (grown + 2), x)


def erf(x: Expr) -> Expr:
    """A series of positive terms near zero, and Laplace's continued fraction beyond."""
    size = abs(x).apply("min", 6)
    bell = exp(-(size * size)) * (1 / math.sqrt(math.pi))
    series = polynomial([2**n / math.prod(range(1, 2 * n + 2, 2)) for n in range(38)], size * size)
    fraction = size
    for n in range(36, 0, -1):
        fraction = size + (n / 2) / fraction
    return copysign(select(size < 2.5, bell * size * series * 2, 1 - bell / fraction), x)


def split(x: Expr) -> tuple[Expr, Expr]:
    """n and m such that x = 2**n * m, with m as near 1 as it can be. x must not be subnormal."""
    bits = x.bitcast(torch.int64)
    power = (bits - int(np.float64(0.5**0.5).view(np.int64))) >> 52
    return power.to(INDEX).to(torch.float64), (bits - (power << 52)).bitcast(torch.float64)


def _log_parts(x: Expr) -> tuple[Expr, Expr, Expr]:
    """n, r and a small s such that log(x) = n * log(2) + r + s."""
    subnormal = x < 2.0**-1022
    power, mantissa = split(select(subnormal, x * 2.0**54, x))
    above, (below, below_slip) = mantissa - 1, _sum(mantissa, x.like(1))
    ratio = above / below
    back, back_slip = _product(ratio, below)
    slip = (above - back - back_slip - ratio * below_slip) / below
    square = ratio * ratio
    tail = ratio * square * polynomial([2 / n for n in range(3, 27, 2)], square)
    return select(subnormal, power - 54, power), ratio * 2, slip.fma(square, slip).fma(2, tail)


def _log(x: Expr) -> Pair:
    (power, rest, small), (high, low) = _log_parts(x), _pieces(_ln2(), 2)
    large, slip = _sum(power * high, rest)
    return _sum(large, slip + small + power * low)


def logarithm(x: Expr, finite: Expr) -> Expr:
    """`finite`, or else what every logarithm is at 0, below it and at infinity."""
    special = select(x.eq(0), -math.inf, select(x < 0, math.nan, x))
    return select((x > 0) & (x < math.inf), finite, special)


def log(x: Expr) -> Expr:
    return logarithm(x, _log(x)[0])


def log2(x: Expr) -> Expr:
    power, rest, small = _log_parts(x)
    return logarithm(x, (rest + small).fma(1 / math.log(2), power))


def log10(x: Expr) -> Expr:
    """Exact at powers of ten."""
    factor = 1 / (3 * _ln2() + 2 * _inverse_series(9, 1))
    large, small = _log(x)
    whole, slip = _product(large, x.like(float(factor)))
    rest = large * float(factor - Fraction(float(factor))) + small * float(factor)
    return logarithm(x, whole + (slip + rest))


def positive_power(base: Expr, exponent: Expr) -> Expr:
    """The logarithm has spare digits, so that 7.0 ** 2.0 is 49."""
    large, small = _log(base)
    whole, slip = _product(logarithm(base, large), exponent)
    return _exp(whole, small.fma(exponent, slip))


def window(first: Expr, second: Expr, start: Expr) -> Expr:
    """The 64 bits from `start` on, of two int64 side by side."""
    return (first << start) | (((second >> 1) & (2**63 - 1)) >> (63 - start))


def _within_a_turn(angle: Expr) -> tuple[Expr, Expr]:
    """After Payne and Hanek: the mantissa times those 128 bits of 1 / (2 pi) that matter."""
    bits = angle.bitcast(torch.int64)
    mantissa = (bits & (2**52 - 1)) | 2**52
    start = (((bits >> 52) & 0x7FF) - 1075 + 64).apply("max", 0)
    turns = int(2**_BITS / (2 * pi()))
    table = [const(turns >> (_BITS - 64 * n), torch.int64) for n in range(19)]
    words = table[:3]
    for n in range(1, len(table) - 2):
        words = [select((start >> 6).eq(n), table[n + k], words[k]) for k in range(3)]
    high, low = (window(words[k], words[k + 1], start & 63) for k in (0, 1))
    carry = mantissa.to(torch.float64) * ((low >> 11) & (2**53 - 1)).to(torch.float64) * 2.0**-53
    rest = (mantissa * high + carry.to(torch.int64)).to(torch.float64) * (math.tau * 2.0**-64)
    return (abs(angle) > LARGE_ANGLE) & (abs(angle) < math.inf), select(bits < 0, -rest, rest)


def quadrant(x: Expr) -> tuple[Expr, Expr, Expr]:
    """The nearest number of quarter turns, and the sine and cosine of the rest."""
    if max(map(abs, bounds(x))) > LARGE_ANGLE:
        x = iterate(_within_a_turn, x)
    quarters, rest = floor(x * (2 / math.pi) + 0.5), x
    for piece in _pieces(pi() / 2, 4):
        rest = rest - quarters * piece
    square = rest * rest
    sine, cosine = (
        polynomial([(-1) ** n / math.factorial(2 * n + odd) for n in range(1, 10)], square)
        for odd in (1, 0)
    )
    return quarters, (rest * square).fma(sine, rest), square.fma(cosine, 1)


def small_atan(slope: Expr) -> Expr:
    """Of a slope from 0 to 1."""
    steep = slope > math.tan(math.pi / 8)
    rest = select(steep, (slope - 1) / (slope + 1), slope)
    tail = polynomial([(-1) ** n / (2 * n + 1) for n in range(1, 22)], rest * rest)
    angle = (rest * rest * rest).fma(tail, rest)
    return select(steep, angle + math.pi / 4, angle)
