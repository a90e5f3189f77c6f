"""Makes a run ready for the loop: a new one, or one from its folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from neuroevo.config.catalog import Catalog, identity
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError
from neuroevo.runs import loop
from neuroevo.runs.config import Config
from neuroevo.runs.display import Display
from neuroevo.runs.results import Run
from neuroevo.runs.resuming import has_ended
from neuroevo.runs.training import Training
from neuroevo.store.clearing import clear
from neuroevo.store.folder import RunFolder
from neuroevo.subjects import starting_point
from neuroevo.subjects.naming import is_script, read_named


def starting_genome(config: Config, catalog: Catalog) -> Tensor | None:
    if not config.run.init:
        return None
    if is_script(config.run.init):  # reading it would run a file that a stranger's config may name
        raise UserError(f"init={config.run.init} is a class, and has no genes to start from.")
    stored = read_named(config.run.init, catalog)
    held = {one.role: one for one in (stored, *stored.others)}
    if missing := [role for role in config.by_role if role not in held]:
        lacks = f"holds nobody to play {missing[0]}" if missing[0] else "plays a world with roles"
        raise UserError(f"init={config.run.init} {lacks}.")
    genomes = [starting_point(held[role], own.policy) for role, own in config.by_role.items()]
    return torch.cat(genomes)


def folder_name(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "-", text).strip("-.")


@contextmanager
def new_run(
    config: Config,
    out: Path | None,
    replace: bool,
    catalog: Catalog,
    engines: Engines,
    display: Display,
) -> Iterator[Training]:
    """With its folder locked. Nothing is written, or replaced, until the run is known to start."""
    if out and not replace:
        RunFolder(out).require_unused()
    start = starting_genome(config, catalog)
    job = Training(config, engines, display, start)
    name = folder_name(identity(config.names["env"]))
    job.folder = RunFolder(out) if out else RunFolder.create(Path("runs"), name)
    with job.folder.locked():
        if replace:
            clear(job.folder)
        job.folder.require_unused()
        job.folder.write_start(start)
        if config.notice:
            display.note(config.notice)
        yield job


@contextmanager
def stored_run(
    folder: RunFolder, config: Config, catalog: Catalog, engines: Engines, display: Display
) -> Iterator[Training | None]:
    """At its last checkpoint, or its start if there is none. None if nothing is left to do."""
    with folder.locked():
        ended, checkpoint = has_ended(folder, config), folder.read_checkpoint()
        start = folder.read_start() if config.run.init and not checkpoint else None
        if start is not None:
            start = config.policy.lengthened(start)
        elif not checkpoint:
            start = starting_genome(config, catalog)
        job = Training(config, engines, display, start, checkpoint)
        job.folder = folder
        if ended := ended and not job.rescored:
            display.note(f"{folder.path} has finished already. A higher stop.* trains it further.")
        yield None if ended else job


def train_alone(job: Training, display: Display) -> None:
    loop.train([job], display.note_signal)
    if job.error:
        raise job.error


def carry_on(
    folder: RunFolder, config: Config, catalog: Catalog, engines: Engines, display: Display
) -> Run:
    with stored_run(folder, config, catalog, engines, display) as job:
        if job:
            train_alone(job, display)
    return Run.read(folder)
