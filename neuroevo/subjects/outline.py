"""Stands in for a world that is not loaded, so that its network can be exported all the same."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from torch import nn

from envs_torch import Role, World
from neuroevo.config.layers import Layer
from neuroevo.errors import UserError
from neuroevo.policies.output_mapping import with_mapping

SPACES = ("observation_space", "action_space", "output_mapping")


@dataclass(frozen=True, eq=False)
class Outline(World[Any]):
    """What a stored file says of its world: the settings, and the names of inputs and outputs."""

    section: Layer
    architecture: dict[str, Any]
    groups: tuple[str, ...]  # that the policy names; only those can be told if they hold a dot
    role: str | None = None  # whose inputs and outputs those are

    @property
    def roles(self) -> dict[str, Role]:
        return {self.role: Role(self.inputs, self.outputs)} if self.role else {}

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return outline_inputs(self.architecture["inputs"], self.groups)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(map(str, self.architecture["outputs"]))

    def describe_spaces(self) -> dict[str, Any]:
        return {key: self.architecture[key] for key in SPACES if key in self.architecture}

    def with_output_mapping(self, network: nn.Module) -> nn.Module:
        if not (mapping := self.architecture.get("output_mapping")):
            return network
        space = self.architecture["action_space"]
        return with_mapping(network, mapping, space["shape"] if space["type"] == "Box" else None)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise UserError(f"env={self.section['name']} is not loaded, so it cannot be played.")

    reset = observe = step = done = fitness = scene = _refuse
    max_steps = property(_refuse)


def outline_inputs(names: Iterable[Any], groups: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """A world's `inputs`, from its stored `group.name`s."""
    inputs: dict[str, tuple[str, ...]] = {}
    for full in map(str, names):
        fitting = [group for group in groups if full.startswith(f"{group}.")]
        group = max(fitting, key=len, default=full.partition(".")[0])
        inputs[group] = (*inputs.get(group, ()), full[len(group) + 1 :])
    return inputs
