"""What `evolve` shows of a generation."""

from functools import cached_property

from torch import Tensor

from neuroevo.engines.hardware import torch_threads
from neuroevo.runs.results import Run
from neuroevo.runs.training import Training


class Generation:
    """The genomes that have just played. Its tensors are copies, which stay as they are.

    In a world with roles it shows the first, and `roles` has a `Generation` for each.
    """

    def __init__(self, job: Training, role: int | None = None) -> None:
        self._job, evolution = job, job.evolution
        lineage = evolution.lineages[role or 0]
        self._outcome = lineage.outcome
        self.roles: dict[str, Generation] = {
            one.role: Generation(job, one.number)
            for one in evolution.lineages
            if one.role and role is None
        }
        self.number: int = evolution.generation  # from 1
        self.genomes: Tensor = lineage.population.clone()  # `[P, G]`
        self.fitness: Tensor = evolution.config.sign * self._outcome.fitness  # `[P]`

    @cached_property
    def metrics(self) -> dict[str, Tensor]:
        """`[P]` for each of the world's metrics."""
        return {name: values.clone() for name, values in self._outcome.metrics.items()}

    @property
    def run(self) -> Run:
        """The run so far. Asking for it saves it, so it can be scored, replayed or exported."""
        if self._job.is_open:
            with torch_threads(1):
                self._job.save()
        return Run.read(self._job.folder)

    def __repr__(self) -> str:
        return f"Generation(number={self.number}, genomes={list(self.genomes.shape)})"
