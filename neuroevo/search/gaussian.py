"""What the searches that sample a Gaussian around a moving centre have in common."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from neuroevo.search.evotorch_adapter import AskTell, algorithms, contents, to_batch
from neuroevo.search.search import Search

MAX_SIGMA = 1e9


@dataclass(frozen=True)
class GaussianSearch(Search):
    """Its `sigma` is each gene's deviation at the start."""

    FIXED_ON_RESUME: ClassVar[tuple[str, ...]] = ("sigma",)
    INSTEAD: ClassVar[dict[str, str]] = {
        "mutation_rate": "sigma",
        "mutation_scale": "sigma",
        "popsize": "population",
    }


class GaussianSearcher(AskTell, algorithms.distributed.gaussian.GaussianSearchAlgorithm):
    """Makes a `Searcher` of EvoTorch's. A step learns from the last samples, then draws anew."""

    _distribution: Any
    _population: Any

    def favourites(self) -> list[Tensor]:
        return [self._distribution.mu]

    def figures(self) -> dict[str, float]:
        return {"sigma": float(self._distribution.sigma.mean())}

    def state_dict(self) -> dict[str, Any]:
        genomes, fitness = contents(self.population)
        return {
            "genomes": genomes,
            "fitness": fitness,
            "centre": self._distribution.mu,
            "sigma": self._distribution.sigma,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        device = self.problem.device
        self._population = to_batch(self.problem, state["genomes"], state["fitness"])
        self.problem.played = self._population
        self._first_iter = False
        self._distribution = self._distribution.modified_copy(
            mu=state["centre"].to(device), sigma=state["sigma"].to(device)
        )

    def _update_distribution(self, gradients: dict[str, Tensor]) -> None:
        super()._update_distribution(gradients)
        if len(self._population) != self._popsize:  # resumed with another size
            self._population = None
