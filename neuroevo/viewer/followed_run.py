"""A run folder that may still be training, and the genomes that it has saved."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from neuroevo.config.catalog import Catalog
from neuroevo.policies import Policy
from neuroevo.rules import rules_digest
from neuroevo.schema import plain
from neuroevo.store.folder import RunFolder
from neuroevo.subjects import Subject, read_subject
from neuroevo.subjects.fitting import fit_genome
from neuroevo.subjects.subject import Stored


class FollowedRun:
    """It builds no world, so it reads no map and imports no code."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self._catalog = folder, Catalog()
        self.role: str | None = None  # whose genomes it gives
        self._read_when = self._saved_when()
        self._first = self.read(None)

    def read(self, generation: int | None) -> Stored:
        return read_subject(str(self.folder.path), self._catalog, generation).in_role(self.role)

    def fit(self, policy: Policy, genome: Tensor) -> Tensor:
        """One of the run's genomes, for a policy that overrides may have changed."""
        genome = policy.lengthened(genome)  # a resume may have raised a policy's caps since
        return fit_genome(
            replace(self._first.in_role(self.role), genome=genome, folded=None), policy
        )

    def newly_saved(self) -> Stored | None:
        """The champion, once for each time that the run writes it."""
        before, self._read_when = self._read_when, self._saved_when()
        return None if self._read_when in (before, None) else self.read(None)

    def has_changed(self, champion: Stored) -> bool:
        """Whether the run has had another world or policy since it was first read."""
        return _setup(champion) != _setup(self._first)

    def was_scored_like(self, subject: Subject) -> bool:
        """Whether the run's own scores come from the rules under which the subject plays."""
        if rules := self._first.origin.get("score", {}).get("rules"):
            return bool(rules == rules_digest(subject.world.for_evaluation()))
        stored = self._first.layer["env"]
        return all(stored.get(key, value) == value for key, value in plain(subject.world).items())

    def _saved_when(self) -> int | None:
        return self.folder.best.stat().st_mtime_ns if self.folder.best.exists() else None


def _setup(stored: Stored) -> tuple[Any, ...]:
    layers = {one.role: one.layer for one in (stored, *stored.others)}
    return layers, stored.origin.get("score", {}).get("rules")
