"""Counter-based random numbers: each is a pure function of an int64 key.

A key gives the same numbers every time, so use it once and derive others with `fold` or `split`.
Keys may be batched: a draw of `shape` from keys of shape `K` has the shape `K + shape`.
"""

import math

import torch
from torch import Tensor

Shape = tuple[int, ...]


def _signed(value: int, width: int) -> int:
    return (value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


def _xor_shift(value: Tensor, by: int, width: int) -> Tensor:
    # torch shifts signed integers, so the copies of the sign bit are masked off.
    return value ^ ((value >> by) & (2 ** (width - by) - 1))


def seed_key(seed: int) -> Tensor:
    """The key at the root of a seed's numbers."""
    return fold(torch.tensor(_signed(seed, 64)), 0)


def fold(key: Tensor, number: int | Tensor) -> Tensor:
    """An independent key for each `number`, by the SplitMix64 mixing function."""
    golden = _signed(0x9E3779B97F4A7C15, 64)
    if isinstance(number, Tensor):
        # In halves, for the reason given in `bits`.
        count = number.long() + 1
        key = key + ((count * (golden >> 32)) << 32) + count * (golden & 0xFFFFFFFF)
    else:
        key = key + _signed((number + 1) * golden, 64)
    key = _xor_shift(key, 30, 64) * _signed(0xBF58476D1CE4E5B9, 64)
    key = _xor_shift(key, 27, 64) * _signed(0x94D049BB133111EB, 64)
    return _xor_shift(key, 31, 64)


def split(key: Tensor, count: int) -> tuple[Tensor, ...]:
    """`count` independent keys."""
    return tuple(fold(key, number) for number in range(count))


def bits(key: Tensor, shape: Shape = ()) -> Tensor:
    """Uniform int32 values. The mixing is 32 bits wide, which vectorises on every device."""
    key = key.reshape(key.shape + (1,) * len(shape))
    counter = torch.arange(math.prod(shape), device=key.device).reshape(shape)
    # torch.compile makes the counter a C++ loop's. If its product overflowed, that would not end.
    mixed = key.int() + (counter * 0x9E3779B9).int()
    mixed = (_xor_shift(mixed, 16, 32) * 0x21F0AAAD) ^ (key >> 32).int()
    mixed = _xor_shift(mixed, 15, 32) * 0x735A2D97
    return _xor_shift(mixed, 15, 32)


def uniform(
    key: Tensor, shape: Shape = (), low: float | Tensor = 0.0, high: float | Tensor = 1.0
) -> Tensor:
    """Uniform float32 values from `low` up to `high`."""
    unit = (bits(key, shape) & 0xFFFFFF).float() * 2.0**-24
    return low + unit * (high - low)


def normal(key: Tensor, shape: Shape = ()) -> Tensor:
    """Standard normal values, by the Box-Muller transform."""
    radius_key, angle_key = split(key, 2)
    radius = torch.sqrt(-2 * torch.log(1 - uniform(radius_key, shape)))
    return radius * torch.cos(uniform(angle_key, shape, -math.pi, math.pi))


def integers(key: Tensor, shape: Shape, low: int | Tensor, high: int | Tensor) -> Tensor:
    """Uniform int64 values from `low` to `high` - 1."""
    return low + (((bits(key, shape).long() & 0xFFFFFFFF) * (high - low)) >> 32)


def choice(key: Tensor, allowed: Tensor) -> Tensor:
    """A uniform index among the true entries of the last axis; 0 if there is none."""
    lots = bits(key, allowed.shape[-1:]) & 0x7FFFFFFF
    return torch.where(allowed, lots, -1).argmax(-1)


def categorical(key: Tensor, logits: Tensor) -> Tensor:
    """An index of the last axis, drawn from the softmax of `logits`."""
    cumulative = torch.softmax(logits, -1).cumsum(-1)
    return (cumulative[..., :-1] <= uniform(key, (1,))).sum(-1)
