"""Splits a float32 angle into the nearest number of quarter turns and the rest, in two ways."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction

import torch

from neuroevo.compiler import float64
from neuroevo.compiler.bounds import bounds
from neuroevo.compiler.expr import INDEX, Expr, const, iterate, select

ROUNDER = 1.5 * 2**23  # adding it rounds a float32 to an integer, held in the low bits
LARGE_IN_FLOAT64 = 2.0**26  # beyond it, float64 holds too few digits of pi
LARGE_IN_FLOAT32 = 2.0**12  # up to it, the quarter turns times 12 bits of pi are exact
_UNREDUCED = -1

_float64_is_slow = ContextVar("float64_is_slow", default=False)


@contextmanager
def avoiding_float64(avoid: bool) -> Iterator[None]:
    """For what is traced inside. Most GPUs run float64 at a 64th of float32's speed."""
    token = _float64_is_slow.set(avoid)
    try:
        yield
    finally:
        _float64_is_slow.reset(token)


def reduced(x: Expr) -> tuple[Expr, Expr]:
    """Only the last two bits of the quarter turns count."""
    return (_in_float32 if _float64_is_slow.get() else _in_float64)(x)


def _in_float64(x: Expr) -> tuple[Expr, Expr]:
    wide = x.to(torch.float64)
    if max(map(abs, bounds(x))) > LARGE_IN_FLOAT64:
        wide = iterate(_within_a_few_turns, wide)
    quarters = wide.fma(2 / math.pi, 0.5).apply("floor")
    return quarters, quarters.fma(-math.pi / 2, wide).to(x.dtype).clamp(-1, 1)


def _within_a_few_turns(angle: Expr) -> tuple[Expr, Expr]:
    """After Payne and Hanek. A float32 times 28 bits of 1 / (2 pi) is exact in float64."""
    turns, digits = angle.like(0), int(2**256 / (2 * float64.pi()))
    for shift in range(228, 32, -28):
        product = angle * ((digits >> shift) % 2**28 * 2.0 ** (shift - 256))
        turns += product - product.apply("floor")
    return abs(angle) > LARGE_IN_FLOAT64, turns * math.tau


def _in_float32(x: Expr) -> tuple[Expr, Expr]:
    """After Cody and Waite: pi / 2 is taken off in pieces."""
    shifted = x.fma(2 / math.pi, ROUNDER)
    whole, rest, left = shifted - ROUNDER, x, float64.pi() / 2
    for bits in (11, 23, 35, 64):
        piece = round(left * 2**bits)
        rest, left = whole.fma(-piece / 2**bits, rest), left - Fraction(piece, 2**bits)
    quarters = shifted.bitcast(INDEX)
    if max(map(abs, bounds(x))) <= LARGE_IN_FLOAT32:
        return quarters, rest
    large = (abs(x) > LARGE_IN_FLOAT32) & (abs(x) < math.inf)
    both = iterate(_in_integers, _packed(select(large, _UNREDUCED, quarters & 3), rest), x)
    return (both >> 32).to(INDEX), both.to(INDEX).bitcast(x.dtype)


def _in_integers(both: Expr, x: Expr) -> tuple[Expr, Expr]:
    """After Payne and Hanek: the mantissa times those 96 bits of 1 / (2 pi) that matter."""
    bits = x.bitcast(INDEX)
    mantissa = ((bits & (2**23 - 1)) | 2**23).to(torch.int64)
    start = (((bits >> 23) & 0xFF) - 127).to(torch.int64)  # x is mantissa * 2**(start - 23)
    digits = int(2 ** (256 - 23) / (2 * float64.pi()))
    table = [const(digits >> shift, torch.int64) for shift in (192, 128, 64, 0)]
    words = [select(start < 64, table[n], table[n + 1]) for n in range(3)]
    high, low = (float64.window(words[n], words[n + 1], start & 63) for n in (0, 1))
    turns = mantissa * high + ((mantissa * ((low >> 32) & (2**32 - 1))) >> 32)  # in 2**-64ths
    turns = select(bits < 0, -turns, turns)
    rest = (turns << 2).to(x.dtype) * (math.pi / 2 * 2.0**-64)
    return both < 0, _packed(((turns + 2**61) >> 62) & 3, rest)


def _packed(quarters: Expr, rest: Expr) -> Expr:
    """`iterate` carries one value."""
    return (quarters.to(torch.int64) << 32) | (rest.bitcast(INDEX).to(torch.int64) & (2**32 - 1))
