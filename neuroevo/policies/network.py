"""What the shipped networks share: inputs that are centred and scaled."""

import math
from abc import abstractmethod
from collections.abc import Sequence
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


def input_count(world: World) -> int:
    return sum(len(names) for names in world.inputs.values())


def cut(genome: Tensor, shapes: Sequence[Sequence[int]]) -> list[Tensor]:
    """Views of the genome in these shapes, one after another."""
    parts = genome.split([math.prod(shape) for shape in shapes])
    return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]


def require_activation(setting: str, name: str) -> None:
    if name not in ACTIVATIONS:
        raise SettingError(setting, f"must be one of {', '.join(ACTIVATIONS)}, not {name}")


class ScaledInputs(Policy):
    """Its weights read `(input - centre) * scale`.

    That adds no power, since `module` folds it into them, but a search is far quicker where
    inputs rest at 0 and matter about equally.
    """

    # By observation group: one number, or one for each of its inputs.
    input_centre: dict[str, Any]
    input_scale: dict[str, Any]

    def __post_init__(self) -> None:
        for setting in ("input_centre", "input_scale"):
            groups = getattr(self, setting).items()
            numbers = {group: self._per_input(setting, group, given) for group, given in groups}
            object.__setattr__(self, setting, numbers)

    def signal(self, observation: Observation) -> Tensor:
        """What the weights read."""
        return torch.cat([self._scaled(group, observation[group]) for group in self.world.inputs])

    def scaling(self) -> tuple[Tensor, Tensor]:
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
        given = given.tolist() if hasattr(given, "tolist") else given  # a tensor or an array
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


class Network(ScaledInputs):
    """A network of layers. Its genome starts with the first layer's weight."""

    hidden: tuple[int, ...]

    def __post_init__(self) -> None:
        if len(self.hidden) > 64 or not all(1 <= size <= 65_536 for size in self.hidden):
            problem = f"must list up to 64 sizes from 1 to 65536, not {list(self.hidden)}"
            raise SettingError("hidden", problem)
        super().__post_init__()

    @property
    def sizes(self) -> tuple[int, ...]:
        return input_count(self.world), *self.hidden, len(self.world.outputs)

    @abstractmethod
    def first_layer(self, genome: Tensor) -> tuple[Tensor, Tensor]:
        """The weight and the bias that the inputs meet, as views of the genome."""

    def folded(self, genome: Tensor) -> Tensor:
        """The parameters of the same network for raw inputs."""
        centre, scale = self.scaling()
        return self._with_first_layer(genome, scale, -centre * scale)

    def unfolded(self, parameters: Tensor) -> Tensor:
        """The inverse of `folded`."""
        centre, scale = self.scaling()
        return self._with_first_layer(parameters, 1 / scale, centre)

    def _with_first_layer(self, genome: Tensor, factor: Tensor, shift: Tensor) -> Tensor:
        """The genome that does to `x` what this one does to `factor * x + shift`."""
        if not (self.input_centre or self.input_scale):
            return genome
        changed = genome.to("cpu", torch.float64, copy=True)
        weight, bias = self.first_layer(changed)
        bias += weight @ shift
        weight *= factor
        return changed.to(genome)
