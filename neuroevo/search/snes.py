"""EvoTorch's separable natural evolution strategy (Schaul et al. 2011)."""

from dataclasses import dataclass
from typing import ClassVar

import torch

from envs_torch.settings import require_range
from neuroevo.search.evotorch_adapter import TaskProblem, algorithms
from neuroevo.search.gaussian import MAX_SIGMA, GaussianSearch, GaussianSearcher
from neuroevo.search.search import Searcher, Task


@dataclass(frozen=True)
class SNES(GaussianSearch):
    """Moves a centre and each gene's deviation along the natural gradient of the ranks."""

    sigma: float = 0.2
    learning_rate: float = 1.0  # of the centre, in deviations
    sigma_learning_rate: float = 1.0  # as a multiple of EvoTorch's rate for this many genes
    sigma_min: float = 1e-6

    COPIES: ClassVar[int] = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "learning_rate", "sigma_learning_rate", low=0, high=1000)
        require_range(self, "sigma_min", low=1e-12)
        require_range(self, "sigma", low=self.sigma_min, high=MAX_SIGMA)

    def start(self, task: Task) -> Searcher:
        return SNESSearcher(self, task)


class SNESSearcher(GaussianSearcher, algorithms.SNES):
    def __init__(self, settings: SNES, task: Task) -> None:
        super().__init__(
            TaskProblem(task),
            popsize=settings.population,
            center_init=task.origin.clone(),
            center_learning_rate=settings.learning_rate,
            stdev_init=torch.full_like(task.origin, settings.sigma),
            stdev_learning_rate=settings.sigma_learning_rate,
            stdev_min=settings.sigma_min,
            stdev_max=MAX_SIGMA,
        )
