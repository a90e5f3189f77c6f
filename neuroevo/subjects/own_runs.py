"""Writes and reads a run's config.yaml, so that a resume finds the user's own classes."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from neuroevo.config import trust
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import Layer
from neuroevo.errors import UserError
from neuroevo.storage import write_yaml
from neuroevo.store.folder import RunFolder
from neuroevo.store.nesting import sections
from neuroevo.subjects.reading import champion_entry


def write_config(folder: RunFolder, layer: Layer, parts: Mapping[str, tuple[str, Any]]) -> None:
    """`parts` has the name and the object of each env, policy and search in the layer."""
    if own := trust.own_parts(layer):
        classes = {part: (name, type(parts[part][1])) for part, name in own.items()}
        trust.remember(folder.config, _digest(layer), classes, folder.outermost().path)
    write_yaml(folder.config, layer)


def recall_config(folder: RunFolder, checkpoint: dict[str, Any] | None, catalog: Catalog) -> Layer:
    """The stored config. If this user made the run, the catalog may now load its classes.

    That takes the champion that they trained, if there is one, and the settings that they gave
    those classes, in config.yaml and in the checkpoint.
    """
    layer = folder.read_config()
    homes = _homes(folder) if trust.own_parts(layer) else []

    def entry_for(config: Layer) -> trust.Entry | None:
        return next(filter(None, (trust.find(one.config, _digest(config)) for one in homes)), None)

    entry = entry_for(layer) if not checkpoint or entry_for(checkpoint["config"]) else None
    return trust.recalled(layer, trust.code_for(layer, entry, folder.config), catalog)


def _homes(folder: RunFolder) -> list[RunFolder]:
    """Where this user may have written the run: here, or where they trained its champion."""
    with suppress(UserError, FileNotFoundError):  # a resume writes a lost champion again
        entry = champion_entry(folder)
        return [folder, RunFolder(entry.path.parent)] if entry else []
    return [folder]


def _digest(layer: Layer) -> str:
    """Only the user's own parts count, so that they may edit the rest of config.yaml."""
    return trust.digest_of({part: sections(layer)[part] for part in trust.own_parts(layer)})
