"""Fits a stored genome to the world and the policy that the user's overrides make."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from envs_torch import World
from envs_torch.roles import roles_of, seen_by
from neuroevo.blame import blaming
from neuroevo.config import layers, trust
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import Layer
from neuroevo.errors import UserError
from neuroevo.policies import Policy
from neuroevo.policies.module import ModulePolicy
from neuroevo.policies.neat import GraphNetwork
from neuroevo.policies.network import Network
from neuroevo.schema import plain
from neuroevo.subjects.graphs import graph_genome
from neuroevo.subjects.outline import Outline
from neuroevo.subjects.state_dicts import Weights, by_module_names, linear_layers
from neuroevo.subjects.subject import Stored, Subject, architecture_of, concatenate
from neuroevo.subjects.twins import twin_settings


def build_subject(
    stored: Stored, user: Layer, catalog: Catalog, beneath: Sequence[Layer] = ()
) -> Subject:
    """The stored subject under the user's overrides. `beneath` fills in what it leaves open."""
    catalog.recall(stored.code)
    whole = layers.on_recipe([*beneath, stored.layer, user], catalog)
    if stored.architecture:  # which a scripted policy has not
        whole["env"].update(twin_settings(stored, whole["env"], catalog))
    world = layers.build_part("env", whole["env"], catalog)
    subject = subject_in(world, stored, whole, catalog)
    others = []
    for other in stored.others:  # which share the world, and keep their own policies
        catalog.recall(stored.code | other.code)
        own = {"env": whole["env"], "policy": other.layer["policy"]}
        others.append(subject_in(world, other, layers.on_recipe([own], catalog), catalog))
    return replace(subject, others=tuple(others))


def subject_in(world: World, stored: Stored, whole: Layer, catalog: Catalog) -> Subject:
    """One role's, in a world that is built already. `whole` names that, and has the policy."""
    with blaming("roles"):
        roles = roles_of(world)
    if stored.role not in (roles or [None]):
        played = f"the role {stored.role}" if stored.role else "no role"
        has = f"the roles {', '.join(roles)}" if roles else "none"
        env, hint = whole["env"]["name"], "" if stored.role or stored.origin else " Add --role."
        raise UserError(f"{stored.label} plays {played}, and env={env} has {has}.{hint}")
    policy = layers.build_policy(whole["policy"], seen_by(world, stored.role), catalog)
    names = {part: whole[part]["name"] for part in ("env", "policy")}
    return Subject(stored.label, names, policy, fit_genome(stored, policy), stored.origin)


