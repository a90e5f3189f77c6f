"""The folder of a run, or of a sweep of runs."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from torch import Tensor

from neuroevo.errors import UserError
from neuroevo.storage import (
    DRAFTS,
    check_version,
    read_tensors,
    read_yaml,
    versioned,
    with_tensors,
    write_atomically,
    write_tensors,
)
from neuroevo.store.nesting import undotted
from neuroevo.store.yaml_reading import StoredLoader, load_yaml

ROLE_FILES = ("champions-*.bin", "population-*.bin")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.csv"
        self.status = path / "status.json"
        self.checkpoint = path / "checkpoint.pt"
        self.best = path / "best.pt"
        self.champions = path / "champions.bin"
        self.population = path / "population.bin"
        self.start = path / "start.pt"
        self.sweep = path / "sweep.yaml"
        self.tournament = path / "tournament.json"

    @classmethod
    def create(cls, parent: Path, name: str) -> Self:
        """A new folder, named by the time, that no other process can have made too."""
        stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{name}"
        parent.mkdir(parents=True, exist_ok=True)
        for attempt in count(1):
            path = parent / (stem if attempt == 1 else f"{stem}_{attempt}")
            try:
                path.mkdir()
            except FileExistsError:
                continue
            break
        return cls(path)

    def require_unused(self) -> None:
        if self.path.is_file():
            raise UserError(f"out={self.path} is a file. Name a folder.")
        ours = self.config, self.sweep, self.checkpoint, self.best, self.metrics, self.status
        by_role = [file for pattern in ROLE_FILES for file in self.path.glob(pattern)]
        for file in (*ours, self.champions, self.population, *self.event_files(), *by_role):
            if file.exists():
                raise UserError(
                    f"out={self.path} already holds a run ({file.name}). Choose another out, or "
                    "carry that run on with `neuroevo resume`."
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when a process dies, however it dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout:
            raise UserError(f"Another process is writing to {self.path}.") from None
        with held:
            for draft in self.path.glob(DRAFTS):  # of a writer that was killed
                draft.unlink(missing_ok=True)
            yield

    def outermost(self) -> "RunFolder":
        """The sweep that it is a job of, or else itself."""
        parent = RunFolder(self.path.resolve().parent)
        return parent if parent.sweep.exists() else self

    def champions_of(self, role: str | None, number: int) -> Path:
        """The first role's is champions.bin, which is all that most readers need."""
        return self.path / f"champions-{role}.bin" if number else self.champions

    def population_of(self, role: str | None) -> Path:
        return self.path / f"population-{role}.bin" if role else self.population

    def opponent(self, name: str) -> Path:
        """The run's copy of the fixed opponent with this name."""
        return self.path / f"opponent-{hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}.pt"

    def event_files(self) -> list[Path]:
        return sorted(self.path.glob("events.out.tfevents.*.neuroevo"))

    def jobs(self) -> list["RunFolder"]:
        names = read_yaml(self.sweep).get("jobs")
        listed = isinstance(names, list) and names
        if not listed or not all(name == Path(str(name)).name not in ("", "..") for name in listed):
            raise UserError(f"{self.sweep} must list the sweep's subfolders under jobs.")
        return [RunFolder(self.path / name) for name in listed]

    def read_config(self) -> dict[str, Any]:
        if not self.config.exists():
            raise UserError(
                f"{self.path} holds no config.yaml or sweep.yaml, so nothing to resume. If it was "
                "stopped before it began, repeat the `train` command."
            )
        content = check_version(self.config, load_yaml(self.config, StoredLoader))
        if any(str(key).startswith("stop.") for key in content):  # as an override drops the others
            content.pop("stop", None)
        return with_tensors(self.config, undotted(content))

    def read_checkpoint(self) -> dict[str, Any] | None:
        """Nothing, if the run has yet to save."""
        remedy = (
            f"Restore it, start a new run from the champion with init={self.path}, or delete "
            "checkpoint.pt and best.pt to train this run again from its start."
        )
        if not self.checkpoint.exists():
            if self.best.exists():  # starting afresh would overwrite it
                raise UserError(f"{self.checkpoint} is missing. {remedy}")
            return None
        checkpoint = check_version(self.checkpoint, read_tensors(self.checkpoint, remedy))
        if "search" not in checkpoint:
            raise UserError(f"{self.checkpoint} is not the checkpoint of a run. {remedy}")
        with_tensors(self.checkpoint, checkpoint.get("config", {}))
        return checkpoint

    def write_start(self, genome: Tensor | None) -> None:
        """The subject named by `init` may change or go before the run has saved."""
        if genome is not None:
            write_tensors(self.start, {"genome": genome.clone()})

    def read_start(self) -> Tensor | None:
        if not self.start.exists():
            return None
        content = read_tensors(self.start, "Delete it to start from `init` as that is now.")
        return check_version(self.start, content).get("genome")

    def write_status(self, status: dict[str, Any]) -> None:
        content = json.dumps(versioned(status), indent=2).encode() + b"\n"
        # Bad news must not hide its own cause, which may be a full disk.
        with suppress(OSError) if status["state"] in ("failed", "interrupted") else nullcontext():
            write_atomically(self.status, content, durable=status["state"] == "finished")

    def read_status(self) -> dict[str, Any]:
        """Nothing depends on the status alone, so a missing or damaged one reads as empty."""
        try:
            content = json.loads(self.status.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return check_version(self.status, content)
