"""From what an environment returns to a network's inputs."""

import operator
from collections.abc import Callable
from functools import partial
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


def quick_writer(space: Space, inputs: np.ndarray) -> Callable[[Any], None]:
    """Writes what `to_inputs` would give. It may also raise for what is merely unusual."""
    if isinstance(space, spaces.Box) and space.dtype == np.float32 and len(space.shape) == 1:
        return partial(operator.setitem, inputs.data, slice(None))  # which checks dtype and shape
    if not isinstance(space, spaces.Discrete):
        return lambda observation: np.copyto(inputs, to_inputs(space, observation))
    start = int(space.start)

    def write_choice(observation: Any) -> None:
        if (choice := operator.index(observation) - start) < 0:
            raise IndexError
        inputs.fill(0)
        inputs[choice] = 1

    return write_choice
