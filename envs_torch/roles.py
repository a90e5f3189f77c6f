"""Worlds in which different kinds of agent meet, and how one kind sees such a world."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from envs_torch.world import Role, World, inputs_of_all_roles


class RolesError(ValueError):
    """A world declares its roles wrongly."""

    is_of_a_declaration = True


def roles_of(world: World) -> dict[str, Role]:
    """Empty for a world without roles, which may use that name for a setting of its own."""
    roles: Any = getattr(world, "roles", None)
    named = isinstance(roles, Mapping) and any(isinstance(one, Role) for one in roles.values())
    kind = type(getattr(world, "written", world))
    if not (named or getattr(kind, "inputs", None) is inputs_of_all_roles):
        return {}
    if not (isinstance(roles, Mapping) and all(isinstance(one, Role) for one in roles.values())):
        example = "{'prey': Role(inputs={...}, outputs=(...)), ...}"
        raise RolesError(f"roles must be a dict with a Role for each name, as in {example}")
    if len(roles) < 2:
        raise RolesError("roles must name two or more. One kind of agent needs no roles")
    for name in roles:  # which names settings and files too
        if not (isinstance(name, str) and re.fullmatch(r"[^\W\d][\w-]*", name)):
            raise RolesError(f"roles must have names of letters, digits and _, not {name!r}")
    return dict(roles)


def has_sides(world: World) -> bool:
    """Whether different genomes can meet in one episode."""
    return bool(roles_of(world)) or (world.genome_per_agent and (world.agents or 1) > 1)


def side_names(world: World) -> tuple[str, ...]:
    """Of the roles, or else of the agents."""
    if roles := roles_of(world):
        return tuple(roles)
    count, names = world.agents or 1, world.sides
    if isinstance(names, tuple | list) and len(names) == count:
        return tuple(map(str, names))
    return tuple(f"agent {number}" for number in range(count))


@dataclass(frozen=True)
class RoleView(World[Any]):
    """The world for which a role's policy is built. Its other attributes are the whole world's."""

    whole: World
    role: str

    def __getattr__(self, name: str) -> Any:
        if name == "whole" or name.startswith("__"):  # as while a copy is made
            raise AttributeError(name)
        return getattr(self.whole, name)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return self.whole.roles[self.role].inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.whole.roles[self.role].outputs

    @property
    def agents(self) -> int | None:
        return self.whole.roles[self.role].agents

    @property
    def max_steps(self) -> int:
        return self.whole.max_steps

    def for_evaluation(self) -> Self:
        return type(self)(self.whole.for_evaluation(), self.role)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"the role {self.role} cannot play without the other roles")

    reset = observe = step = done = fitness = scene = _refuse


def whole_world(world: World) -> World:
    return world.whole if isinstance(world, RoleView) else world


def role_of(world: World) -> str | None:
    return world.role if isinstance(world, RoleView) else None


def seen_by(world: World, role: str | None) -> World:
    """The world for which a policy in this role is built, or in none."""
    return world if role is None else RoleView(whole_world(world), role)
