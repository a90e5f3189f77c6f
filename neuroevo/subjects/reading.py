"""Finds the subject that a name stands for."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from envs_torch.settings import expand
from neuroevo import tensor_settings
from neuroevo.config import trust
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import BareNetwork, Complete, Layer
from neuroevo.errors import UserError, did_you_mean
from neuroevo.rules import without_retired_digests
from neuroevo.storage import check_version, read_tensors
from neuroevo.store.folder import RunFolder
from neuroevo.store.logs import count_champions, read_kept_champion
from neuroevo.store.nesting import role_prefix
from neuroevo.subjects.shipped import CHAMPIONS, baseline_worlds, champion_names, home_world
from neuroevo.subjects.standings import subject_folder
from neuroevo.subjects.state_dicts import Weights, find_weights, linear_layers, sizes_of
from neuroevo.subjects.subject import Stored, Subject, concatenate


def locate(name: str) -> str:
    """The same subject, named so that it is found from any working directory."""
    shipped = name.startswith(("champion:", "baseline:"))
    return name if shipped else str(expand(name).absolute())


def read_subject(name: str | Subject, catalog: Catalog, generation: int | None = None) -> Stored:
    """If this user made it with classes of their own, the catalog may now load those."""
    stored = _read(name, catalog, generation)
    others = tuple(_recalled(one, catalog) for one in stored.others)
    return replace(_recalled(stored, catalog), others=others)


def whole_layer(stored: Stored) -> Layer:
    """Its world and its policy or, with roles, the policy of each that it holds."""
    if not stored.role:
        return stored.layer
    roles = {one.role: {"policy": one.layer["policy"]} for one in (stored, *stored.others)}
    return {"env": stored.layer["env"], "roles": roles}


def _recalled(stored: Stored, catalog: Catalog) -> Stored:
    return replace(stored, layer=trust.recalled(stored.layer, stored.code, catalog))


def champion_entry(folder: RunFolder) -> trust.Entry | None:
    """The record that this user trained the run's champion, wherever that was."""
    stored = _parse_file(str(folder.path), folder.best)
    return trust.find(folder.best, digest_of(stored), anywhere=True)


def digest_of(stored: Stored) -> str:
    others = [(one.role, digest_of(one)) for one in stored.others]
    return trust.digest_of([stored.layer, stored.origin, *others], stored.genome)


def _read(name: str | Subject, catalog: Catalog, generation: int | None) -> Stored:
    if generation is not None and (isinstance(name, Subject) or not expand(name).is_dir()):
        shown = "a loaded subject" if isinstance(name, Subject) else name
        raise UserError(f"Only a run folder has generations, and {shown} is none.")
    if isinstance(name, Subject):
        return name.to_stored(catalog)
    path = expand(name)
    kind, _, short = name.partition(":") if ":" in name or not path.exists() else ("", "", "")
    if kind == "baseline":
        return _read_baseline(short, catalog)
    if kind == "champion":
        if short not in champion_names():
            raise UserError(f"There is no {name}. {did_you_mean(short, champion_names())}")
        return _read_file(name, CHAMPIONS / f"{short}.pt")
    if path.is_dir():
        folder = subject_folder(path)
        return _read_run(name if folder.path == path else str(folder.path), folder, generation)
    if not path.exists():
        if name in champion_names():
            raise UserError(f"{name} does not exist. Did you mean champion:{name}?")
        raise UserError(
            f"{name} does not exist. Name a run folder, a .pt file, champion:NAME or baseline:NAME."
        )
    if path.suffix.lower() in (".pt2", ".onnx", ".py"):  # and loading a .pt2 can run code
        raise UserError(f"{name} holds a network without its world. Name its .pt or its run.")
    return _read_file(name, path)


def read_genome(folder: RunFolder) -> Tensor:
    """A run's champion or, until it has saved one, the best of its last logged generation."""
    if folder.best.exists():
        return _parse_file(str(folder.path), folder.best).genome
    logged = folder.champions.exists() and folder.champions.stat().st_size
    if not (logged and (last := count_champions(folder.champions))):
        raise UserError(f"{folder.path} has saved no genome yet.")
    return read_kept_champion(folder.champions, last)[1]


