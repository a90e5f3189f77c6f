"""Reads the subjects that a run trains against, and keeps a copy of each in its folder."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import torch

from envs_torch import World
from envs_torch.roles import has_sides, roles_of
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog
from neuroevo.errors import UserError
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.exports import write_pt
from neuroevo.subjects.fitting import subject_in
from neuroevo.subjects.naming import is_script, read_named
from neuroevo.subjects.reading import locate, read_subject
from neuroevo.subjects.subject import Stored, Subject


def located(names: Sequence[str], catalog: Catalog) -> list[str]:
    """The same opponents, named so that they are found from any working directory."""
    return [name if _is_class(name, catalog) else locate(name) for name in names]


def read_opponents(
    names: Sequence[str], world: World, env: str, catalog: Catalog, run: RunFolder | None = None
) -> dict[str, Subject]:
    """In this world, by name. The run's copy stands for an opponent that it has met before."""
    if names and not (has_sides(world) and has_sides(world.for_evaluation())):
        raise UserError(
            f"opponents needs a world with roles, or with a genome for each agent. With these "
            f"settings, one genome plays all of env={env}."
        )
    recipe = layers.with_recipe([{"env": {"name": env}}], catalog) if names else []
    opponents = {}
    for name in dict.fromkeys(names):
        own = copy(catalog)  # so that the run's own code stays recalled
        try:
            opponents[name] = _seated(_read(name, own, run), world, recipe, own)
        except UserError as error:
            cause = str(error).replace("add policy=", "list it in opponents, as ")
            raise UserError(f"{name} cannot be an opponent in env={env}: {cause}") from error
    return opponents


def write_opponents(run: RunFolder, opponents: dict[str, Subject]) -> None:
    """The originals may move, go or train on."""
    for name, opponent in opponents.items():
        write_pt(opponent, run.opponent(name))


def _is_class(name: str, catalog: Catalog) -> bool:
    return is_script(name) or catalog.has_admitted("policy", name)


def _read(name: str, catalog: Catalog, run: RunFolder | None) -> Stored:
    if run and run.opponent(name).exists():
        return replace(read_subject(str(run.opponent(name)), catalog), label=name)
    if _is_class(name, catalog):  # a stored config may name it, so it is not admitted here
        return Stored(name, {"policy": {"name": name}}, torch.zeros(0))
    return read_named(name, catalog)


def _seated(
    stored: Stored, world: World, recipe: Sequence[layers.Layer], catalog: Catalog
) -> Subject:
    """A scripted policy or a plain state dict takes every role."""
    held, roles = [stored, *stored.others], roles_of(world)
    if roles and not (stored.origin or stored.role):
        held = [replace(stored, role=role) for role in roles]
    players = []
    for one in held:
        catalog.recall(stored.code | one.code)
        whole = layers.stack([*recipe, {"policy": one.layer.get("policy")}])
        players.append(subject_in(world, one, whole, catalog))
    if missing := [role for role in roles if role not in {one.role for one in players}]:
        raise UserError(f"{stored.label} holds nobody to play {missing[0]}.")
    return replace(players[0], others=tuple(players[1:]))
