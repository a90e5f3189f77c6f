"""What an export needs in order to play in the environment itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from torch import nn

from neuroevo.gym.as_world.actions import box_rule
from neuroevo.policies.output_mapping import TERMS
from neuroevo.policies.output_mapping import with_mapping as mapped

FLOAT_MAX = float(np.finfo(np.float32).max)  # for a missing bound, since JSON has no infinity


def describe_space(space: Space) -> dict[str, Any]:
    """Plain values that say which inputs or outputs stand for what."""
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "parts": {str(key): describe_space(space[key]) for key in space}}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "parts": list(map(describe_space, space))}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "shape": list(map(int, space.shape))}
    if isinstance(space, spaces.Box):
        return {"type": "Box", "shape": list(map(int, space.shape)), "dtype": str(space.dtype)}
    return {"type": type(space).__name__}


def output_mapping(space: Space, largest_bound: float | None) -> dict[str, list[Any]] | None:
    """For each output, the terms of `clip(offset + scale * output, low, high)`, and `round`.

    Outputs for choices and buttons pass unchanged, so a space without a Box needs none.
    """
    parts = list(_leaves(space))
    if not any(isinstance(part, spaces.Box) for part in parts):
        return None
    mapping: dict[str, list[Any]] = {key: [] for key in TERMS}
    for part in parts:
        count = spaces.flatdim(part)
        box = part if isinstance(part, spaces.Box) else spaces.Box(-np.inf, np.inf, (count,))
        offset, scale, whole = box_rule(box, largest_bound)
        for key, values in zip(mapping, (offset, scale, box.low, box.high), strict=False):
            mapping[key] += np.ravel(values).astype(float).clip(-FLOAT_MAX, FLOAT_MAX).tolist()
        mapping["round"] += [whole] * count
    return mapping


def with_mapping(network: nn.Module, space: Space, largest_bound: float | None) -> nn.Module:
    mapping = output_mapping(space, largest_bound)
    if mapping is None:
        return network
    return mapped(network, mapping, space.shape if isinstance(space, spaces.Box) else None)


def _leaves(space: Space) -> Iterator[Space]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _leaves(part)
    else:
        yield space
