"""What training gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuroevo.store.folder import RunFolder


@dataclass(frozen=True)
class Run:
    """A run that has ended. Pass it wherever a subject is asked for."""

    path: Path
    status: dict[str, Any]

    @classmethod
    def read(cls, folder: RunFolder) -> "Run":
        return cls(folder.path, folder.read_status())

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def score(self) -> float | None:
        """The champion's mean fitness on test episodes; None if the run failed."""
        champion = self.status.get("champion")
        return champion["score"]["test"]["fitness"]["mean"] if champion else None


@dataclass(frozen=True)
class Sweep:
    """A sweep that has ended. As a subject, it stands for its winner."""

    path: Path
    runs: list[Run]

    def __fspath__(self) -> str:
        return str(self.path)
