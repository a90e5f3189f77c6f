"""EvoTorch's cross-entropy method (Rubinstein 1999)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from envs_torch.settings import require_range
from neuroevo.search.evotorch_adapter import TaskProblem, algorithms
from neuroevo.search.gaussian import MAX_SIGMA, GaussianSearch, GaussianSearcher
from neuroevo.search.search import Searcher, Task


@dataclass(frozen=True)
class CEM(GaussianSearch):
    """Fits each gene's mean and deviation to the best samples, and samples from those."""

    sigma: float = 0.3
    parents: float = 0.2  # the share that is fitted to; never fewer than two genomes
    sigma_max_change: float = 0.2  # as a share of sigma, in one generation
    sigma_min: float = 0.02  # without a floor, the deviations collapse before the centre arrives

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "population", low=4)
        require_range(self, "parents", low=1e-9, high=0.9)
        require_range(self, "sigma_max_change", low=0, high=1)
        require_range(self, "sigma_min", low=0)
        require_range(self, "sigma", low=self.sigma_min, high=MAX_SIGMA)

    def start(self, task: Task) -> Searcher:
        return CEMSearcher(self, task)


class CEMSearcher(GaussianSearcher, algorithms.CEM):
    def __init__(self, settings: CEM, task: Task) -> None:
        super().__init__(
            TaskProblem(task),
            popsize=settings.population,
            parenthood_ratio=settings.parents,
            center_init=task.origin.clone(),
            stdev_init=torch.full_like(task.origin, settings.sigma),
            stdev_max_change=settings.sigma_max_change,
            stdev_min=settings.sigma_min,
            stdev_max=MAX_SIGMA,
        )
        self._parents = settings.parents

    def ask(self, seed: int) -> Tensor:
        if self.population is not None:  # EvoTorch rounds down, and one parent has no deviation
            size = len(self.population)
            parents = max(2, round(self._parents * size))
            self._distribution.parameters["parenthood_ratio"] = (parents + 0.5) / size
        return super().ask(seed)
