"""A world and a policy as the engines need them: from trees of tensors to trees of tensors."""

from dataclasses import fields, is_dataclass
from functools import cache, partial
from typing import Any, cast

import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils._pytree import tree_map, tree_structure

from envs_torch import Observation, Role, World
from envs_torch.roles import roles_of
from envs_torch.scene import Scene
from neuroevo.plain.calls import uses_masks
from neuroevo.plain.entry import Weak, constants_on_cpu, enter, for_engine
from neuroevo.plain.equality import same
from neuroevo.plain.numbers import is_number, kind_of, max_kind
from neuroevo.policies import Policy


def playable(world: World) -> World:
    """The same world, whose functions take any engine's tensors and give only tensors."""
    if not isinstance(world, World) or uses_masks(type(world).__module__):
        return world
    outside = any(kind.__module__.startswith("neuroevo.") for kind in type(world).__mro__)
    return world if outside else cast(World, PlainWorld(world))


def playable_policy(policy: Policy) -> Policy:
    return cast(Policy, PlainPolicy(policy)) if _is_authors(policy) else policy


def _is_authors(policy: Any) -> bool:
    """Also if it is ours, around one of theirs."""
    if not isinstance(policy, Policy) or hasattr(policy, "MAKE"):
        return False
    inner = (getattr(policy, one.name) for one in fields(policy)) if is_dataclass(policy) else ()
    return not type(policy).__module__.startswith("neuroevo.") or any(map(_is_authors, inner))


class PlainWorld:
    def __init__(self, world: World) -> None:
        self.written, self._roles = world, roles_of(world)

    def __getattr__(self, name: str) -> Any:
        if name == "written":  # which is not there yet while a copy is made
            raise AttributeError(name)
        return getattr(self.written, name)

    def __eq__(self, other: object) -> bool:
        return same(self.written, getattr(other, "written", other))

    def __hash__(self) -> int:
        return hash(type(self.written))

    def reset(self, keys: Tensor, generation: int) -> Any:
        with constants_on_cpu():
            return _registered(self.written.reset(keys, generation))

    def observe(self, state: Any) -> Any:
        seen = enter(self.written.observe, {"state": state})
        if not isinstance(seen, dict):
            return seen
        seen = _tensors(seen, _device(state))
        if not self._roles:
            return _groups(seen, self.written)
        return seen | {
            name: _groups(seen[name], role) for name, role in self._roles.items() if name in seen
        }

    def step(self, state: Any, action: Any, key: Tensor) -> Any:
        given = {"state": state, "action": action, "key": key}
        return _like(state, enter(self.written.step, given, own=("action",)), key.device)

    def done(self, state: Any) -> Tensor:
        return self._reading(self.written.done, state)

    def fitness(self, state: Any) -> Any:
        fitness = self._reading(self.written.fitness, state)
        if isinstance(fitness, dict):
            return {role: _joined(own) for role, own in fitness.items()}
        return _joined(fitness)

    def metrics(self, state: Any) -> dict[str, Tensor]:
        return self._reading(self.written.metrics, state)

    def scene(self, state: Any) -> Scene:
        with constants_on_cpu():
            return self.written.scene(state)

    def _reading(self, function: Any, state: Any) -> Any:
        return _tensors(enter(function, {"state": state}), _device(state))


def _groups(seen: Any, reader: World | Role) -> Any:
    if not isinstance(seen, dict):
        return seen
    return seen | {
        group: _group(seen[group], len(names), bool(reader.agents))
        for group, names in reader.inputs.items()
        if group in seen
    }


def _group(values: Any, size: int, has_agents: bool) -> Any:
    if not isinstance(values := _joined(values), Tensor):
        return values
    if size == 1 and values.dim() == has_agents:
        values = values[..., None]
    return values if values.is_floating_point() else values.float()


class PlainPolicy:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def start(self, genome: Tensor) -> Any:
        memory = enter(self._policy.start, {"genome": genome})
        return _tensors(_registered(memory), genome.device)

    def act(self, genome: Tensor, observation: Observation, memory: Any, key: Tensor) -> Any:
        given = {"genome": genome, "observation": observation, "memory": memory, "key": key}
        action, after = enter(self._policy.act, given, own=("observation",))
        action = _tensors(_registered(action), key.device)
        return _joined(action) if type(action) is list else action, _like(memory, after, key.device)


def _device(tree: Any) -> torch.device | None:
    return next(
        (leaf.device for leaf in pytree.tree_leaves(tree) if isinstance(leaf, Tensor)), None
    )


def _tensor(value: Any, device: torch.device | None, like: Any = None) -> Any:
    """A number as a tensor: in the dtype of `like`, unless that would lose a fraction."""
    if not (is_number(value) or isinstance(value, Weak)):
        return value
    kind = kind_of(value.tensor if isinstance(value, Weak) else value)
    dtype = {bool: torch.bool, int: torch.int64, float: torch.float32}[kind]
    if isinstance(like, Tensor) and max_kind(kind, kind_of(like)) is kind_of(like):
        dtype = like.dtype
    if isinstance(value, Weak):
        return value.tensor.to(dtype)
    return torch.tensor(kind(value), dtype=dtype, device=device)


def _tensors(tree: Any, device: torch.device | None) -> Any:
    return tree_map(partial(_tensor, device=device), tree)


def _like(old: Any, new: Any, device: torch.device) -> Any:
    if tree_structure(old) != tree_structure(new):
        if type(old) is type(new) is dict and old.keys() == new.keys():
            return {name: _like(old[name], new[name], device) for name in old}
        return _tensors(new, device)  # for a check to report
    merged = not torch.compiler.is_compiling() and for_engine(device)

    def field(before: Any, after: Any) -> Any:
        after = _tensor(after, device, before)
        # An int tensor is widened where it is merged with a Python int.
        ints = all(isinstance(one, Tensor) and kind_of(one) is int for one in (before, after))
        return after.to(before.dtype) if merged and ints else after

    return tree_map(field, old, new)


def _joined(values: Any) -> Any:
    """A list of numbers as one tensor."""
    if type(values) not in (list, tuple) or not values:
        return values
    parts = [_joined(part) for part in values]
    return torch.stack(parts) if all(isinstance(part, Tensor) for part in parts) else values


def _registered(tree: Any) -> Any:
    """Lets torch's tree functions, and so all of neuroevo, look inside its dataclasses."""
    for leaf in pytree.tree_leaves(tree):
        if is_dataclass(leaf) and not isinstance(leaf, type):
            _register(type(leaf))
            _registered(leaf)
    return tree


@cache
def _register(kind: type) -> None:
    names = [one.name for one in fields(kind)]

    def rebuild(values: Any, context: Any) -> Any:
        new: Any = object.__new__(kind)  # a __post_init__ is not for whatever a tree may hold
        for name, value in zip(names, values, strict=True):
            object.__setattr__(new, name, value)
        return new

    def named(state: Any) -> tuple[list[Any], None]:
        return [(pytree.GetAttrKey(name), getattr(state, name)) for name in names], None

    def flatten(state: Any) -> tuple[list[Any], None]:
        return [getattr(state, name) for name in names], None

    pytree.register_pytree_node(kind, flatten, rebuild, flatten_with_keys_fn=named)
