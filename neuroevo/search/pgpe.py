"""EvoTorch's PGPE (Sehnke et al. 2010), with ClipUp (Toklu et al. 2020) or Adam."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Generator, Tensor

from envs_torch.settings import SettingError, require_range
from neuroevo.search.adam import Adam
from neuroevo.search.evotorch_adapter import TaskProblem, algorithms, distributions
from neuroevo.search.gaussian import GaussianSearch, GaussianSearcher
from neuroevo.search.search import Searcher, Task

CPU_GENES, GPU_GENES = 2**17, 2**26  # of noise at once; on a CPU, it stays in the cache


@dataclass(frozen=True)
class PGPE(GaussianSearch):
    """Samples mirrored pairs around a centre, and moves it along the gradient of their ranks."""

    optimizer: Literal["clipup", "adam"] = "adam"
    learning_rate: float = 0.03  # of the centre: per gene under Adam, in all under ClipUp
    momentum: float = 0.9  # Adam's beta1 too
    max_speed: float | None = None  # ClipUp's; twice the learning rate by default
    beta2: float = 0.999
    epsilon: float = 1e-8
    sigma: float = 0.1  # each gene's deviation at the start
    sigma_learning_rate: float = 0.1
    sigma_max_change: float = 0.2  # as a share of sigma, in one generation
    sigma_min: float = 1e-6
    sigma_max: float | None = None

    FIXED_ON_RESUME: ClassVar[tuple[str, ...]] = ("optimizer", "sigma")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.population % 2:
            raise SettingError(
                "population", f"must be even for mirrored pairs, not {self.population}"
            )
        require_range(self, "learning_rate", "sigma_learning_rate", low=0, high=1e9)
        require_range(self, "momentum", "beta2", "sigma_max_change", low=0, high=0.999999)
        require_range(self, "sigma_min", "epsilon", low=1e-12)
        require_range(self, "sigma", low=self.sigma_min, high=1e9)
        if self.sigma_max is not None:
            require_range(self, "sigma_max", low=self.sigma)
        if self.max_speed is not None:
            require_range(self, "max_speed", low=0)

    def start(self, task: Task) -> Searcher:
        return PGPESearcher(self, task)


class PGPESearcher(GaussianSearcher, algorithms.PGPE):
    def __init__(self, settings: PGPE, task: Task) -> None:
        self._adam = None
        if settings.optimizer == "adam":
            rates = settings.learning_rate, settings.momentum, settings.beta2, settings.epsilon
            self._adam = Adam(task.origin, *rates)
        clipup = {"momentum": settings.momentum, "max_speed": settings.max_speed}
        super().__init__(
            TaskProblem(task),
            popsize=settings.population,
            center_init=task.origin.clone(),
            center_learning_rate=settings.learning_rate,
            optimizer=self._adam or "clipup",
            optimizer_config=clipup,
            stdev_init=torch.full_like(task.origin, settings.sigma),
            stdev_learning_rate=settings.sigma_learning_rate,
            stdev_max_change=settings.sigma_max_change,
            stdev_min=settings.sigma_min,
            stdev_max=settings.sigma_max,
        )
        self._distribution = _MirroredGaussian(self._distribution.parameters)

    def state_dict(self) -> dict[str, Any]:
        optimizer = {0: self._adam.state} if self._adam else self.optimizer._velocity
        return super().state_dict() | {"optimizer": optimizer}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if self._adam:
            for name, tensor in state["optimizer"].get(0, {}).items():
                self._adam.state[name].copy_(tensor)
        else:
            self.optimizer._velocity = state["optimizer"].to(self.problem.device)


class _MirroredGaussian(distributions.SymmetricSeparableGaussian):
    """EvoTorch's samples and gradients, without its temporaries the size of the population."""

    def _fill(self, out: Tensor, *, generator: Generator | None = None) -> None:
        for pairs in out.split(2 * self._pairs_at_once()):
            noise = self.make_gaussian(len(pairs) // 2, len(self.mu), generator=generator)
            torch.addcmul(self.mu, noise, self.sigma, out=pairs[0::2])
            torch.addcmul(self.mu, noise, self.sigma, value=-1, out=pairs[1::2])

    def _compute_gradients(self, samples: Tensor, ranks: Tensor, _: str) -> dict[str, Tensor]:
        leads = (ranks[0::2] - ranks[1::2]) / len(ranks)
        levels = (ranks[0::2] + ranks[1::2]) / len(ranks)
        centre, variance = torch.zeros_like(self.mu), -levels.sum() * self.sigma.square()
        blocks = (rows.split(self._pairs_at_once()) for rows in (samples[0::2], leads, levels))
        for firsts, own_leads, own_levels in zip(*blocks, strict=True):
            noise = firsts - self.mu
            centre.addmv_(noise.T, own_leads)
            variance.addmv_(noise.square_().T, own_levels)
        return {"mu": centre, "sigma": variance / self.sigma}

    def _pairs_at_once(self) -> int:
        return max(1, (CPU_GENES if self.mu.is_cpu else GPU_GENES) // len(self.mu))
