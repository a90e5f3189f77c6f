"""What `evolve` shows of a generation."""

from functools import cached_property

from torch import Tensor

from neuroevo.engines.hardware import torch_threads
from neuroevo.runs.results import Run
from neuroevo.runs.training import Training


class Generation:
    """The genomes that have just played. Its tensors are copies, which stay as they are."""

    def __init__(self, job: Training) -> None:
        self._job, evolution = job, job.evolution
        self._outcome = evolution.lineages[0].outcome
        self.number: int = evolution.generation  # from 1
        self.genomes: Tensor = evolution.lineages[0].population.clone()  # `[P, G]`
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
