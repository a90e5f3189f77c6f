"""Networks with a memory: Elman's (1990), and gated recurrent units (Cho et al. 2014)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from envs_torch import Observation, World
from envs_torch.settings import SettingError
from neuroevo.policies import cells
from neuroevo.policies.network import ACTIVATIONS, Network, cut, require_activation


@dataclass(frozen=True)
class Elman(Network):
    """Stacked cells, then a linear layer. The genome is their torch parameters, in order.

    The memory is the cells' outputs side by side, and is zero when an episode starts.
    """

    world: World
    hidden: tuple[int, ...] = (16,)
    output_activation: str = "identity"
    input_centre: dict[str, Any] = field(default_factory=dict, hash=False)
    input_scale: dict[str, Any] = field(default_factory=dict, hash=False)

    CELL: ClassVar[Callable[..., nn.Module]] = nn.RNNCell
    STEP: ClassVar[Callable[..., Tensor]] = staticmethod(cells.elman)
    GATES: ClassVar[int] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.hidden:
            raise SettingError("hidden", "must list at least one size, such as [16]")
        require_activation("output_activation", self.output_activation)

    @property
    def genes(self) -> int:
        return sum(map(math.prod, self._shapes()))

    def first_layer(self, genome: Tensor) -> tuple[Tensor, Tensor]:
        weight, _, bias, *_ = self._parameters(genome)
        return weight, bias

    def architecture(self) -> dict[str, Any]:
        return {
            "cell": type(self).CELL.__name__,
            "sizes": list(self.sizes),
            "output_activation": self.output_activation,
        }

    def start(self, genome: Tensor) -> Tensor:
        return genome.new_zeros(sum(self.hidden))

    def act(
        self, genome: Tensor, observation: Observation, memory: Tensor, key: Tensor
    ) -> tuple[Tensor, Tensor]:
        *recurrent, weight, bias = self._parameters(genome)
        signals = [self.signal(observation)]
        for layer, past in enumerate(memory.split(list(self.hidden))):
            signals.append(type(self).STEP(signals[-1], past, *recurrent[4 * layer :][:4]))
        action = ACTIVATIONS[self.output_activation](signals[-1] @ weight.T + bias)
        return action, torch.cat(signals[1:])

    def module(self, genome: Tensor) -> nn.Module:
        """The same network in plain torch layers, from observation and memory to both anew."""
        layers = [type(self).CELL(*sizes, device="meta") for sizes in pairwise(self.sizes[:-1])]
        head = nn.Linear(self.hidden[-1], self.sizes[-1], device="meta")
        network = RecurrentModule([*layers, head, ACTIVATIONS[self.output_activation]])
        parameters = (part.clone() for part in self._parameters(self.folded(genome)))
        weights = dict(zip(network.state_dict(), parameters, strict=True))
        network.load_state_dict(weights, assign=True)
        return network

    def _shapes(self) -> list[tuple[int, ...]]:
        shapes: list[tuple[int, ...]] = []
        for inputs, units in pairwise(self.sizes[:-1]):
            rows = self.GATES * units
            shapes += [(rows, inputs), (rows, units), (rows,), (rows,)]
        return [*shapes, (self.sizes[-1], self.hidden[-1]), self.sizes[-1:]]

    def _parameters(self, genome: Tensor) -> list[Tensor]:
        return cut(genome, self._shapes())


@dataclass(frozen=True)
class GRU(Elman):
    """Its gates let a unit hold a value for many steps."""

    CELL: ClassVar[Callable[..., nn.Module]] = nn.GRUCell
    STEP: ClassVar[Callable[..., Tensor]] = staticmethod(cells.gru)
    GATES: ClassVar[int] = 3


class RecurrentModule(nn.ModuleList):
    """Cells, a linear layer and its activation."""

    @property
    def memory_size(self) -> int:
        return sum(self._widths())

    def forward(self, observation: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        *stack, head, activation = self
        signals = [observation]
        for cell, past in zip(stack, memory.split(self._widths(), -1), strict=True):
            signals.append(cell(signals[-1], past))
        return activation(head(signals[-1])), torch.cat(signals[1:], -1)

    def _widths(self) -> list[int]:
        return [layer.hidden_size for layer in self if isinstance(layer, nn.RNNCellBase)]
