"""The bridge to EvoTorch. Import EvoTorch through this module first, so that it stays quiet."""

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from neuroevo.search.search import Task
from neuroevo.search.startup import import_evotorch

import_evotorch()

from evotorch import Problem, SolutionBatch, algorithms, distributions  # noqa: E402

__all__ = ["SolutionBatch", "algorithms", "distributions"]


class TaskProblem(Problem):
    """Maximises a task's fitness."""

    def __init__(self, task: Task) -> None:
        super().__init__(
            "max",
            solution_length=len(task.origin),
            initial_bounds=(0.0, 0.0),
            device=task.origin.device,
            seed=0,
            store_solution_stats=False,
        )
        self._task = task

    def rescore(self, batch: SolutionBatch, population: int) -> None:
        genomes, fitness = scored(batch)
        fitness.copy_(scored_again(self._task, genomes, population)[0])

    def _evaluate_batch(self, batch: SolutionBatch) -> None:
        fitness = fitness_of(self._task, batch.access_values(keep_evals=True))
        batch.set_evals(fitness.to(self.device))


def fitness_of(task: Task, genomes: Tensor) -> Tensor:
    """NaN and +inf would win the rankings, so they become -inf."""
    return task.fitness(genomes).float().nan_to_num(-torch.inf, -torch.inf, -torch.inf)


def scored_again(task: Task, genomes: Tensor, population: int) -> tuple[Tensor, dict[str, Tensor]]:
    """Fitness and metrics. They play a population at a time, which fills teams and fits memory."""
    count = len(genomes)
    rows = (torch.arange(count + -count % population) % count).split(population)
    parts = [(fitness_of(task, genomes[some]).cpu(), task.metrics()) for some in rows]
    return tree_map(lambda *values: torch.cat(values)[:count], *parts)


def scored(batch: SolutionBatch) -> tuple[Tensor, Tensor]:
    """A batch's genomes and fitness as ordinary tensors that share its memory."""
    return batch.access_values(keep_evals=True), batch.access_evals(0)


def to_batch(problem: Problem, genomes: Tensor, fitness: Tensor) -> SolutionBatch:
    batch = SolutionBatch(problem, len(genomes), empty=True)
    for target, source in zip(scored(batch), (genomes, fitness), strict=True):
        target.copy_(source)
    return batch
