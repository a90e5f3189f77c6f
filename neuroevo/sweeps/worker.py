"""The task that Hydra's other launchers run, once for each job and often in another process."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path

import torch
from filelock import FileLock, Timeout
from omegaconf import DictConfig

from neuroevo.config.catalog import Catalog
from neuroevo.engines.hardware import Engines, torch_threads
from neuroevo.runs.config import Config
from neuroevo.runs.display import Display, Sideline
from neuroevo.runs.interrupts import Interrupted, deferred_signals
from neuroevo.runs.results import Run
from neuroevo.runs.resuming import resumed_config
from neuroevo.store.folder import RunFolder
from neuroevo.store.logs import Row
from neuroevo.store.nesting import part_of
from neuroevo.sweeps.plan import Pending
from neuroevo.sweeps.together import attempt

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


class Worker:
    """Carries a job on from its folder, so a job that is queued again loses nothing.

    `at_once` jobs share this machine. It is None where a scheduler shares out the machines.
    Once the file `stop` exists, a job saves and ends.
    """

    def __init__(
        self,
        jobs: Sequence[Pending],
        catalog: Catalog,
        quiet: bool,
        at_once: int | None,
        stop: Path,
    ) -> None:
        # These names come from checked configs, so any code in them was named by the user.
        self._jobs = [(job.folder, _names(job.config)) for job in jobs]
        self._config_dirs, self._quiet = catalog.config_dirs, quiet
        self.at_once, self._stop = at_once, stop.absolute()
        self._threads = at_once and max(1, torch.get_num_threads() // at_once)
        self._gpus = os.environ.get(VISIBLE_GPUS)
        self._directory, self._parent = Path.cwd(), os.getpid()

    def __call__(self, config: DictConfig) -> Run:
        folder, names = self._jobs[config.job]
        if os.getpid() != self._parent:
            # If Ctrl-C ended an idle worker, joblib would kill the others before they had saved.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        run = Run(folder.path, {"state": "interrupted", "error": "It was stopped by a signal."})
        if self._stop.exists():
            return run
        with deferred_signals() as signals, suppress(Interrupted):
            run = self._train(folder, names, signals)
        Display(self._quiet).note(f"{folder.path.name}: {run.status['state']}")
        return run

    def _train(self, folder: RunFolder, names: dict[str, str], signals: list[int]) -> Run:
        def heed_stop(_: Row) -> None:
            if not signals and self._stop.exists():
                signals.append(signal.SIGTERM)

        with chdir(self._directory), self._own_share(folder.path.parent) as engines:
            catalog = Catalog(self._config_dirs)
            for part, name in names.items():
                catalog.admit(part_of(part), name)
            job = Pending(folder, resumed_config(folder, {}, catalog))
            return attempt([job], [Sideline(Display(self._quiet), heed_stop)], catalog, engines)[0]

    @contextmanager
    def _own_share(self, sweep: Path) -> Iterator[Engines]:
        with ExitStack() as stack:
            gpu = 0
            if self._threads:
                stack.enter_context(torch_threads(self._threads))
                os.environ.pop(VISIBLE_GPUS, None)  # submitit hides them all
                os.environ.update({} if self._gpus is None else {VISIBLE_GPUS: self._gpus})
                if torch.cuda.device_count() > 1:
                    gpu = stack.enter_context(free_slot(sweep)) % torch.cuda.device_count()
                    stack.enter_context(torch.cuda.device(gpu))
            yield _engines(gpu, torch.get_num_threads())


@contextmanager
def free_slot(sweep: Path) -> Iterator[int]:
    """The lowest number that no other running job of the sweep holds."""
    for slot in count():
        with suppress(Timeout):
            held = FileLock(sweep / f".slot-{slot}.lock", timeout=0).acquire()
            break
    with held:
        yield slot


def _names(config: Config) -> dict[str, str]:
    return {key: name for key, (name, _) in config.parts.items()}


@cache
def _engines(gpu: int, threads: int) -> Engines:
    """A process that takes several jobs compiles once."""
    return Engines()
