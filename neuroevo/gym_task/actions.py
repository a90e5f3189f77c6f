"""From a network's outputs to an action of any Gymnasium space of fixed size."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces


def to_action(space: Space, outputs: np.ndarray) -> Any:
    """`outputs` has `flatdim(space)` numbers. The highest picks a choice; ±1 reach a bound."""
    if isinstance(space, spaces.Discrete):
        return int(space.start + outputs.argmax())
    if isinstance(space, spaces.Box):
        return _within(space, outputs.reshape(space.shape))
    if isinstance(space, spaces.MultiBinary):
        return (outputs > 0).astype(space.dtype).reshape(space.shape)
    if isinstance(space, spaces.MultiDiscrete):
        choices = [part.argmax() for part in _split(outputs, space.nvec.flatten())]
        return (space.start + np.reshape(choices, space.shape)).astype(space.dtype)
    if isinstance(space, spaces.Tuple):
        return tuple(map(to_action, space, _split(outputs, list(map(spaces.flatdim, space)))))
    if isinstance(space, spaces.Dict):
        return dict(
            zip(space.keys(), to_action(spaces.Tuple(space.values()), outputs), strict=True)
        )
    raise TypeError(f"a network cannot act in {space}")


def _within(space: spaces.Box, outputs: np.ndarray) -> np.ndarray:
    bounded = space.bounded_below & space.bounded_above
    low, high = np.where(bounded, space.low, -1.0), np.where(bounded, space.high, 1.0)
    action = (high / 2 + low / 2) + (high / 2 - low / 2) * outputs
    whole = not np.issubdtype(space.dtype, np.floating)
    return np.asarray(
        (action.round() if whole else action).clip(space.low, space.high), space.dtype
    )


def _split(outputs: np.ndarray, sizes: Any) -> list[np.ndarray]:
    return np.split(outputs, np.cumsum(sizes)[:-1])
