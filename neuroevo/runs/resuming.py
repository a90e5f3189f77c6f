"""What a stored run may be carried on with, and whether there is anything left to do."""

from collections.abc import Iterable
from typing import Any

from envs_torch.settings import SettingError
from neuroevo.config import layers
from neuroevo.config.catalog import PARTS, Catalog, identity
from neuroevo.config.layers import Complete, Layer
from neuroevo.engines.hardware import Hardware
from neuroevo.errors import UserError
from neuroevo.runs.config import Config, build_config
from neuroevo.runs.rescoring import digests_of
from neuroevo.schema import setting_names
from neuroevo.storage import read_tensors
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.own_runs import recall_config


def resumed_config(folder: RunFolder, user: Layer, catalog: Catalog) -> Config:
    """The run's config under the overrides, if its population can carry on under them."""
    checkpoint = folder.read_checkpoint()
    stored = recall_config(folder, checkpoint, catalog)
    for key in {"out", "experiment"} & user.keys():
        raise _cannot_change(key, folder)
    before = checkpoint["config"] if checkpoint else stored
    parts = {part: Complete(stored[part]) for part in PARTS if isinstance(stored.get(part), dict)}
    layer = layers.stack([stored | parts, _device_here(stored), user])
    for part in PARTS:
        if identity(layers.chosen(part, [layer])) != identity(layers.chosen(part, [before])):
            raise _cannot_change(part, folder)
    if checkpoint:  # the world's author may have removed a setting since
        known = {"name", *setting_names(catalog.find_class("env", layer["env"]["name"]))}
        for key in before["env"].keys() - known - user.get("env", {}).keys():
            del before["env"][key]
            layer["env"].pop(key, None)
    config = build_config(layer, catalog)
    if checkpoint or stored.get("init"):
        fixed = ("seed", "init", *(f"search.{k}" for k in config.search.FIXED_ON_RESUME))
        caps = {f"policy.{cap}": before["policy"].get(cap, 0) for cap in config.policy.CAPS}
        for key, value in changed_settings(before, config.to_layer(), _settings(user)).items():
            if key in caps and value < caps[key]:
                raise UserError(f"{key} can only rise on resume, and is {caps[key]} now.")
            if key in fixed or (key.startswith("policy.") and key not in caps):
                raise _cannot_change(key, folder)
        try:
            stored_world = layers.build_part("env", before["env"], catalog)
        except UserError:  # its code has changed, and refuses the old settings
            stored_world = config.world
        was, now = ((world.inputs, world.outputs) for world in (stored_world, config.world))
        genome = checkpoint["selection"]["champion"][0] if checkpoint else folder.read_start()
        if was != now or (
            genome is not None and len(config.policy.lengthened(genome)) != config.policy.genes
        ):
            raise _cannot_change("The world's inputs and outputs, and the genome's size,", folder)
    return config


def changed_settings(before: Layer, now: Layer, typed: Iterable[str] = ()) -> dict[str, Any]:
    """The new values. A setting that is younger than the run counts only if the user `typed` it."""
    old, new = _settings(before), _settings(now)
    names = [f"{part}.name" for part in PARTS]  # only the path to the user's file can differ
    known = {*old, *typed}.difference(names)
    return {key: value for key, value in new.items() if key in known and old.get(key) != value}


def has_finished(folder: RunFolder, config: Config) -> bool:
    """Whether it has ended under these settings and, as far as digests show, these rules."""
    checkpoint = has_ended(folder, config) and folder.read_checkpoint()
    if not checkpoint:
        return False
    return all(checkpoint.get(name) == digest for name, digest in digests_of(config).items())


def has_ended(folder: RunFolder, config: Config) -> bool:
    """Whether it has reached its limit under these settings, and left all its files."""
    status = folder.read_status()
    at_limit = status.get("state") == "finished" and status.get("stopped_by") != "break"
    checkpoint = at_limit and folder.read_checkpoint()
    if not checkpoint or checkpoint["generation"] != status.get("generation"):
        return False
    changed = changed_settings(checkpoint["config"], config.to_layer())
    immaterial = {"device", "engine"} if config.run.engine == "auto" else {"device"}
    return changed.keys() <= immaterial and _is_whole(folder)


def _is_whole(folder: RunFolder) -> bool:
    """The checkpoint can give a champion that was lost or damaged again."""
    try:
        read_tensors(folder.best)
    except (UserError, FileNotFoundError):
        return False
    return True


def _device_here(stored: Layer) -> Layer:
    """A run that was made on a GPU carries on with what this machine has."""
    device = str(stored.get("device"))
    if device.partition(":")[0] in ("cuda", "mps", "xpu"):
        try:
            Hardware(device)
        except SettingError:
            return {"device": "auto"}
    return {}


def _settings(layer: Layer) -> dict[str, Any]:
    """By dotted key. A setting that is a dict stays whole, so that a new entry is a change."""
    flat = {key: value for key, value in layer.items() if not isinstance(value, dict)}
    for section in layer.keys() - flat.keys():
        flat |= {f"{section}.{key}": value for key, value in layer[section].items()}
    return dict(sorted(flat.items()))


def _cannot_change(what: str, folder: RunFolder) -> UserError:
    return UserError(f"{what} cannot change on resume. Start a new run with init={folder.path}.")
