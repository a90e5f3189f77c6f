"""Hydra's launchers and sweepers, as `hydra/launcher=NAME` and `hydra/sweeper=NAME` choose them."""

import copy
import re
import secrets
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import torch
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from hydra.utils import instantiate
from omegaconf import open_dict
from omegaconf.errors import OmegaConfBaseException

from hydra_plugins.neuroevo_launcher import TogetherLauncher
from neuroevo.config.catalog import Catalog
from neuroevo.config.files import hydra_message, quoted
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError, install_command
from neuroevo.runs.display import Display
from neuroevo.runs.interrupts import Interrupted, uninterrupted
from neuroevo.runs.results import Run
from neuroevo.runs.resuming import has_finished
from neuroevo.runs.shards import processes
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.standings import Criterion
from neuroevo.sweeps.plan import Pending
from neuroevo.sweeps.space import Space
from neuroevo.sweeps.study import StoredStudy
from neuroevo.sweeps.together import failed, train_together
from neuroevo.sweeps.worker import Worker

TOGETHER = f"{TogetherLauncher.__module__}.{TogetherLauncher.__name__}"
EXTRAS = ("joblib", "submitit", "optuna")

Batch = Callable[[Sequence[Sequence[str]]], Sequence[Any]]


def split_overrides(overrides: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that are Hydra's own, and the rest."""
    hydras = [word for word in overrides if re.match(r"[+~]*hydra[./]", str(word))]
    return hydras, [word for word in overrides if word not in hydras]


class Hydra:
    def __init__(self, overrides: Sequence[str], catalog: Catalog, display: Display) -> None:
        self._catalog, self._display, self._engines = catalog, display, Engines()
        self._launcher_words = [w for w in overrides if re.match(r"[+~]*hydra[./]launcher", w)]
        setup_globals()
        Plugins.instance().register(TogetherLauncher)  # its scan misses an editable install
        search_path = create_config_search_path(None)
        for folder in reversed(catalog.folders):
            search_path.prepend("neuroevo", f"file://{folder.resolve()}")
        loader = ConfigLoaderImpl(search_path)
        chosen = (re.fullmatch(r"hydra/(launcher|sweeper)=(\w+)", word) for word in overrides)
        words = [*overrides, *(f"plugin@hydra.{one[1]}={one[2]}" for one in chosen if one)]
        try:
            self._config = loader.load_configuration("multirun", words, RunMode.MULTIRUN)
        except (HydraException, OmegaConfBaseException, AttributeError) as error:
            # OmegaConf raises the last on merging a dict into a setting that is null.
            raise UserError(_explain(error, overrides)) from error
        self._sweepers_config = copy.deepcopy(self._config)
        self._context = HydraContext(loader, Callbacks(self._config))
        self._launcher = self._config.hydra.launcher._target_
        if self._launcher != TOGETHER and processes() > 1:
            raise UserError("torchrun starts the processes itself. Leave out hydra/launcher.")
        if sys.platform == "win32" and "submitit" in self._launcher:
            raise UserError("submitit does not run on Windows. Use hydra/launcher=joblib.")
        if any(re.match(r"\+*hydra\.(sweep|run)\.", word) for word in overrides):
            raise UserError("A sweep's folder is out=FOLDER, and its jobs are named by value.")
        if not self.searches and self._config.hydra.sweeper.params:
            raise UserError("Write a grid as key=a,b,c overrides, not in hydra.sweeper.params.")

    @property
    def searches(self) -> bool:
        """Whether the sweeper picks values as it goes, where the default tries every one."""
        return not self._config.hydra.sweeper._target_.endswith(".BasicSweeper")

    @property
    def params(self) -> list[str]:
        """`hydra.sweeper.params`, as overrides."""
        params = self._config.hydra.sweeper.get("params") or {}
        return [f"{key}={value}" for key, value in params.items()]

    def stored_study(self, space: Space, by: Criterion) -> StoredStudy | None:
        sweeper = self._config.hydra.sweeper
        if not (sweeper.get("storage") and sweeper.get("study_name")):
            return None  # without a name, Optuna starts a new study each time
        storage = sweeper.storage  # an address, or the config of an object
        opened = storage if isinstance(storage, str) else instantiate(storage)
        return StoredStudy(opened, sweeper.study_name, space, by)

    def offering_resume(self, sweep: RunFolder) -> AbstractContextManager[None]:
        return self._display.offering_resume(sweep, *self._launcher_words)

    def search(self, overrides: Sequence[str], trials: Batch, done: int, remembered: int) -> None:
        """`trials` gives a score to maximise, or an error, for each set of overrides.

        `done` of `n_trials` are not drawn again, and the sweeper's storage has `remembered` some.
        """
        config = self._sweepers_config
        with open_dict(config.hydra):
            del config.hydra["launcher"]
            config.hydra.launcher = {"_target_": TOGETHER}  # `trials` calls the chosen one
        if "direction" in config.hydra.sweeper:
            config.hydra.sweeper.direction = "maximize"
        if "params" in config.hydra.sweeper:
            config.hydra.sweeper.params = None  # they are among the overrides
        if remembered:
            config.hydra.sweeper.n_trials -= done
            if (sampler := config.hydra.sweeper.sampler).get("seed") is not None:
                sampler.seed += remembered  # or it would repeat its first draws
        sweeper = Plugins.instance().instantiate_sweeper(
            hydra_context=self._context, task_function=trials, config=config
        )
        sweeper.sweep(list(overrides))

    def launch(self, jobs: Sequence[Pending]) -> list[Run]:
        """Trains the jobs that are unfinished, and gives every job's result."""
        sweep = jobs[0].folder.path.parent
        self._write_into(sweep)
        runs = {job.folder.path: Run.read(job.folder) for job in jobs if has_finished(*job)}
        if due := [job for job in jobs if job.folder.path not in runs]:
            ended = self._here(due) if self._launcher == TOGETHER else self._elsewhere(due)
            runs |= {run.path: run for run in ended}
        return [runs[job.folder.path] for job in jobs]

    def _write_into(self, sweep: Path) -> None:
        folder = str(sweep.resolve()).replace("${", r"\${")
        word = f"hydra.sweep.dir={quoted(folder)}"
        if word not in self._config.hydra.overrides.hydra:  # each job composes its config anew
            self._config.hydra.overrides.hydra.append(word)
        self._config.hydra.sweep.dir = self._sweepers_config.hydra.sweep.dir = folder

    def _here(self, jobs: Sequence[Pending]) -> list[Run]:
        def task(_: object) -> list[Run]:
            return train_together(jobs, self._catalog, self._display, self._engines)

        return [done.return_value for done in self._launch(task, range(len(jobs)))]

    def _elsewhere(self, jobs: Sequence[Pending]) -> list[Run]:
        """A signal to this process reaches no other, so the workers watch for a file."""
        stop = jobs[0].folder.path.with_name(f".stop-{secrets.token_hex(8)}")
        worker = Worker(jobs, self._catalog, self._display.quiet, self._at_once(jobs), stop)

        def tell_workers(number: int) -> None:
            with suppress(OSError):
                stop.touch()
            if self._launcher.endswith(".SlurmLauncher"):  # its jobs may wait in a queue for hours
                raise Interrupted(number)

        with uninterrupted(tell_workers) as signals:
            runs = self._in_waves(jobs, worker, signals)
            stop.unlink(missing_ok=True)
        return runs

    def _in_waves(self, jobs: Sequence[Pending], worker: Worker, signals: list[int]) -> list[Run]:
        at_once = worker.at_once
        # submitit's local launcher starts all that it is given at once.
        wave = at_once if at_once and self._launcher.endswith(".LocalLauncher") else len(jobs)
        runs = []
        for first in range(0, len(jobs), wave):
            if signals:
                break
            numbers = range(len(jobs))[first : first + wave]
            self._display.note(f"[{first + 1}-{numbers[-1] + 1}/{len(jobs)}] launched")
            try:
                results = [done._return_value for done in self._launch(worker, numbers)]
            except Exception as error:  # a process died, or the launcher could start none
                results = [] if signals else [error] * len(numbers)
            for job, result in zip(jobs[first:], results, strict=False):
                if isinstance(result, Exception) and has_finished(*job):
                    result = Run.read(job.folder)
                runs.append(failed(job, result) if isinstance(result, Exception) else result)
        return runs

    def _at_once(self, jobs: Sequence[Pending]) -> int | None:
        """How many jobs share this machine, if it is here that they run."""
        on_gpus = any(job.config.run.torch_device.type == "cuda" for job in jobs)
        places = torch.cuda.device_count() if on_gpus else torch.get_num_threads()
        if self._launcher.endswith(".JoblibLauncher"):
            asked = self._config.hydra.launcher.n_jobs
            return min(len(jobs), asked if asked > 0 else max(1, places + 1 + asked))
        return min(len(jobs), places) if self._launcher.endswith(".LocalLauncher") else None

    def _launch(self, task: Callable[[Any], Any], numbers: range) -> Sequence[Any]:
        config = copy.deepcopy(self._config)
        if isinstance(task, Worker) and self._launcher.endswith(".JoblibLauncher"):
            config.hydra.launcher.n_jobs = task.at_once  # joblib limits threads by it too
        if folder := config.hydra.launcher.get("submitit_folder"):
            # submitit unpickles the results that it finds, so it gets a folder nobody has filled.
            home, job, rest = folder.partition("%j")
            fresh = f"{Path(home, secrets.token_hex(8), job)}{rest}"
            config.hydra.launcher.submitit_folder = fresh.replace("${", r"\${")
        launcher = Plugins.instance().instantiate_launcher(self._context, task, config)
        return launcher.launch([[f"job={number}"] for number in numbers], numbers[0])


def _explain(error: Exception, overrides: Sequence[str]) -> str:
    cause = hydra_message(error.__cause__ or error)
    if missing := re.search(rf"not find 'hydra/\w+/({'|'.join(EXTRAS)})(_local|_slurm)?'", cause):
        return f"That Hydra plugin is an extra: {install_command(missing[1])}"
    return f"Cannot apply {' '.join(overrides)}: {cause}"
