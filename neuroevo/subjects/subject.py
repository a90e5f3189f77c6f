"""A genome with its policy, and what a file holds of it."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

import torch
from torch import Tensor, nn

from envs_torch import World
from envs_torch.roles import role_of, roles_of, seen_by, whole_world
from neuroevo import tensor_settings
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog, Code
from neuroevo.config.layers import Complete, Layer
from neuroevo.errors import UserError, did_you_mean
from neuroevo.policies import Policy
from neuroevo.subjects.outline import Outline


@runtime_checkable
class HasSpaces(Protocol):
    """A world that stands for an outside environment, in which its exports must play."""

    def describe_spaces(self) -> dict[str, Any]: ...

    def with_output_mapping(self, network: nn.Module) -> nn.Module: ...


@dataclass(frozen=True, eq=False)
class Subject:
    """A genome with its policy. It is judged in `world.for_evaluation()`."""

    label: str
    names: dict[str, str]  # of the env and the policy
    policy: Policy
    genome: Tensor
    origin: dict[str, Any] = field(default_factory=dict)  # `generation`, `seed` and `score`
    others: tuple["Subject", ...] = ()  # who plays the other roles; or, without roles, its opponent
    side: int = 0  # the agent that it plays against that opponent
    every_side: bool = False  # whether its score is the mean over all of them in turn

    def __repr__(self) -> str:
        env, policy = self.names["env"], self.names["policy"]
        place = f"as {self.role} in {env}" if self.role else f"in {env}"
        return f"<Subject {self.label}: {policy} of {len(self.genome):,} genes {place}>"

    @property
    def world(self) -> World:
        return whole_world(self.policy.world)

    @property
    def role(self) -> str | None:
        return role_of(self.policy.world)

    def in_role(self, role: str | None) -> Self:
        """The one that it holds for this role, with the rest as its `others`."""
        return _in_role(self, role)

    def in_world(self, world: World) -> Self:
        """The same players in another world that has the same inputs and outputs."""
        others = tuple(one.in_world(world) for one in self.others)
        return replace(self, policy=self.policy.in_world(seen_by(world, self.role)), others=others)

    def against(self, opponent: "Subject", side: int = 0) -> Self:
        """With the opponent in every role but its own, or as every agent but `side`."""
        held = (opponent, *opponent.others) if self.role else (opponent,)
        others = [one for one in held if not self.role or one.role != self.role]
        alone = (replace(one, label=opponent.label, others=()) for one in others)
        return replace(self, others=tuple(alone), side=side)

    def by_role(self) -> dict[str, "Subject"]:
        """Who plays each of the world's roles, in their order."""
        held = {one.role: one for one in (*self.others, self)}
        if missing := [role for role in roles_of(self.world) if role not in held]:
            raise UserError(f"{self.label} holds nobody to play {missing[0]}. Add --against.")
        return {role: held[role] for role in roles_of(self.world)}

    def module(self) -> nn.Module:
        """The network in plain torch layers."""
        if not hasattr(self.policy, "module"):
            raise UserError(f"policy={self.names['policy']} is no network. Export it as .pt.")
        network = self.policy.module(self.genome)
        network.eval()  # a user's own `train` may return nothing
        return network

    def actor(self) -> nn.Module:
        """What `.pt2` and `.onnx` hold: the network, mapped to a Gymnasium action's bounds."""
        network, world = self.module(), self.world
        if isinstance(world, HasSpaces):
            network = world.with_output_mapping(network)
            network.eval()
        return network

    def to_record(self) -> dict[str, Any]:
        """The content of an exported `.pt` file."""
        genome = self.genome.cpu().clone()  # a view would save all that it is a view of
        network = hasattr(self.policy, "module")
        weights = dict(self.module().cpu().state_dict()) if network else {"genome": genome}
        record = {
            "state_dict": weights,
            "architecture": architecture_of(self.policy) | spaces_of(self.world),
            "env": self._world_section(),
            "policy": layers.describe(self.names["policy"], self.policy),
            **self.origin,
        }
        if self.role:
            record["role"] = self.role
        if self.role and self.others:
            record["others"] = [replace(one, others=()).to_record() for one in self.others]
        if tensors := tensor_settings.carried([record["env"], record["policy"]]):
            record["tensors"] = tensors
        if not torch.equal(concatenate(weights), genome):
            record["genome"] = genome
        return record

    def _world_section(self) -> Layer:
        if isinstance(self.world, Outline):
            return dict(self.world.section, name=self.names["env"])
        return layers.describe(self.names["env"], self.world)

    def to_stored(self, catalog: Catalog) -> "Stored":
        """So that overrides can apply to it again. Its classes are loaded already, so trusted."""
        catalog.recall({})
        layer = {
            key: Complete(layers.describe(catalog.readmit(key, self.names[key], type(part)), part))
            for key, part in (("env", self.world), ("policy", self.policy))
        }
        stored = Stored(self.label, layer, self.genome, architecture_of(self.policy), self.origin)
        others = tuple(replace(one, others=()).to_stored(catalog) for one in self.others)
        return replace(stored, role=self.role, others=others) if self.role else stored


@dataclass(frozen=True)
class Stored:
    """A subject as it was read, before any override."""

    label: str
    layer: Layer
    genome: Tensor
    architecture: dict[str, Any] = field(default_factory=dict)
    origin: dict[str, Any] = field(default_factory=dict)
    folded: Tensor | None = None  # a network's parameters for raw inputs
    weights: dict[str, Tensor] | None = None  # by name, if the file is a plain state dict
    code: Code = field(default_factory=dict)  # the user's own classes, if they made it
    role: str | None = None
    others: tuple["Stored", ...] = ()  # who plays the other roles

    def in_role(self, role: str | None) -> Self:
        """The one that it holds for this role, with the rest as its `others`."""
        return _in_role(self, role)


Holder = TypeVar("Holder", bound=Subject | Stored)


def _in_role(holder: Holder, role: str | None) -> Holder:
    if role is None or role == holder.role:
        return holder
    if holder.role is None:
        raise UserError(f"{holder.label} has no roles. Leave out --role.")
    held: dict[Any, Any] = {one.role: replace(one, others=()) for one in (holder, *holder.others)}
    if role not in held:
        raise UserError(f"{holder.label} has no role {role}. {did_you_mean(str(role), held)}")
    return replace(held.pop(role), label=holder.label, others=tuple(held.values()))


def input_names(world: World) -> list[str]:
    return [f"{group}.{name}" for group, names in world.inputs.items() for name in names]


def architecture_of(policy: Policy) -> dict[str, Any]:
    world = policy.world
    return {"inputs": input_names(world), "outputs": list(world.outputs), **policy.architecture()}


def spaces_of(world: World) -> dict[str, Any]:
    return world.describe_spaces() if isinstance(world, HasSpaces) else {}


def concatenate(weights: dict[str, Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten().float() for tensor in weights.values()])