def _read_baseline(name: str, catalog: Catalog) -> Stored:
    if not (name in catalog.names("policy") and catalog.presets("policy", name).get("world")):
        hint = did_you_mean(name, baseline_worlds(catalog))
        raise UserError(f"There is no baseline:{name}. {hint}")
    layer = {"env": home_world(name, catalog), "policy": name}
    return Stored(f"baseline:{name}", layer, torch.zeros(0))


def _read_run(label: str, folder: RunFolder, generation: int | None) -> Stored:
    if not folder.best.exists():
        raise UserError(f"{label} holds no best.pt, so it is no run or has no champion yet.")
    best = _read_file(label, folder.best)
    if generation is None:
        return best
    held = []
    for number, one in enumerate((best, *best.others)):
        kept, genome = read_kept_champion(folder.champions_of(one.role, number), generation)
        origin: dict[str, Any] = {"generation": kept, "seed": best.origin.get("seed"), "score": {}}
        named = f"{label} at generation {kept}"
        held.append(replace(one, label=named, genome=genome, origin=origin, folded=None))
    return replace(held[0], others=tuple(held[1:]))


def _read_file(label: str, path: Path) -> Stored:
    stored = _parse_file(label, path)
    if not trust.own_parts(layer := whole_layer(stored)):
        return stored
    code = trust.code_for(layer, trust.find(path, digest_of(stored), anywhere=True), path)

    def with_code(one: Stored) -> Stored:
        own = code.get(f"{role_prefix(one.role)}policy")
        return replace(one, code=code | ({"policy": own} if own else {}))

    return replace(with_code(stored), others=tuple(map(with_code, stored.others)))


def _parse_file(label: str, path: Path) -> Stored:
    in_run = RunFolder(path.parent).best == path
    remedy = "`neuroevo resume` writes it again." if in_run else "Save a network's state_dict()."
    content = read_tensors(path, remedy)
    ours = isinstance(content, dict) and "format_version" in content
    if not ours and (weights := find_weights(label, content)):
        return _read_state_dict(label, weights)
    return from_record(label, path, check_version(path, content))


def from_record(label: str, path: Path, record: dict[str, Any]) -> Stored:
    tensors = record.get("tensors")
    for name, tensor in tensors.items() if isinstance(tensors, dict) else ():
        tensor_settings.restore(name, tensor, str(path))
    try:
        layer = {key: Complete(record[key], name=record[key]["name"]) for key in ("env", "policy")}
        folded = concatenate(record["state_dict"])
        genome = record.get("genome", folded)
        if not isinstance(genome, Tensor):
            raise TypeError(genome)
        origin = {key: record[key] for key in record if key in ("generation", "seed", "score")}
        if "score" in origin:
            origin["score"] = without_retired_digests(origin["score"])
        stored = Stored(label, layer, genome, dict(record["architecture"]), origin, folded)
        if (role := record.get("role")) is None:
            return stored
        if not re.fullmatch(r"[\w-]+", role):  # it names files
            raise ValueError(role)
        others = (
            from_record(label, path, one | {"others": ()}) for one in record.get("others", ())
        )
        return replace(stored, role=role, others=tuple(others))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} is no exported genome. Name a best.pt or its folder.") from error


def _read_state_dict(label: str, weights: Weights) -> Stored:
    with suppress(UserError):  # which comes again on fitting, unless a module takes these weights
        layers = linear_layers(label, weights)
        sizes = sizes_of(layers)
        layer = {"policy": BareNetwork(name="mlp", hidden=sizes[1:-1])}
        genome = torch.cat([part.flatten() for one in layers for part in (one.weight, one.bias)])
        return Stored(label, layer, genome, {"sizes": sizes}, folded=genome, weights=weights)
    return Stored(label, {}, torch.zeros(0), weights=weights)
