"""Which of a stored sweep's jobs can carry on, and with what settings."""

from collections.abc import Sequence
from typing import Any

from neuroevo.config import layers
from neuroevo.config import overrides as grammar
from neuroevo.config.catalog import PARTS, Catalog, identity
from neuroevo.config.layers import Layer, user_layer
from neuroevo.errors import UserError
from neuroevo.runs.interrupts import uninterrupted
from neuroevo.runs.resuming import resumed_config
from neuroevo.schema import flatten
from neuroevo.storage import read_yaml, write_yaml
from neuroevo.store.folder import RunFolder
from neuroevo.sweeps.plan import Pending, store_configs


def reopen(
    sweep: RunFolder, words: Sequence[str], settings: dict[str, Any], catalog: Catalog
) -> tuple[list[Pending], dict[str, Exception]]:
    """The jobs with the overrides stored, and by name the error of each that cannot be read."""
    listing = read_yaml(sweep.sweep)
    names, user = _split_names(words, settings, catalog)
    for key in flatten(user).keys() & set(listing.get("swept") or ()):
        raise UserError(f"{key} is what this sweep compares, so it cannot change on resume.")
    stored, spoiled = {}, dict[str, Exception]()
    for folder in sweep.jobs():
        try:
            folder.read_checkpoint(), folder.read_status()
            stored[folder] = folder.read_config()
        except (UserError, OSError) as error:
            spoiled[folder.path.name] = error
    own = {folder: _own_names(config, names) for folder, config in stored.items()}
    for part in names:
        if stored and not any(part in layer for layer in own.values()):
            raise UserError(f"{part} cannot change on resume, and no job has {names[part][0]}.")

    def apply(changes: Layer) -> list[Pending]:
        """To every job or to none: the listing holds the changes until all the jobs do."""
        jobs = [Pending(f, resumed_config(f, _named(changes, own[f]), catalog)) for f in stored]
        for job in jobs:
            with job.folder.locked():
                pass
        with uninterrupted():
            if changes:
                write_yaml(sweep.sweep, listing | {"overrides": changes})
            store_configs(jobs)
            if changes:
                write_yaml(sweep.sweep, listing)
        return jobs

    if unapplied := listing.pop("overrides", None):
        apply(unapplied)
    return apply(user), spoiled


def _split_names(
    words: Sequence[str], settings: dict[str, Any], catalog: Catalog
) -> tuple[dict[str, list[str]], Layer]:
    """The names given for each part, of which a sweep may have several, and the other overrides."""
    naming = [word for word in words if grammar.key_of(word) in PARTS]
    others = grammar.parse([word for word in words if word not in naming])
    users = [user_layer(one | others | settings, catalog) for one in grammar.parse_sweep(naming)[0]]
    names: dict[str, list[str]] = {}
    for user in users:
        for part in PARTS:
            if name := user.get(part, {}).pop("name", None):
                names.setdefault(part, []).append(name)
    return names, {key: value for key, value in users[0].items() if value != {}}


def _own_names(stored: Layer, names: dict[str, list[str]]) -> dict[str, str]:
    own = {}
    for part, given in names.items():
        was = layers.chosen(part, [stored])
        if same := [name for name in given if identity(name) == identity(was)]:
            own[part] = was if was in same else same[0]
    return own


def _named(user: Layer, names: dict[str, str]) -> Layer:
    return user | {part: user.get(part, {}) | {"name": name} for part, name in names.items()}
