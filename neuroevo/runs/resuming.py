"""What a stored run may be carried on with, and whether there is anything left to do."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from envs_torch.settings import SettingError
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog, identity
from neuroevo.config.layers import Complete, Layer
from neuroevo.config.roles import role_names, with_roles
from neuroevo.engines.hardware import Hardware
from neuroevo.errors import UserError
from neuroevo.runs.config import Config, build_config
from neuroevo.runs.rescoring import digests_of
from neuroevo.schema import setting_names
from neuroevo.storage import read_tensors
from neuroevo.store.folder import RunFolder
from neuroevo.store.nesting import (
    ROLE_PARTS,
    from_sections,
    is_part,
    part_of,
    role_prefix,
    sections,
)
from neuroevo.subjects.fixed_opponents import located
from neuroevo.subjects.own_runs import recall_config


def resumed_config(folder: RunFolder, user: Layer, catalog: Catalog) -> Config:
    """The run's config under the overrides, if its population can carry on under them."""
    checkpoint = folder.read_checkpoint()
    stored = recall_config(folder, checkpoint, catalog)
    for key in {"out", "experiment"} & user.keys():
        raise _cannot_change(key, folder)
    if "sized_for" in user:
        raise UserError("sized_for is for a new run. Set search.population and episodes instead.")
    before = checkpoint["config"] if checkpoint else stored
    if "opponents" in user:
        user = user | {"opponents": located(user["opponents"], catalog)}
    given = [*_complete(stored), _device_here(stored), user]
    layer = layers.stack(given)
    _require_same("env", layer, before, folder)
    if checkpoint:  # the world's author may have removed a setting since
        known = {"name", *setting_names(catalog.find_class("env", layer["env"]["name"]))}
        for key in before["env"].keys() - known - user.get("env", {}).keys():
            del before["env"][key]
            layer["env"].pop(key, None)
    world = layers.build_part("env", layer["env"], catalog)
    roles, earlier = role_names(world, []), list(before.get("roles") or ())
    if roles != earlier and (checkpoint or set(roles) != set(earlier)):  # an editor may sort keys
        raise _cannot_change("The world's roles, and their order,", folder)
    layer = with_roles(layer, given, world, catalog, pairs=False)
    for key in filter(is_part, sections(before)):
        _require_same(key, layer, before, folder)
    config = build_config(layer, catalog, world, folder)
    if checkpoint or stored.get("init"):
        typed = [*_settings(user)]
        typed += [role_prefix(role) + key for role in config.roles for key in typed]
        changed = changed_settings(before, config.to_layer(), typed)
        _require_allowed(changed, _settings(before), config, folder)
        try:
            stored_world = layers.build_part("env", before["env"], catalog)
        except UserError:  # its code has changed, and refuses the old settings
            stored_world = config.world
        was, now = ((world.inputs, world.outputs) for world in (stored_world, config.world))
        genome = checkpoint["selection"]["champion"][0] if checkpoint else folder.read_start()
        sizes = (checkpoint or {}).get("genes")
        if was != now or (genome is not None and not _fits(genome, sizes, config)):
            raise _cannot_change("The world's inputs and outputs, and the genome's size,", folder)
    return config


def _complete(stored: Layer) -> list[Layer]:
    """As layers. Where each role has its parts, a line about those of all is a later edit."""
    flat = sections(stored)
    shared = {part: flat.pop(part) for part in ROLE_PARTS if part in flat and "roles" in stored}
    flat |= {
        key: Complete(own) for key, own in flat.items() if is_part(key) and isinstance(own, dict)
    }
    return [from_sections(flat), shared]


def _require_same(key: str, layer: Layer, before: Layer, folder: RunFolder) -> None:
    part = part_of(key)
    now, was = (layers.chosen(part, [{part: sections(one).get(key)}]) for one in (layer, before))
    if identity(now) != identity(was):
        raise _cannot_change(key, folder)


def _require_allowed(changed: Layer, before: Layer, config: Config, folder: RunFolder) -> None:
    for key in changed.keys() & {"seed", "init"}:
        raise _cannot_change(key, folder)
    for role, own in config.by_role.items():
        prefix = role_prefix(role)
        fixed = [f"{prefix}search.{name}" for name in own.search.FIXED_ON_RESUME]
        caps = [f"{prefix}policy.{name}" for name in own.policy.CAPS]
        for key, value in changed.items():
            if key in caps and value < before.get(key, 0):
                raise UserError(f"{key} can only rise on resume, and is {before[key]} now.")
            if key in fixed or (key.startswith(f"{prefix}policy.") and key not in caps):
                raise _cannot_change(key, folder)


def _fits(lineup: Tensor, sizes: list[int] | None, config: Config) -> bool:
    """`sizes` are those of each role's genome in it, if they are known."""
    if not sizes:
        return len(config.policy.lengthened(lineup)) == config.policy.genes
    parts = zip(config.by_role.values(), lineup.split(sizes), strict=True)
    return all(len(own.policy.lengthened(genome)) == own.policy.genes for own, genome in parts)


def changed_settings(before: Layer, now: Layer, typed: Iterable[str] = ()) -> dict[str, Any]:
    """The new values. A setting that is younger than the run counts only if the user `typed` it."""
    old, new = _settings(before), _settings(now)
    # Only the path to the user's file can differ in a name.
    names = [f"{key}.name" for key in sections(now) if is_part(key)]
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
    layer = sections(layer)
    flat = {key: value for key, value in layer.items() if not isinstance(value, dict)}
    for section in layer.keys() - flat.keys():
        flat |= {f"{section}.{key}": value for key, value in layer[section].items()}
    return dict(sorted(flat.items()))


def _cannot_change(what: str, folder: RunFolder) -> UserError:
    return UserError(f"{what} cannot change on resume. Start a new run with init={folder.path}.")
