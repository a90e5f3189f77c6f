"""EvoTorch's CMA-ES (Hansen and Ostermeier 2001), full or separable (Ros and Hansen 2008)."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from envs_torch.settings import require_range
from neuroevo.search.evotorch_adapter import (
    AskTell,
    SolutionBatch,
    TaskProblem,
    algorithms,
    contents,
    to_batch,
)
from neuroevo.search.gaussian import MAX_SIGMA, GaussianSearch
from neuroevo.search.outcome import Outcome
from neuroevo.search.search import Searcher, Task

STATE = ("m", "sigma", "C", "A", "p_sigma", "p_c")


@dataclass(frozen=True)
class CMAES(GaussianSearch):
    """Adapts a full covariance and a step size to the path that its centre has taken."""

    sigma: float = 0.2
    active: bool = True  # also narrows the search away from the worst samples
    sigma_min: float = 1e-6
    restart_after: int | None = None  # generations without a new best; it then starts afresh

    COPIES: ClassVar[int] = 7
    MATRICES: ClassVar[int] = 7
    LEANER: ClassVar[str] = "sep_cmaes"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "population", low=4)
        require_range(self, "sigma_min", low=1e-12)
        require_range(self, "sigma", low=self.sigma_min, high=MAX_SIGMA)
        if self.restart_after is not None:
            require_range(self, "restart_after", low=1)

    def start(self, task: Task) -> Searcher:
        return CMAESSearcher(self, task, separable=False)


@dataclass(frozen=True)
class SeparableCMAES(CMAES):
    """Adapts only each gene's variance, and so learns faster and fits any network."""

    MATRICES: ClassVar[int] = 0

    def start(self, task: Task) -> Searcher:
        return CMAESSearcher(self, task, separable=True)


class CMAESSearcher(AskTell, algorithms.CMAES):
    """In EvoTorch's names: `m` is the centre, `C` the covariance and `A` its root."""

    C: Tensor
    A: Tensor
    sigma: Tensor
    p_c: Tensor
    c_mu: Tensor

    def __init__(self, settings: CMAES, task: Task, separable: bool) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "__array_wrap__", DeprecationWarning)
            warnings.filterwarnings("ignore", "To copy construct", UserWarning)
            super().__init__(
                TaskProblem(task),
                popsize=settings.population,
                center_init=task.origin.clone(),
                stdev_init=settings.sigma,
                active=settings.active,
                separable=separable,
            )
        self._sigma_min, self._patience = settings.sigma_min, settings.restart_after
        self._first = self._distribution_copy() if self._patience else {}
        self._best, self._stale = -math.inf, 0  # since it last started
        if self.c_1 + self.c_mu > 1:  # EvoTorch's separable rate has no cap, and negates variances
            self.c_mu = 1 - self.c_1
            self.weights[self.mu :] = 0

    @property
    def m(self) -> Tensor:
        return self._centre

    @m.setter
    def m(self, centre: Tensor) -> None:
        self._centre = centre.view(-1)  # EvoTorch squeezes a single gene to a scalar

    def ask(self, seed: int) -> Tensor:
        if len(self.population) != self.popsize:  # resumed with another size
            self._population = SolutionBatch(self.problem, self.popsize, empty=True)
        return super().ask(seed)

    def tell(self, outcome: Outcome) -> None:
        super().tell(outcome)
        if not self._patience:
            return
        best = float(outcome.fitness.max())
        self._best, self._stale = (best, 0) if best > self._best else (self._best, self._stale + 1)
        if self._stale >= self._patience:
            for name, value in self._first.items():
                setattr(self, name, value.clone())
            self._best, self._stale, self._steps_count = -math.inf, 0, 0

    def rescore(self, outcome: Outcome) -> None:
        super().rescore(outcome)
        self._best, self._stale = -math.inf, 0

    def favourites(self) -> list[Tensor]:
        return [self.m]

    def figures(self) -> dict[str, float]:
        return {"sigma": float(self.sigma * self._variances.sqrt().mean())}

    def state_dict(self) -> dict[str, Any]:
        genomes, fitness = contents(self.population)
        state = {name: getattr(self, name) for name in STATE}
        if self._patience:
            state["restarts"] = {"first": self._first, "best": self._best, "stale": self._stale}
        return state | {"genomes": genomes, "fitness": fitness, "steps": self._steps_count}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in STATE:
            setattr(self, name, state[name].to(self.problem.device))
        self._steps_count = state["steps"]
        if restarts := state.get("restarts"):
            self._first = {name: restarts["first"][name].to(self.problem.device) for name in STATE}
            self._best, self._stale = restarts["best"], restarts["stale"]
        self._population = to_batch(self.problem, state["genomes"], state["fitness"])
        self.problem.played = self._population

    def update_C(self, zs: Tensor, ys: Tensor, weights: Tensor, h_sig: Tensor) -> None:
        """EvoTorch's update, by one matrix product where that holds a matrix for each sample."""
        if self.separable:
            super().update_C(zs, ys, weights, h_sig)
            return
        weights = torch.where(weights > 0, weights, weights / zs.square().mean(1))
        forgotten = self.c_1 * (1 - (1 - h_sig) * self.c_c * (2 - self.c_c))
        kept = 1 - forgotten - self.c_mu * self.weights.sum()
        steps = torch.cat([ys, self.p_c[None]])
        rates = torch.cat([self.c_mu * weights, self.c_1[None]])
        self.C = (kept * self.C).addmm_(steps.T * rates, steps)

    def decompose_C(self) -> None:
        """Also moves the scale of `C` into `sigma`: left alone, the two drift apart unboundedly."""
        if self.separable:
            self.C = self.C.clamp(min=1e-12)
            self.A = self.C.sqrt()
        else:
            root, failed = torch.linalg.cholesky_ex(self.C)
            if failed:  # rounding has made it indefinite, so go back to the last good one
                self.C = self.A @ self.A.T
            else:
                self.A = root
        scale = self._variances.mean().sqrt()
        self.C, self.A, self.p_c = self.C / scale**2, self.A / scale, self.p_c / scale
        self.sigma = (self.sigma * scale).clamp(self._sigma_min, MAX_SIGMA)

    def _distribution_copy(self) -> dict[str, Tensor]:
        return {name: torch.as_tensor(getattr(self, name)).clone() for name in STATE}

    @property
    def _variances(self) -> Tensor:
        return self.C if self.separable else self.C.diagonal()
