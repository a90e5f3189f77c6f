"""EvoTorch's exponential natural evolution strategy (Glasmachers et al. 2010)."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Generator, Tensor

from envs_torch.settings import require_range
from neuroevo.search.evotorch_adapter import TaskProblem, algorithms, distributions
from neuroevo.search.gaussian import MAX_SIGMA, GaussianSearch, GaussianSearcher
from neuroevo.search.search import Searcher, Task


@dataclass(frozen=True)
class XNES(GaussianSearch):
    """SNES with a full covariance, so that it learns which genes should move together."""

    sigma: float = 0.2
    learning_rate: float = 1.0  # of the centre, in deviations
    sigma_learning_rate: float = 1.0  # as a multiple of the paper's rate for this many genes

    COPIES: ClassVar[int] = 6
    MATRICES: ClassVar[int] = 4
    LEANER: ClassVar[str] = "snes"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "learning_rate", "sigma_learning_rate", low=0, high=1000)
        require_range(self, "sigma", low=1e-12, high=MAX_SIGMA)

    def start(self, task: Task) -> Searcher:
        return XNESSearcher(self, task)


class _LowRankGaussian(distributions.Distribution):
    """EvoTorch's ExpGaussian, at genes² a sample in time and once in memory.

    That one holds a matrix for each sample and exponentiates the full gradient. But the gradient
    lies in the span of the samples' noise, so it can be exponentiated there. Keeping the noise
    also spares the inverse of `sigma`, which magnifies rounding as the search converges.
    """

    MANDATORY_PARAMETERS: ClassVar[set[str]] = {"mu", "sigma"}
    noise: Tensor

    def __init__(self, parameters: dict[str, Tensor], **placement: Any) -> None:
        self.mu, sigma = parameters["mu"], parameters["sigma"]
        self.sigma = sigma.diag() if sigma.dim() == 1 else sigma
        parameters = {"mu": self.mu, "sigma": self.sigma}
        super().__init__(solution_length=len(self.mu), parameters=parameters, **placement)

    def _fill(self, out: Tensor, *, generator: Generator | None = None) -> None:
        self.noise = self.make_gaussian(*out.shape, generator=generator)
        torch.addmm(self.mu, self.noise, self.sigma.T, out=out)

    def _compute_gradients(self, samples: Tensor, weights: Tensor, ranking: str) -> dict[str, Any]:
        weights = weights - weights.mean()
        basis, spans = torch.linalg.qr(self.noise.T)
        return {"mu": weights @ self.noise, "basis": basis, "sigma": spans * weights @ spans.T}

    def update_parameters(
        self, gradients: dict[str, Tensor], *, learning_rates: dict[str, float], optimizers: Any
    ) -> Self:
        basis, stretch = gradients["basis"], gradients["sigma"] * learning_rates["sigma"] / 2
        growth = torch.linalg.matrix_exp(stretch)
        growth.diagonal().sub_(1)
        return self.modified_copy(
            mu=self.mu + learning_rates["mu"] * (self.sigma @ gradients["mu"]),
            sigma=torch.addmm(self.sigma, self.sigma @ basis @ growth, basis.T),
        )


class XNESSearcher(GaussianSearcher, algorithms.XNES):
    DISTRIBUTION_TYPE = _LowRankGaussian

    def __init__(self, settings: XNES, task: Task) -> None:
        super().__init__(
            TaskProblem(task),
            popsize=settings.population,
            center_init=task.origin.clone(),
            center_learning_rate=settings.learning_rate,
            stdev_init=torch.full_like(task.origin, settings.sigma),
            stdev_learning_rate=settings.sigma_learning_rate,
        )

    def figures(self) -> dict[str, float]:
        return {"sigma": float(self._distribution.sigma.norm(dim=1).mean())}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"noise": self._distribution.noise}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._distribution.noise = state["noise"].to(self.problem.device)
