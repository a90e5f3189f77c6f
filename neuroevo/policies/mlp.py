"""A feed-forward network."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from envs_torch import Observation, World
from envs_torch.settings import SettingError
from neuroevo.policies.policy import Policy

ACTIVATIONS: dict[str, nn.Module] = {
    "relu": nn.ReLU(),
    "leaky_relu": nn.LeakyReLU(),
    "elu": nn.ELU(),
    "gelu": nn.GELU(),
    "silu": nn.SiLU(),
    "tanh": nn.Tanh(),
    "sigmoid": nn.Sigmoid(),
    "softmax": nn.Softmax(-1),
    "identity": nn.Identity(),
}


@dataclass(frozen=True)
class MLP(Policy):
    """The genome is the parameters of `module`, in order: each layer's weight, then its bias."""

    world: World
    hidden: tuple[int, ...] = (16,)
    activation: str | tuple[str, ...] = "tanh"  # one for all hidden layers, or one for each
    output_activation: str = "identity"

    def __post_init__(self) -> None:
        if any(size < 1 for size in self.hidden):
            raise SettingError("hidden", f"must list sizes of at least 1, not {list(self.hidden)}")
        if len(self.activations) != len(self.hidden) + 1:
            raise SettingError(
                "activation", f"must be one name, or a list of {len(self.hidden)} to match hidden"
            )
        for layer, name in enumerate(self.activations):
            if name not in ACTIVATIONS:
                setting = "activation" if layer < len(self.hidden) else "output_activation"
                raise SettingError(setting, f"must be one of {', '.join(ACTIVATIONS)}, not {name}")

    @property
    def sizes(self) -> tuple[int, ...]:
        inputs = sum(len(names) for names in self.world.inputs.values())
        return inputs, *self.hidden, len(self.world.outputs)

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

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Tensor, Any]:
        signal = torch.cat([observation[group] for group in self.world.inputs])
        for (weight, bias), name in zip(self.layers(genome), self.activations, strict=True):
            signal = ACTIVATIONS[name](signal @ weight.T + bias)
        return signal, memory

    def module(self, genome: Tensor) -> nn.Sequential:
        """The same network in plain torch layers. An identity activation takes no layer."""
        network = nn.Sequential()
        for (weight, bias), name in zip(self.layers(genome), self.activations, strict=True):
            linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
            linear.load_state_dict({"weight": weight.clone(), "bias": bias.clone()}, assign=True)
            network.append(linear)
            if name != "identity":
                network.append(ACTIVATIONS[name])
        return network
