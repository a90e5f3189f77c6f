"""Finds a network's weights in a file that someone else's training loop saved."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from neuroevo.errors import UserError
from neuroevo.policies.copying import WRAPPED

USUAL_KEYS = ("state_dict", "model_state_dict", "model")
MAX_DEPTH = 3
MAX_TRIES = 10_000  # at a time, in the search for the order of layers

Weights = dict[str, Tensor]


class Linear(NamedTuple):
    name: str
    weight: Tensor
    bias: Tensor


def find_weights(label: str, content: Any) -> Weights | None:
    """The state dict that this is or holds, with its floats as float32."""
    found = dict(_state_dicts(content, ()))
    usual = [path for key in USUAL_KEYS for path in found if path[:1] == (key,)]
    # Beside a network, a checkpoint may hold an optimizer's tensors or a generator's state.
    layered = [path for path in found if any("weight" in name for name in found[path])]
    choices = [path for path in usual if path[0] == usual[0][0]] or layered or list(found)
    if len(choices) > 1:
        places = ", ".join("/".join(path) or "its top level" for path in choices)
        raise UserError(f"{label} holds several networks: {places}. Save one's state_dict() alone.")
    if not choices:
        return None
    weights = found[choices[0]].items()
    return {name: x.detach().float() if x.is_floating_point() else x for name, x in weights}


def linear_layers(label: str, weights: Weights) -> list[Linear]:
    """From the first to the last. A missing bias is zero."""
    layers = _layers(label, weights)
    series: dict[str, list[Linear]] = {}  # such as fc1, fc2 and fc10, which go by their numbers
    for layer in sorted(layers, key=lambda layer: list(map(int, re.findall(r"\d+", layer.name)))):
        series.setdefault(re.sub(r"\d+", "", layer.name), []).append(layer)
    place = {layer.name: at for at, layer in enumerate(layers)}
    counts_up = all(place[a.name] < place[b.name] for s in series.values() for a, b in pairwise(s))
    plausible = _is_as_saved(weights, layers) and all(starmap(_feeds, pairwise(layers)))
    if plausible and counts_up:
        return layers
    # With as many outputs as inputs, a chain can start anywhere. A wrong start fits no world.
    chains = sorted(_chains(label, list(series.values())), key=sizes_of)
    if len(chains) > 1 and sizes_of(chains[0]) == sizes_of(chains[1]):
        raise _no_order(label)
    if not (chains or plausible):
        shapes = ", ".join(f"{one.name} {list(one.weight.shape)}" for one in layers)
        raise _no_mlp(label, f"they do not feed one another: {shapes}")
    return chains[0] if chains else layers


def sizes_of(layers: Sequence[Linear]) -> list[int]:
    return [layers[0].weight.shape[1], *(len(layer.weight) for layer in layers)]


def by_module_names(weights: Weights, network: nn.Module) -> Weights | None:
    """The weights under the keys of the network's state dict, if only wrappers tell them apart."""
    own = {_bare(name): name for name in network.state_dict()}
    given = {_bare(name): tensor for name, tensor in weights.items()}
    while given.keys() != own.keys():
        outer = {name[0] if len(name) > 1 else None for name in given}
        if len(outer) != 1 or None in outer:
            return None
        given = {name[1:]: tensor for name, tensor in given.items()}  # such as Lightning's `model.`
    return {name: given[bare] for bare, name in own.items()}


def _bare(name: str) -> tuple[str, ...]:
    return tuple(part for part in name.split(".") if part not in WRAPPED)


def _state_dicts(content: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Weights]]:
    if not isinstance(content, Mapping):
        return
    named = {key: value for key, value in content.items() if isinstance(key, str)}
    if tensors := {key: value for key, value in named.items() if torch.is_tensor(value)}:
        yield path, tensors
    if len(path) < MAX_DEPTH:
        for key, value in named.items():
            yield from _state_dicts(value, (*path, key))


def _layers(label: str, weights: Weights) -> list[Linear]:
    """In the file's order. A bias is named as its weight is, or else comes right after it."""
    layers, left = [], dict(weights)
    for name, after in pairwise([*weights, ""]):
        weight = weights[name]
        if weight.dim() == 2 and weight.is_floating_point():
            stem, kind, _ = name.rpartition("weight")
            bias = left.pop(f"{stem}bias" if name == stem + kind else after, None)
            bias = weight.new_zeros(len(weight)) if bias is None else bias
            if bias.shape != weight.shape[:1]:
                raise _no_mlp(label, f"{name} has no bias of its size")
            layers.append(Linear(name, left.pop(name), bias))
    if left:
        raise _no_mlp(label, f"it also holds {next(iter(left))}")
    return layers


def _chains(label: str, series: list[list[Linear]]) -> list[list[Linear]]:
    """Every order in which each layer feeds the next, and each series keeps its own order."""
    begun: list[tuple[list[Linear], list[list[Linear]]]] = [([], series)]
    for _ in range(sum(map(len, series))):
        begun = [
            ([*chain, own[0]], [other[1:] if other is own else other for other in left])
            for chain, left in begun
            for own in left
            if own and (not chain or _feeds(chain[-1], own[0]))
        ]
        if len(begun) * len(series) > MAX_TRIES:
            raise _no_order(label)
    return [chain for chain, _ in begun]


def _feeds(layer: Linear, after: Linear) -> bool:
    return len(layer.weight) == after.weight.shape[1]


def _is_as_saved(weights: Weights, layers: Sequence[Linear]) -> bool:
    """Whether each bias follows its weight, as it does until keys are sorted or shuffled."""
    given = list(map(id, weights.values()))
    return given == [id(part) for layer in layers for part in layer[1:] if id(part) in given]


def _no_mlp(label: str, reason: str) -> UserError:
    return UserError(
        f"{label} is not the state dict of Linear layers in a row: {reason}. "
        "Name its module too, as in policy=net.py:Net."
    )


def _no_order(label: str) -> UserError:
    return UserError(
        f"{label} does not show in which order its layers come. Number them in their names, or "
        "keep the keys in the order of state_dict()."
    )
