"""Starts a run, or carries one on from its folder."""

import re
from pathlib import Path

from torch import Tensor

from neuroevo.config.catalog import Catalog, identity
from neuroevo.config.layers import Layer
from neuroevo.runs.config import Config, compose
from neuroevo.runs.display import Display
from neuroevo.runs.results import Run
from neuroevo.runs.resuming import has_ended, resumed_config
from neuroevo.runs.training import Training
from neuroevo.runs.venue import Venue
from neuroevo.store.folder import RunFolder
from neuroevo.subjects import read_subject, starting_point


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
    start = starting_genome(config, catalog)
    training = Training(config, venue, start)
    name = folder_name(identity(config.names["env"]))
    folder = RunFolder(out) if out else RunFolder.create(Path("runs"), name)
    with folder.locked():
        folder.require_unused()
        with display.offering_resume(folder):
            folder.write_start(start)
            training.run(folder, display)
    return Run.read(folder)


def resume_run(
    folder: RunFolder, user: Layer, catalog: Catalog, display: Display, venue: Venue
) -> Run:
    config = resumed_config(folder, user, catalog)
    with display.offering_resume(folder):
        return carry_on(folder, config, catalog, venue, display)


def carry_on(
    folder: RunFolder, config: Config, catalog: Catalog, venue: Venue, display: Display
) -> Run:
    """Trains from the last checkpoint, or from the start if there is none."""
    with folder.locked():
        ended, checkpoint = has_ended(folder, config), folder.read_checkpoint()
        start = folder.read_start() if config.run.init and not checkpoint else None
        if start is None and not checkpoint:
            start = starting_genome(config, catalog)
        training = Training(config, venue, start, checkpoint)
        if ended and not training.rescored:
            display.note(f"{folder.path} has finished already. A higher stop.* trains it further.")
        else:
            training.run(folder, display)
    return Run.read(folder)
