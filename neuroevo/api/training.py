"""Starting and resuming runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from functools import partial
from typing import Any

from neuroevo.config import overrides as grammar
from neuroevo.config.arguments import ConfigDirs, PathLike, dotted, open_catalog, to_path
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.engines.hardware import Engines
from neuroevo.runs import loop, shards
from neuroevo.runs.display import Display
from neuroevo.runs.generation import Generation
from neuroevo.runs.jobs import carry_on, new_run, train_alone
from neuroevo.runs.results import Run, Sweep
from neuroevo.runs.resuming import resumed_config
from neuroevo.runs.sizing import compose_sized
from neuroevo.runs.training import Training
from neuroevo.schema import typed
from neuroevo.store.folder import RunFolder
from neuroevo.sweeps.start import resume_sweep, start_sweep


def train(
    *overrides: str, config_dir: ConfigDirs = (), progress: bool = True, **settings: Any
) -> Run:
    """Evolves a champion. With `replace=True`, it takes the place of a run that `out` holds."""
    catalog = open_catalog(config_dir)
    display = Display(not progress, catalog.config_dirs)
    starting = _new_run(overrides, settings, catalog, display)

    def work() -> Run:
        with starting as job, display.offering_resume(job.folder):
            train_alone(job, display)
        return Run.read(job.folder)

    return shards.on_all_processes(work, catalog)


def evolve(
    *overrides: str, config_dir: ConfigDirs = (), progress: bool = False, **settings: Any
) -> Iterator[Generation]:
    """`train`, a generation at a time. Leaving the loop finishes the run there."""
    catalog = open_catalog(config_dir)
    starting = _new_run(overrides, settings, catalog, Display(not progress, catalog.config_dirs))

    def generations() -> Iterator[Generation]:
        if shards.is_follower():
            shards.follow(catalog)
            return
        with shards.leading() as results, starting as job:
            results.append(None)
            try:
                with closing(loop.generations([job])) as steps:
                    for _ in steps:
                        yield Generation(job)
            finally:
                if job.error:
                    raise job.error

    return generations()


def sweep(
    *overrides: str,
    over: Mapping[str, Sequence[Any]] | None = None,
    config_dir: ConfigDirs = (),
    progress: bool = True,
    **settings: Any,
) -> Sweep:
    """Trains each combination of the values in `over`, and in overrides such as `"seed=0,1,2"`.

    The values of `env`, `policy` and `search` may be names, classes or objects.
    """
    catalog, settings = open_catalog(config_dir), dotted(settings)
    if settings.get("out") is not None:
        settings["out"] = to_path(settings["out"], "out")
    display = Display(not progress, catalog.config_dirs)
    work = partial(start_sweep, overrides, over or {}, settings, catalog, display)
    return shards.on_all_processes(work, catalog)


def resume(
    path: PathLike,
    *overrides: str,
    config_dir: ConfigDirs = (),
    progress: bool = True,
    **settings: Any,
) -> Run | Sweep:
    """Carries a run or a sweep on from its last checkpoints."""
    catalog, folder = open_catalog(config_dir), RunFolder(to_path(path, "path"))
    display, settings = Display(not progress, catalog.config_dirs), dotted(settings)

    def work() -> Run | Sweep:
        if folder.sweep.exists():
            return resume_sweep(folder, overrides, settings, catalog, display)
        user = user_layer(grammar.parse(overrides) | settings, catalog)
        config = resumed_config(folder, user, catalog)
        with display.offering_resume(folder):
            return carry_on(folder, config, catalog, Engines(), display)

    return shards.on_all_processes(work, catalog)


def _new_run(
    overrides: Sequence[str], settings: dict[str, Any], catalog: Catalog, display: Display
) -> AbstractContextManager[Training]:
    words = grammar.parse(overrides) | dotted(settings)
    out, replace = words.pop("out", None), typed(words.pop("replace", False), bool, "replace")
    if shards.is_follower():  # it plays what it is sent, and has yet to take its own GPU
        words["sized_for"] = "cpu"
    config = compose_sized(user_layer(words, catalog), catalog, engines := Engines())
    path = None if out is None else to_path(out, "out")
    return new_run(config, path, replace, catalog, engines, display)
