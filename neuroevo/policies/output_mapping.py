"""Puts the mapping from a network's outputs to an outside environment's action into a module."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from neuroevo.policies.module import memory_size

TERMS = ("offset", "scale", "low", "high", "round")


def with_mapping(
    network: nn.Module, mapping: dict[str, list[Any]], shape: Sequence[int] | None
) -> nn.Module:
    """`mapping` lists the `TERMS` for each output. `shape` is the action's, if it is a lone Box."""
    kind = _RecurrentActor if memory_size(network) else _Actor
    return kind(network, _Mapping(mapping, shape))


class _Mapping(nn.Module):
    """Applies an `output_mapping`. A lone Box's action takes its shape, and is int64 if whole."""

    offset: Tensor
    scale: Tensor
    low: Tensor
    high: Tensor
    round: Tensor

    def __init__(self, mapping: dict[str, list[Any]], shape: Sequence[int] | None) -> None:
        super().__init__()
        for key in TERMS:
            dtype = torch.bool if key == "round" else torch.float32
            self.register_buffer(key, torch.tensor(mapping[key], dtype=dtype))
        self._rounds = any(mapping["round"])
        self._shape = None if shape is None else tuple(map(int, shape))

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
