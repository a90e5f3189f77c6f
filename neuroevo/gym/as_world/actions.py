"""From a network's outputs to an action of any Gymnasium space of fixed size."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor

LARGEST_BOUND = 1e6
UNSCALED = 0.0  # in place of a largest bound: the outputs are the action itself

Decoder = Callable[[np.ndarray], Any]


class BoxRule(NamedTuple):
    """An action is `offset + scale * output`, rounded if `whole`, and clipped to the bounds."""

    offset: np.ndarray
    scale: np.ndarray
    whole: bool


def box_rule(space: spaces.Box, largest_bound: float | None) -> BoxRule:
    """±1 reach the bounds. Where one is missing, outputs count from the allowed action nearest 0.

    Many environments say "no bound" with a huge number, by which no network could be scaled.
    """
    whole = not np.issubdtype(space.dtype, np.floating)
    if largest_bound == UNSCALED:
        return BoxRule(np.zeros(space.shape, np.float32), np.ones(space.shape, np.float32), whole)
    bounded = space.bounded_below & space.bounded_above
    if largest_bound is not None:
        low, high = space.low.astype(np.float64), space.high.astype(np.float64)
        # Relative to the other bound, so that a narrow range far from 0 stays a range.
        bounded &= high / largest_bound <= np.maximum(1, low)
        bounded &= -low / largest_bound <= np.maximum(1, -high)
    low, high = np.where(bounded, space.low, -1.0), np.where(bounded, space.high, 1.0)
    offset = high / 2 + low / 2
    if largest_bound is not None:
        offset = np.clip(offset, space.low, space.high)
    return BoxRule(offset, high / 2 - low / 2, whole)


def decoder(space: Space, largest_bound: float | None = LARGEST_BOUND) -> Decoder:
    """A function from `flatdim(space)` outputs to an action. The highest output picks a choice."""
    if isinstance(space, spaces.Discrete):
        start = int(space.start)
        return lambda outputs: start + int(outputs.argmax())
    if isinstance(space, spaces.Box):
        return _box_decoder(space, box_rule(space, largest_bound))
    if isinstance(space, spaces.MultiBinary):
        return lambda outputs: (outputs > 0).astype(space.dtype).reshape(space.shape)
    if isinstance(space, spaces.MultiDiscrete):
        return _choices_decoder(space)
    if isinstance(space, spaces.Tuple):
        decoders = [decoder(part, largest_bound) for part in space]
        parts = list(zip(decoders, _slices(list(map(spaces.flatdim, space))), strict=True))
        return lambda outputs: tuple(decode(outputs[own]) for decode, own in parts)
    if isinstance(space, spaces.Dict):
        values = decoder(spaces.Tuple(space.values()), largest_bound)
        return lambda outputs: dict(zip(space.keys(), values(outputs), strict=True))
    raise TypeError(f"a network cannot act in {space}")


def torch_decoder(space: Space, largest_bound: float | None) -> Callable[[Tensor], Tensor] | None:
    """`decoder` for a kernel, bit for bit, in the two spaces of the quickest environments."""
    if isinstance(space, spaces.Discrete):
        return lambda outputs: int(space.start) + outputs.argmax()
    if not (isinstance(space, spaces.Box) and space.dtype == np.float32):
        return None
    terms = *box_rule(space, largest_bound)[:2], space.low, space.high
    offset, scale, low, high = (torch.tensor(term, dtype=torch.float32) for term in terms)
    return lambda outputs: (offset + scale * outputs.view(space.shape)).maximum(low).minimum(high)


def _box_decoder(space: spaces.Box, rule: BoxRule) -> Decoder:
    offset, scale, whole = rule
    low, high, shape, dtype = space.low, space.high, space.shape, space.dtype

    def decode(outputs: np.ndarray) -> np.ndarray:
        action = offset + scale * (outputs if len(shape) == 1 else outputs.reshape(shape))
        action = action.round() if whole else action
        return np.asarray(np.minimum(np.maximum(action, low), high), dtype)

    return decode


def _choices_decoder(space: spaces.MultiDiscrete) -> Decoder:
    slices = _slices(space.nvec.flatten().tolist())

    def decode(outputs: np.ndarray) -> np.ndarray:
        choices = np.reshape([outputs[own].argmax() for own in slices], space.shape)
        return (space.start + choices).astype(space.dtype)

    return decode


def _slices(sizes: list[int]) -> list[slice]:
    ends = np.cumsum(sizes).tolist()
    return [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
