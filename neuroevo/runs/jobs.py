"""Starts a run, or carries one on from its folder."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from neuroevo.config import layers
from neuroevo.config.catalog import PARTS, Catalog, identity
from neuroevo.config.layers import Layer
from neuroevo.config.schema import flatten
from neuroevo.config.training import Config, build_config, compose
from neuroevo.errors import UserError
from neuroevo.runs.display import Display
from neuroevo.runs.folder import RunFolder
from neuroevo.runs.training import Training
from neuroevo.runs.venue import Venue
from neuroevo.storage import read_yaml
from neuroevo.subjects import read_subject, starting_point


@dataclass(frozen=True)
class Run:
    """A run that has ended. Pass it wherever a subject is asked for."""

    path: Path
    status: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def score(self) -> float | None:
        """The champion's mean fitness on test episodes; None if the run failed."""
        champion = self.status.get("champion")
        return champion["score"]["test"]["fitness"]["mean"] if champion else None


def starting_genome(config: Config, catalog: Catalog) -> Tensor | None:
    if not config.run.init:
        return None
    return starting_point(read_subject(config.run.init, catalog), config.policy)


def folder_name(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", text).strip("-.")


def start_run(
    user: Layer, out: Path | None, catalog: Catalog, display: Display, venue: Venue
) -> Run:
    config = compose(user, catalog)
    if out:
        RunFolder(out).require_unused()
    training = Training(config, venue, starting_genome(config, catalog))
    name = folder_name(identity(config.names["env"]))
    folder = RunFolder(out) if out else RunFolder.create(Path("runs"), name)
    with folder.locked(), display.offering_resume(folder.path):
        folder.require_unused()
        training.run(folder, display)
    return Run(folder.path, folder.read_status())


def resume_run(
    folder: RunFolder, user: Layer, catalog: Catalog, display: Display, venue: Venue
) -> Run:
    config = resumed_config(folder, user, catalog)
    with display.offering_resume(folder.path):
        return carry_on(folder, config, catalog, venue, display)


def resumed_config(folder: RunFolder, user: Layer, catalog: Catalog) -> Config:
    """The run's config under the overrides, if its population can carry on under them."""
    if not folder.config.exists():
        raise UserError(f"{folder.path} holds no config.yaml or sweep.yaml, so nothing to resume.")
    for key in {"out", "experiment"} & user.keys():
        raise _cannot_change(key, folder)
    stored = read_yaml(folder.config)
    checkpoint = folder.read_checkpoint()
    before = checkpoint["config"] if checkpoint else stored
    layer = layers.stack([stored, user])
    for part in PARTS:
        if identity(layers.chosen(part, [layer])) != identity(layers.chosen(part, [before])):
            raise _cannot_change(part, folder)
    config = build_config(layer, catalog)
    if checkpoint:
        fixed = ("seed", "init", *(f"search.{k}" for k in config.search.FIXED_ON_RESUME))
        old, new = flatten(before), flatten(config.to_layer())
        for key in old | new:
            is_fixed = key in fixed or (key.startswith("policy.") and key != "policy.name")
            if is_fixed and old.get(key) != new.get(key):
                raise _cannot_change(key, folder)
        stored_world = layers.build_part("env", before["env"], catalog)
        genes = len(checkpoint["selection"]["champion"][0])
        was, now = ((world.inputs, world.outputs) for world in (stored_world, config.world))
        if was != now or genes != config.policy.genes:
            raise _cannot_change("A setting of env that changes the genome", folder)
    return config


def carry_on(
    folder: RunFolder, config: Config, catalog: Catalog, venue: Venue, display: Display
) -> Run:
    """Trains from the last checkpoint, or from the start if there is none."""
    with folder.locked():
        if has_finished(folder, config):
            display.note(f"{folder.path} has finished already. A higher stop.* trains it further.")
        else:
            checkpoint = folder.read_checkpoint()
            start = None if checkpoint else starting_genome(config, catalog)
            Training(config, venue, start, checkpoint).run(folder, display)
    return Run(folder.path, folder.read_status())


def has_finished(folder: RunFolder, config: Config) -> bool:
    checkpoint = folder.read_status().get("state") == "finished" and folder.read_checkpoint()
    return bool(checkpoint and checkpoint["config"] == config.to_layer())


def _cannot_change(what: str, folder: RunFolder) -> UserError:
    return UserError(f"{what} cannot change on resume. Start a new run with init={folder.path}.")
