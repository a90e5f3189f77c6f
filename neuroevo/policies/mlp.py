"""A feed-forward network."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from envs_torch import Observation, World
from envs_torch.settings import SettingError
from neuroevo.errors import did_you_mean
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
    """The genome is each layer's weight, then its bias, in order.

    The first layer reads `(input - centre) * scale`. That adds no power, since `module` folds it
    into the layer, but a search is far quicker where inputs rest at 0 and matter about equally.
    """

    world: World
    hidden: tuple[int, ...] = (16,)
    activation: str | tuple[str, ...] = "tanh"  # one for all hidden layers, or one for each
    output_activation: str = "identity"
    # By observation group: one number, or one for each of its inputs.
    input_centre: dict[str, Any] = field(default_factory=dict, hash=False)
    input_scale: dict[str, Any] = field(default_factory=dict, hash=False)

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
        for setting in ("input_centre", "input_scale"):
            groups = getattr(self, setting).items()
            numbers = {group: self._per_input(setting, group, given) for group, given in groups}
            object.__setattr__(self, setting, numbers)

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
        signal = torch.cat([self._scaled(group, observation[group]) for group in self.world.inputs])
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

    def folded(self, genome: Tensor) -> Tensor:
        """The parameters of the same network for raw inputs."""
        centre, scale = self._scaling()
        return self._with_first_layer(genome, scale, -centre * scale)

    def unfolded(self, parameters: Tensor) -> Tensor:
        """The inverse of `folded`."""
        centre, scale = self._scaling()
        return self._with_first_layer(parameters, 1 / scale, centre)

    def _with_first_layer(self, genome: Tensor, factor: Tensor, shift: Tensor) -> Tensor:
        """The genome that does to `x` what this one does to `factor * x + shift`."""
        if not (self.input_centre or self.input_scale):
            return genome
        changed = genome.to("cpu", torch.float64, copy=True)
        weight, bias = self.layers(changed)[0]
        bias += weight @ shift
        weight *= factor
        return changed.to(genome)

    def _scaling(self) -> tuple[Tensor, Tensor]:
        """Every input's centre and scale."""

        def spread(by_group: dict[str, Any], default: float) -> Tensor:
            parts = [
                torch.tensor(by_group.get(group, default), dtype=torch.float64).expand(len(names))
                for group, names in self.world.inputs.items()
            ]
            return torch.cat(parts)

        return spread(self.input_centre, 0.0), spread(self.input_scale, 1.0)

    def _scaled(self, group: str, values: Tensor) -> Tensor:
        if group in self.input_centre:
            values = values - torch.tensor(self.input_centre[group], device=values.device)
        if group in self.input_scale:
            values = values * torch.tensor(self.input_scale[group], device=values.device)
        return values

    def _per_input(self, setting: str, group: str, given: Any) -> float | tuple[float, ...]:
        key, groups = f"{setting}.{group}", self.world.inputs
        if group not in groups:
            raise SettingError(
                key, f"names no observation group. {did_you_mean(str(group), groups)}"
            )
        several = isinstance(given, list | tuple)
        numbers = given if several else [given] * len(groups[group])
        if len(numbers) != len(groups[group]) or not all(
            type(number) in (int, float) and math.isfinite(number) for number in numbers
        ):
            wanted = f"a finite number, or a list of {len(groups[group])}"
            raise SettingError(key, f"must be {wanted}, not {given!r}")
        if setting == "input_scale" and 0 in numbers:
            raise SettingError(key, "must not be 0")
        return tuple(map(float, given)) if several else float(given)
