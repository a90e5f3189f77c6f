"""From what an environment returns to a network's inputs."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces


def to_inputs(space: Space, observation: Any) -> np.ndarray:
    """As `spaces.flatten`, but it takes lists and any dtype, and raises for what does not fit."""
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return np.asarray(observation, space.dtype).reshape(space.shape).astype(np.float32).ravel()
    if isinstance(space, spaces.Tuple):
        return np.concatenate([to_inputs(*pair) for pair in zip(space, observation, strict=True)])
    if isinstance(space, spaces.Dict):
        return np.concatenate([to_inputs(part, observation[key]) for key, part in space.items()])
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        given: Any = np.reshape(observation, space.shape or ())
        observation = given.astype(space.dtype)
        if (observation != given).any() or not space.contains(observation):
            raise ValueError("no such choice")  # flatten would set another choice's input
    return np.array(spaces.flatten(space, observation), np.float32)
