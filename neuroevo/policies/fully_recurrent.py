"""A network in which every unit reads every input and every unit (Williams and Zipser 1989)."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from envs_torch import Observation, World
from envs_torch.settings import SettingError
from neuroevo.policies import cells
from neuroevo.policies.network import Network, cut


@dataclass(frozen=True)
class FullyRecurrent(Network):
    """One tanh cell, whose first units are the outputs. The genome is its torch parameters."""

    world: World
    hidden: tuple[int, ...] = (4,)  # the units besides the outputs: one size, or none
    bias: bool = True  # without, mirrored inputs give the mirrored action
    input_centre: dict[str, Any] = field(default_factory=dict, hash=False)
    input_scale: dict[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.hidden) > 1:
            raise SettingError("hidden", f"must list one size or none, not {list(self.hidden)}")
        if self.input_centre and not self.bias:
            raise SettingError("input_centre", "needs bias=true, since exports fold it into that")

    @property
    def units(self) -> int:
        return sum(self.sizes[1:])

    @property
    def genes(self) -> int:
        return sum(map(math.prod, self._shapes()))

    def first_layer(self, genome: Tensor) -> tuple[Tensor, Tensor]:
        weight, _, *biases = cut(genome, self._shapes())
        return weight, biases[0] if biases else genome.new_zeros(self.units)

    def architecture(self) -> dict[str, Any]:
        return {"cell": "FullyRecurrent", "sizes": list(self.sizes), "bias": self.bias}

    def start(self, genome: Tensor) -> Tensor:
        return genome.new_zeros(self.units)

    def act(
        self, genome: Tensor, observation: Observation, memory: Tensor, key: Tensor
    ) -> tuple[Tensor, Tensor]:
        memory = cells.elman(self.signal(observation), memory, *cut(genome, self._shapes()))
        return memory[: self.sizes[-1]], memory

    def module(self, genome: Tensor) -> nn.Module:
        """The same network as a plain torch cell, from observation and memory to both anew."""
        network = _Cell(self.sizes[0], self.units, self.bias, self.sizes[-1])
        parameters = (part.clone() for part in cut(self.folded(genome), self._shapes()))
        weights = dict(zip(network.state_dict(), parameters, strict=True))
        network.load_state_dict(weights, assign=True)
        return network

    def _shapes(self) -> list[tuple[int, ...]]:
        units = self.units
        return [(units, self.sizes[0]), (units, units), *[(units,)] * (2 * self.bias)]


class _Cell(nn.RNNCell):
    def __init__(self, inputs: int, units: int, bias: bool, outputs: int) -> None:
        super().__init__(inputs, units, bias, device=torch.device("meta"))
        self.memory_size, self._outputs = units, outputs

    def forward(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        memory = super().forward(observation, memory)
        return memory[..., : self._outputs], memory
