"""Turns EvoTorch's searchers, which call for fitness in the middle of a step, into ask and tell.

The step runs in a greenlet, which waits inside that call. Nothing else in neuroevo suspends.
Import EvoTorch through this module first, so that it stays quiet.
"""

from collections.abc import Callable

from greenlet import getcurrent, greenlet
from torch import Tensor

from neuroevo.search.outcome import Outcome
from neuroevo.search.search import Searcher, Task
from neuroevo.search.startup import import_evotorch

import_evotorch()

from evotorch import Problem, SolutionBatch, algorithms, distributions, operators  # noqa: E402

__all__ = ["Problem", "SolutionBatch", "algorithms", "distributions", "operators"]

MAX_IDLE_STEPS = 100  # in a row, that ask for no fitness


def bounds_around(origin: Tensor, spread: float) -> tuple[list[float], list[float]]:
    """As lists: EvoTorch warns of tensors."""
    return (origin - spread).tolist(), (origin + spread).tolist()


class TaskProblem(Problem):
    """Its evaluation waits for `tell`. A first population lies within `spread` of the origin."""

    def __init__(self, task: Task, spread: float = 0.0) -> None:
        super().__init__(
            "max",
            solution_length=len(task.origin),
            initial_bounds=bounds_around(task.origin, spread) if spread else (0.0, 0.0),
            device=task.origin.device,
            seed=0,
            store_solution_stats=False,
        )
        self.played: SolutionBatch = None  # the batch that was scored last
        self._waiting: SolutionBatch = None
        self._step = greenlet()

    def ask(self, seed: int, step: Callable[[], None]) -> Tensor:
        """A step that calls for fitness twice takes two generations."""
        self.manual_seed(seed)
        for _ in range(MAX_IDLE_STEPS):
            if self._waiting is not None:
                return self._waiting.access_values(keep_evals=True)
            self._step = greenlet(step)
            self._step.switch()
        raise RuntimeError("the searcher's steps evaluate no solutions")

    def tell(self, outcome: Outcome) -> None:
        self.played, self._waiting = self._waiting, None
        self.played.set_evals(outcome.fitness.to(self.device))
        self._step.parent = getcurrent()
        self._step.switch()

    def _evaluate_batch(self, batch: SolutionBatch) -> None:
        self._waiting = batch
        assert self._step.parent is not None
        self._step.parent.switch()


class AskTell(Searcher):
    """Mixed into one of EvoTorch's searchers, on a `TaskProblem`."""

    problem: TaskProblem
    step: Callable[[], None]

    def ask(self, seed: int) -> Tensor:
        return self.problem.ask(seed, self.step)

    def tell(self, outcome: Outcome) -> None:
        self.problem.tell(outcome)

    def scored(self) -> tuple[Tensor, Tensor]:
        return contents(self.problem.played)

    def rescore(self, outcome: Outcome) -> None:
        self.scored()[1].copy_(outcome.fitness)


def contents(batch: SolutionBatch) -> tuple[Tensor, Tensor]:
    """A batch's genomes and fitness as ordinary tensors that share its memory."""
    return batch.access_values(keep_evals=True), batch.access_evals(0)


def to_batch(problem: Problem, genomes: Tensor, fitness: Tensor) -> SolutionBatch:
    batch = SolutionBatch(problem, len(genomes), empty=True)
    for target, source in zip(contents(batch), (genomes, fitness), strict=True):
        target.copy_(source)
    return batch
