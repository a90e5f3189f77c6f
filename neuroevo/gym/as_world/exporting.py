"""What an export needs in order to play in the environment itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from neuroevo.gym.as_world.actions import box_rule
from neuroevo.policies.module import memory_size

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
    mapping: dict[str, list[Any]] = {key: [] for key in ("offset", "scale", "low", "high", "round")}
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
    kind = _RecurrentActor if memory_size(network) else _Actor
    return kind(network, _Mapping(space, mapping))


def _leaves(space: Space) -> Iterator[Space]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _leaves(part)
    else:
        yield space


class _Mapping(nn.Module):
    """Applies an `output_mapping`. A lone Box's action takes its shape, and is int64 if whole."""

    offset: Tensor
    scale: Tensor
    low: Tensor
    high: Tensor
    round: Tensor

    def __init__(self, space: Space, mapping: dict[str, list[Any]]) -> None:
        super().__init__()
        for key, values in mapping.items():
            dtype = torch.bool if key == "round" else torch.float32
            self.register_buffer(key, torch.tensor(values, dtype=dtype))
        self._rounds = any(mapping["round"])
        self._shape = tuple(map(int, space.shape)) if isinstance(space, spaces.Box) else None

    def forward(self, outputs: Tensor) -> Tensor:
        action = self.offset + self.scale * outputs
        if self._rounds:
            action = torch.where(self.round, action.round(), action)
        action = action.maximum(self.low).minimum(self.high)
        if self._shape is None:
            return action
        action = action.reshape(action.shape[:-1] + self._shape)
        return action.long() if self._rounds else action


class _Actor(nn.Module):
    def __init__(self, network: nn.Module, mapping: _Mapping) -> None:
        super().__init__()
        self.network, self.mapping, self.memory_size = network, mapping, memory_size(network)

    def forward(self, observation: Tensor) -> Any:
        return self.mapping(self.network(observation))


class _RecurrentActor(_Actor):
    def forward(self, observation: Tensor, memory: Tensor) -> Any:  # type: ignore[override]
        outputs, memory = self.network(observation, memory)
        return self.mapping(outputs), memory
