"""Makes a sweep's folder: a subfolder for each job, named after its values."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from neuroevo.config import layers
from neuroevo.config.catalog import Catalog, identity
from neuroevo.config.gpu_sizes import is_size
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError
from neuroevo.runs.config import Config
from neuroevo.runs.display import Display
from neuroevo.runs.interrupts import uninterrupted
from neuroevo.runs.jobs import folder_name, starting_genome
from neuroevo.runs.resuming import changed_settings
from neuroevo.runs.sizing import compose_sized, size_of
from neuroevo.storage import read_yaml, write_yaml
from neuroevo.store.clearing import clear
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.differences import RECIPES
from neuroevo.subjects.fixed_opponents import write_opponents
from neuroevo.subjects.own_runs import write_config

MAX_VALUE_LENGTH = 40

Offer = Callable[[RunFolder], AbstractContextManager[None]]  # of the command that resumes


class Pending(NamedTuple):
    folder: RunFolder
    config: Config


class Plan(ExitStack):
    """The folder is made with the first jobs, and stays locked until the `with` block ends.

    A sweeper that `searches` draws the same trials again from the same scores. So it may take
    over the folder of an earlier search, whose jobs it then replays before it adds any.
    """

    def __init__(
        self,
        out: Path | None,
        catalog: Catalog,
        display: Display,
        offer: Offer,
        searches: bool,
        replace: bool,
    ) -> None:
        super().__init__()
        self._out, self._catalog, self._offer, self._searches = out, catalog, offer, searches
        self._replace, self._display, self._engines = replace, display, Engines()
        self._told = {""}
        self._values: dict[str, dict[str, Any]] = {}
        self._to_replay: list[RunFolder] = []
        self._folder: RunFolder | None = None

    @property
    def is_replaying(self) -> bool:
        return bool(self._to_replay)

    def earlier_values(self) -> dict[str, dict[str, Any]]:
        """By job, those of the search that the folder holds."""
        path = RunFolder(self._out).sweep if self._out else None
        listing = read_yaml(path) if path and path.exists() and not self._replace else {}
        return listing.get("values", {}) if listing.get("searched") else {}

    def another_search(self, job: str) -> UserError:
        return UserError(
            f"out={self._out} already holds another search ({job}). Choose another out, or repeat "
            "the command that began it."
        )

    def check(self, job: Mapping[str, Any]) -> Config:
        config = compose_sized(layers.user_layer(job, self._catalog), self._catalog, self._engines)
        starting_genome(config, self._catalog)
        return config

    def check_grid(self, jobs: Sequence[Mapping[str, Any]], swept: Sequence[str]) -> list[Config]:
        """Jobs that are compared at one size take a GPU's only if all of them can."""
        configs = [self.check(job) for job in jobs]
        meant = [key for key in swept if key in RECIPES or is_size(key)]
        sizes = defaultdict(set)
        for job, config in zip(jobs, configs, strict=True):
            sizes[repr([job[key] for key in meant])].add(size_of(config))
        chosen = any(config.run.sized_for == "gpu" for config in configs)
        if chosen and "sized_for" not in jobs[0] and any(len(own) > 1 for own in sizes.values()):
            self._display.note(
                "Not every job can take the GPU's sizes, so all keep the usual ones."
            )
            return [self.check({**job, "sized_for": "cpu"}) for job in jobs]
        return configs

    def add(
        self, names: Sequence[str], values: Sequence[dict[str, Any]], configs: Sequence[Config]
    ) -> list[Pending]:
        """`values` are each job's values of the swept keys."""
        starts = [starting_genome(config, self._catalog) for config in configs]
        sweep = self._folder = self._folder or self._open(configs[0])
        for notice in (config.notice for config in configs if config.notice not in self._told):
            self._told.add(notice)
            self._display.note(notice)
        pairs = zip(names, configs, strict=True)
        jobs = [Pending(RunFolder(sweep.path / name), config) for name, config in pairs]
        if self._to_replay:
            self._replay(jobs)
            self._values |= dict(zip(names, values, strict=True))
            return jobs
        for folder, _ in jobs:
            if folder.read_status().get("state") != "pending":  # left by a sweep that never began
                folder.require_unused()
        self._values |= dict(zip(names, values, strict=True))
        swept = list(dict.fromkeys(key for own in self._values.values() for key in own))
        listing: dict[str, Any] = {
            "swept": swept,
            "jobs": list(self._values),
            "values": self._values,
        }
        listing |= {"searched": True} if self._searches else {}
        with uninterrupted():
            for job, start in zip(jobs, starts, strict=True):
                job.folder.write_start(start)
            store_configs(jobs)
            write_yaml(sweep.sweep, listing)
        return jobs

    def _open(self, config: Config) -> RunFolder:
        name = f"{folder_name(identity(config.names['env']))}_sweep"
        sweep = RunFolder(self._out) if self._out else RunFolder.create(Path("runs"), name)
        if self._replace:
            self.enter_context(sweep.locked())
            clear(sweep)
        elif self._searches and sweep.sweep.exists() and read_yaml(sweep.sweep).get("searched"):
            self.enter_context(sweep.locked())
            self._to_replay = sweep.jobs()
        else:
            sweep.require_unused()
            self.enter_context(sweep.locked())
            sweep.require_unused()
        self.enter_context(self._offer(sweep))
        return sweep

    def _replay(self, jobs: Sequence[Pending]) -> None:
        earlier = self._to_replay[: len(jobs)]
        if [folder.path for folder in earlier] != [job.folder.path for job in jobs] or any(
            changed_settings(folder.read_config(), config.to_layer()).keys() - {"device", "engine"}
            for folder, config in jobs
        ):
            raise self.another_search(earlier[0].path.name)
        del self._to_replay[: len(jobs)]


def store_configs(jobs: Sequence[Pending]) -> None:
    for folder, config in jobs:
        with folder.locked():
            if not folder.status.exists():
                folder.write_status({"state": "pending"})
            write_opponents(folder, config.opponents)
            write_config(folder, config.to_layer(), config.parts)


def job_names(jobs: Sequence[Mapping[str, Any]], swept: Sequence[str]) -> list[str]:
    """Such as `mutation_rate-0.03_seed-1`. Jobs that would share a name are numbered."""
    last_parts = Counter(key.rpartition(".")[2] for key in swept)

    def label(key: str, value: Any) -> str:
        short = key.rpartition(".")[2]
        sign = "-" if str(value).startswith("-") else ""
        text = sign + folder_name(str(value))[-MAX_VALUE_LENGTH:]
        return f"{short if last_parts[short] == 1 else key}-{text}"

    names = ["_".join(label(key, job[key]) for key in swept)[:200] or "run" for job in jobs]
    taken = Counter(name.casefold() for name in names)
    return [
        name if taken[name.casefold()] == 1 else f"{name}_{number}"
        for number, name in enumerate(names, 1)
    ]
