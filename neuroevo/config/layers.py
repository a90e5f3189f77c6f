"""Stacks recipes, stored settings and overrides, and builds the parts that they describe.

A layer is a nested dict of settings. Its `env`, `policy` and `search` sections belong to the part
that the layer names, or else to the one named below it, and count only if that part is the one
chosen in the end. So `search=pgpe` inherits nothing that was tuned for the GA.
"""

import os
import re
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any, TypeVar

from envs_torch import World
from envs_torch.roles import whole_world
from neuroevo.config.catalog import PARTS, Catalog, identity
from neuroevo.config.classes import as_part, refuse_environment
from neuroevo.errors import UserError, did_you_mean
from neuroevo.policies import Policy
from neuroevo.policies.module import as_policy
from neuroevo.schema import build, flatten, plain
from neuroevo.store.nesting import (
    Layer,
    is_above_role_parts,
    is_part,
    merge,
    nested,
    part_of,
    sections,
    undotted,
)

T = TypeVar("T")

SHARED = {"search": ("population",)}  # suits the world, whichever search is chosen


class Complete(dict[str, Any]):
    """A stored part's section. It lists every setting, so no recipe beneath may add to it."""

    INHERITS: tuple[str, ...] = ()


class BareNetwork(Complete):
    """The policy of a plain state dict, which shows everything but its activations."""

    INHERITS = ("activation", "output_activation")


def user_layer(overrides: Mapping[str, Any], catalog: Catalog) -> Layer:
    """The user's own words, by dotted key. A part may be a name, a class, an object or a dict."""
    layer: Layer = {}
    # A single setting wins over an object or a dict that holds it too.
    for key, value in sorted(_by_part(overrides).items(), key=lambda item: item[0].count(".")):
        if is_part(key) and not isinstance(value, Mapping):
            part = part_of(key)
            value = as_policy(value) if part == "policy" else value
            refuse_environment(part, value)
            value = as_part(part, value)
            if isinstance(value, str | type):
                value = {"name": value}
            elif is_dataclass(value):
                value = {**plain(value, key), "name": type(value)}
            else:
                raise UserError(f"{key} must be a name or a dataclass, not {value!r}")
        elif key == "init" and is_dataclass(value) and not isinstance(value, os.PathLike):
            raise UserError("init must be a Run or a path. Export a loaded subject first.")
        elif key == "opponents":
            value = opponent_names(value, catalog)
        layer = merge(layer, nested(key, value))
    for key, section in sections(layer).items():
        if is_part(key) and (name := section.get("name")):
            choice = name if isinstance(name, type) else str(name)
            section["name"] = catalog.admit(part_of(key), choice)
    return plain(layer)


def opponent_names(given: Any, catalog: Catalog) -> list[str]:
    """One or several, from the user's own words, so that a scripted policy's class is admitted."""
    names = []
    for one in given if isinstance(given, list | tuple) else [given] * (given is not None):
        if isinstance(one, type) or (isinstance(one, str) and re.search(r"\.py:\w+$", one)):
            name = catalog.admit("policy", one)
            names.append(name if ":" in name else f"baseline:{name}")
        elif isinstance(one, str | os.PathLike) or type(one) is int:
            names.append(str(plain(one)))
        else:
            raise UserError(
                f"opponents lists runs, paths, names or policies' classes, not {reprlib.repr(one)}."
                " Export a loaded subject first."
            )
    return names


def _by_part(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """With a dict of roles, or of a role's parts, spelt out as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in overrides.items():
        if is_above_role_parts(key) and isinstance(value, Mapping):
            flat |= _by_part({f"{key}.{name}": item for name, item in value.items()})
        else:
            flat[key] = value
    return flat


def chosen(part: str, layers: Sequence[Layer]) -> str:
    """The name of the part that the layers choose, or nothing."""
    names = [_section(part, layer).get("name") for layer in layers]
    return next((str(name) for name in reversed(names) if name), "")


def stack(layers: Sequence[Layer]) -> Layer:
    """One layer in which the later ones win."""
    whole: Layer = {}
    for layer in layers:
        whole = merge(whole, {key: value for key, value in layer.items() if key not in PARTS})
        if "stop" in layer:  # one limit that is set drops the others beneath it
            whole["stop"] = layer["stop"]
    for part in PARTS:
        name = chosen(part, layers)
        settings: Layer = {}
        kind: type[Layer] = dict
        for depth, layer in enumerate(layers, 1):
            section = _section(part, layer)
            if identity(chosen(part, layers[:depth])) != identity(name):
                section = {key: section[key] for key in SHARED.get(part, ()) if key in section}
            if isinstance(section, Complete):
                settings = {key: settings[key] for key in section.INHERITS if key in settings}
                kind = dict if section.INHERITS else Complete
            settings = merge(settings, section)
        if name:
            whole[part] = kind(settings, name=name)
    return whole


def recipe(group: str, name: str, catalog: Catalog) -> Layer:
    """A world's or an experiment's file as a layer."""
    layer = undotted(catalog.read(group, name))
    if group == "env":
        layer["env"] = {"name": name}  # the rest of this section is read when the world is built
    return layer


def on_recipe(upper: Sequence[Layer], catalog: Catalog) -> Layer:
    """The layers, stacked on the recipe of the world that they choose."""
    return stack(with_recipe(upper, catalog))


def with_recipe(upper: Sequence[Layer], catalog: Catalog) -> list[Layer]:
    base = undotted(catalog.base())
    return [base, recipe("env", chosen("env", [base, *upper]), catalog), *upper]


def build_part(part: str, section: Layer, catalog: Catalog, **given: Any) -> Any:
    name = section["name"]
    kind, presets = catalog.find_class(part, name), catalog.presets(part, name)
    presets = {key: value for key, value in presets.items() if key not in ("_target_", "world")}
    if isinstance(section, Complete):  # a setting that is younger than the file has its default
        presets = dict(getattr(kind, "IF_NOT_STORED", {}))  # unless that would play differently
    settings = {key: value for key, value in merge(presets, section).items() if key != "name"}
    return build(kind, settings, f"{part}.", f"{part}={name}", **given)


def build_policy(section: Layer, world: World, catalog: Catalog) -> Policy:
    home = catalog.presets("policy", section["name"]).get("world")
    if home and not isinstance(whole_world(world), catalog.find_class("env", home)):
        raise UserError(f"policy={section['name']} plays only in env={home}.")
    return build_part("policy", section, catalog, world=world)


def build_options(kind: type[T], user: Layer) -> T:
    """The overrides other than `env` and `policy`, in a command that runs no search."""
    settings = {key: value for key, value in user.items() if key not in ("env", "policy")}
    refuse_unknown(settings, {"env": None, "policy": None} | plain(kind()))
    return build(kind, settings)


def describe(name: str, part: Any) -> Layer:
    """The section from which `build_part` makes this part again."""
    return {"name": name, **plain(part)}


def refuse_unknown(layer: Layer, known: Layer) -> None:
    """Raise if the layer has a top-level key that `known` lacks."""
    for key in flatten({key: value for key, value in layer.items() if key not in known}):
        keys = [name.removesuffix(".name") for name in flatten(known)]
        hint = did_you_mean(key, keys)
        if not hint.endswith("?"):
            hint = did_you_mean(key.partition(".")[0], known)
        raise UserError(f"{key} is not a setting of this command. {hint}")


def _section(part: str, layer: Layer) -> Layer:
    section = layer.get(part) or {}
    return section if isinstance(section, dict) else {"name": section}
