"""A feed-forward network."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from envs_torch import Observation, World
from envs_torch.settings import SettingError
from neuroevo.policies.network import ACTIVATIONS, Network, require_activation


@dataclass(frozen=True)
class MLP(Network):
    """The genome is each layer's weight, then its bias, in order."""

    world: World
    hidden: tuple[int, ...] = (16,)
    activation: str | tuple[str, ...] = "tanh"  # one for all hidden layers, or one for each
    output_activation: str = "identity"
    input_centre: dict[str, Any] = field(default_factory=dict, hash=False)
    input_scale: dict[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.activations) != len(self.hidden) + 1:
            raise SettingError(
                "activation", f"must be one name, or a list of {len(self.hidden)} to match hidden"
            )
        for name in self.activations[:-1]:
            require_activation("activation", name)
        require_activation("output_activation", self.output_activation)

    @property
    def activations(self) -> tuple[str, ...]:
        if isinstance(self.activation, str):
            return (self.activation,) * len(self.hidden) + (self.output_activation,)
        return *self.activation, self.output_activation

    @property
    def genes(self) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes))

    def layers(self, genome: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each layer's weight and bias, as views of the genome."""
        layers, start = [], 0
        for inputs, outputs in pairwise(self.sizes):
            end = start + inputs * outputs
            layers.append((genome[start:end].view(outputs, inputs), genome[end : end + outputs]))
            start = end + outputs
        return layers

    def first_layer(self, genome: Tensor) -> tuple[Tensor, Tensor]:
        return self.layers(genome)[0]

    def architecture(self) -> dict[str, Any]:
        return {"sizes": list(self.sizes), "activations": list(self.activations)}

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Tensor, Any]:
        signal = self.signal(observation)
        for (weight, bias), name in zip(self.layers(genome), self.activations, strict=True):
            signal = ACTIVATIONS[name](signal @ weight.T + bias)
        return signal, memory

    def module(self, genome: Tensor) -> nn.Sequential:
        """The same network in plain torch layers. An identity activation takes no layer."""
        network, layers = nn.Sequential(), self.layers(self.folded(genome))
        for (weight, bias), name in zip(layers, self.activations, strict=True):
            linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
            linear.load_state_dict({"weight": weight.clone(), "bias": bias.clone()}, assign=True)
            network.append(linear)
            if name != "identity":
                network.append(ACTIVATIONS[name])
        return network