def outline_subject(stored: Stored, catalog: Catalog) -> Subject | None:
    """The stored subject without its world, if it is a network that needs no code of its maker."""
    if "env" not in stored.layer or "policy" in trust.own_parts(stored.layer):
        return None
    section, names = stored.layer["policy"], {p: stored.layer[p]["name"] for p in stored.layer}
    if not hasattr(catalog.find_class("policy", names["policy"]), "module"):
        return None
    try:
        groups = (*section.get("input_centre", ()), *section.get("input_scale", ()))
        world = Outline(stored.layer["env"], stored.architecture, groups, stored.role)
        policy = layers.build_part("policy", section, catalog, world=seen_by(world, stored.role))
        subject = Subject(stored.label, names, policy, fit_genome(stored, policy), stored.origin)
        subject.actor()
    except (KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise UserError(f"{stored.label} does not describe its network: {error!r}") from error
    others = (outline_subject(other, catalog) for other in stored.others)
    return replace(subject, others=tuple(filter(None, others)))


def fit_genome(stored: Stored, policy: Policy, may_drop_inputs: bool = False) -> Tensor:
    """The stored genome for this policy. A network gets zero weights for its new inputs."""
    old, new, genome = stored.architecture, architecture_of(policy), stored.genome
    misfit = f"{stored.label} does not fit this world and policy:"
    if stored.weights is not None:
        if isinstance(policy, ModulePolicy):
            return _module_genome(stored, stored.weights, policy, misfit)
        linear_layers(stored.label, stored.weights)  # raises if they are no MLP's
    if change := _difference(old.get("outputs", new["outputs"]), new["outputs"]):
        raise UserError(f"{misfit} its outputs differ, with {change}.")
    if isinstance(policy, GraphNetwork):
        return graph_genome(stored, policy, misfit, may_drop_inputs)
    if "graph" in old:
        raise UserError(f"{misfit} it is a network of policy=neat.")
    if "sizes" in old and "sizes" in new and old.get("cell") != new.get("cell"):
        was, now = (side.get("cell", "Linear") for side in (old, new))
        raise UserError(f"{misfit} its layers are {was}, not {now}.")
    if isinstance(policy, ModulePolicy) and "parameters" in old:
        _require_same_module(stored, policy, misfit)
    if isinstance(policy, Network) and "sizes" in old:
        named = all(len(side.get("inputs", ())) == side["sizes"][0] for side in (old, new))
        if old["sizes"][named:] != new["sizes"][named:]:
            raise UserError(f"{misfit} its layers are {old['sizes']}, not {new['sizes']}.")
        if named and old["inputs"] != new["inputs"]:
            lost = [name for name in old["inputs"] if name not in new["inputs"]]
            if lost and not may_drop_inputs:
                raise UserError(f"{misfit} it reads {len(lost)} other inputs, such as {lost[0]}.")
            units = len(policy.first_layer(policy.first_genome())[0])
            genome = _match_inputs(genome, old["inputs"], new["inputs"], units)
    if len(genome) != policy.genes:
        raise UserError(f"{misfit} it has {len(genome)} genes, not {policy.genes}.")
    return genome


def starting_point(stored: Stored, policy: Policy) -> Tensor:
    """The genome to train on from. A network acts as before, whatever its input scaling."""
    if isinstance(policy, Network) and stored.folded is not None:
        old, new = stored.layer["policy"], plain(policy)
        if any(old.get(key, {}) != new[key] for key in ("input_centre", "input_scale")):
            folded = replace(stored, genome=stored.folded)
            return policy.unfolded(fit_genome(folded, policy, may_drop_inputs=True))
    return fit_genome(stored, policy, may_drop_inputs=True)


def _module_genome(stored: Stored, weights: Weights, policy: ModulePolicy, misfit: str) -> Tensor:
    """From a plain state dict: by the tensors' names, or else as Linear layers in a row."""
    network = policy.module(policy.first_genome())
    own, evolved = network.state_dict(), policy.architecture()["parameters"]
    named = by_module_names(weights, network)
    if named is None:
        layers = linear_layers(stored.label, weights) if stored.folded is not None else []
        given = {id(tensor) for tensor in weights.values()}
        parts = [part for layer in layers for part in layer[1:] if id(part) in given]
        if [list(part.shape) for part in parts] != list(evolved.values()):
            odd = sorted(weights.keys() - own.keys()), sorted(own.keys() - weights.keys())
            was, now = (next(iter(names), "nothing") for names in odd)
            raise UserError(f"{misfit} it has {was} in place of {now}.")
        return torch.cat([part.flatten() for part in parts])
    for name, tensor in named.items():
        if tensor.shape != own[name].shape:
            shapes = f"{list(tensor.shape)}, not {list(own[name].shape)}"
            raise UserError(f"{misfit} its {name} has the shape {shapes}.")
    genome = concatenate({name: named[name] for name in evolved})
    for name, tensor in policy.module(genome).state_dict().items():
        if name.endswith("num_batches_tracked"):  # which eval mode does not read
            continue
        if not any(
            torch.equal(tensor.to(precision).to(named[name]), named[name])
            for precision in (tensor.dtype, torch.float16, torch.bfloat16)  # as it was saved
        ):
            raise UserError(
                f"{misfit} its {name} differs from this module's, and is no gene. Load the "
                "weights in the module's constructor, or pass the loaded module from Python."
            )
    return genome


def _require_same_module(stored: Stored, policy: ModulePolicy, misfit: str) -> None:
    """The user's code may have changed since, and only the genes come from the file."""
    old, new = stored.architecture, architecture_of(policy)
    for was, now in (old["inputs"], new["inputs"]), (old["parameters"], new["parameters"]):
        sides = (list(side.items() if isinstance(side, dict) else side) for side in (was, now))
        if change := _difference(*sides):
            raise UserError(f"{misfit} it has {change}.")
    rebuilt = concatenate(policy.module(stored.genome).state_dict())
    if stored.folded is not None and not (
        rebuilt.shape == stored.folded.shape
        and torch.allclose(rebuilt, stored.folded, atol=1e-6, equal_nan=True)
    ):
        raise UserError(f"{misfit} its buffers or frozen parameters differ from this module's.")


def _difference(stored: Sequence[Any], needed: Sequence[Any]) -> str:
    """The first thing that one list has and the other lacks, or else the first out of order."""
    extra = [one for one in stored if one not in needed]
    missing = [one for one in needed if one not in stored]
    if extra and missing:
        return f"{extra[0]} in place of {missing[0]}"
    if extra:
        return f"{extra[0]}, which is now gone"
    if missing:
        return f"nothing for the new {missing[0]}"
    moved = [f"{a} in place of {b}" for a, b in zip(stored, needed, strict=False) if a != b]
    if len(stored) != len(needed):
        return f"{len(stored)} in place of {len(needed)}"
    return f"{moved[0]}, since their order has changed" if moved else ""


def _match_inputs(genome: Tensor, old: list[str], new: list[str], units: int) -> Tensor:
    weights, rest = genome.tensor_split([units * len(old)])
    padded = nn.functional.pad(weights.view(units, len(old)), (0, 1))
    columns = [old.index(name) if name in old else len(old) for name in new]
    return torch.cat([padded[:, columns].flatten(), rest])
