"""Starting and resuming runs."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from neuroevo.config import overrides as grammar
from neuroevo.config.arguments import ConfigDirs, PathLike, dotted, open_catalog, to_path
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.runs.display import Display, words_to_repeat
from neuroevo.runs.jobs import Run, resume_run, start_run
from neuroevo.runs.shards import hosted
from neuroevo.runs.venue import Venue
from neuroevo.store.folder import RunFolder
from neuroevo.sweeps.start import Sweep, resume_sweep, start_sweep


def train(
    *overrides: str, config_dir: ConfigDirs = (), progress: bool = True, **settings: Any
) -> Run:
    """Evolves a champion."""
    catalog, words = open_catalog(config_dir), grammar.parse(overrides) | dotted(settings)
    out = words.pop("out", None)
    out = None if out is None else to_path(out, "out")
    display = _display(progress, overrides, catalog)
    return hosted(partial(start_run, user_layer(words, catalog), out, catalog, display), catalog)


def sweep(
    *overrides: str, config_dir: ConfigDirs = (), progress: bool = True, **settings: Any
) -> Sweep:
    """Trains each combination of the values in overrides such as `"seed=0,1,2"`."""
    catalog, settings = open_catalog(config_dir), dotted(settings)
    if settings.get("out") is not None:
        settings["out"] = to_path(settings["out"], "out")
    display = _display(progress, overrides, catalog)
    return hosted(partial(start_sweep, overrides, settings, catalog, display), catalog)


def resume(
    path: PathLike,
    *overrides: str,
    config_dir: ConfigDirs = (),
    progress: bool = True,
    **settings: Any,
) -> Run | Sweep:
    """Carries a run or a sweep on from its last checkpoints."""
    catalog, folder = open_catalog(config_dir), RunFolder(to_path(path, "path"))
    display, settings = _display(progress, overrides, catalog), dotted(settings)

    def carry_on(venue: Venue) -> Run | Sweep:
        if folder.sweep.exists():
            return resume_sweep(folder, overrides, settings, catalog, display, venue)
        user = user_layer(grammar.parse(overrides) | settings, catalog)
        return resume_run(folder, user, catalog, display, venue)

    return hosted(carry_on, catalog)


def _display(progress: bool, overrides: Sequence[str], catalog: Catalog) -> Display:
    return Display(not progress, words_to_repeat(overrides, catalog.config_dirs))
