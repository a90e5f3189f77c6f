"""EvoTorch's CoSyNE: cooperative synapse neuroevolution (Gomez et al. 2008)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from envs_torch.settings import require_range
from neuroevo.search import breeding
from neuroevo.search.evotorch_adapter import (
    AskTell,
    SolutionBatch,
    TaskProblem,
    algorithms,
    contents,
    to_batch,
)
from neuroevo.search.search import Search, Searcher, Task


@dataclass(frozen=True)
class CoSyNE(Search):
    """Shuffles each gene among the survivors, most among the worst, and breeds from the best.

    `population` genomes play in a generation: the elites, a third as children, and the rest as
    shuffled survivors.
    """

    elites: int = 1  # the best, who also pass on unshuffled
    tournament_size: int = 4  # among the best quarter of the survivors
    mutation_rate: float = 0.1  # per gene
    mutation_scale: float = 0.3  # the deviation of Gaussian noise
    permute_all: bool = False  # shuffles every gene, whatever its genome scored
    first_scale: float = 0.5  # the deviation of the first population

    COPIES: ClassVar[int] = 10
    INSTEAD: ClassVar[dict[str, str]] = {"sigma": "mutation_scale", "popsize": "population"}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "population", low=12)
        require_range(self, "elites", low=0, high=self.population // 6)
        require_range(self, "tournament_size", low=1, high=1000)
        require_range(self, "mutation_rate", low=0, high=1)
        require_range(self, "mutation_scale", "first_scale", low=0, high=1e9)

    @property
    def children(self) -> int:
        return (self.population - self.elites) // 6 * 2  # crossover makes pairs

    @property
    def survivors(self) -> int:
        return self.population - self.elites - self.children

    def start(self, task: Task) -> Searcher:
        return CoSyNESearcher(self, task)


class CoSyNESearcher(AskTell, algorithms.Cosyne):
    """Its state is all that played last, from which each step takes the survivors afresh."""

    def __init__(self, settings: CoSyNE, task: Task) -> None:
        super().__init__(
            TaskProblem(task),
            popsize=settings.survivors,
            num_elites=settings.elites,
            num_children=settings.children,
            tournament_size=settings.tournament_size,
            mutation_stdev=settings.mutation_scale,
            mutation_probability=settings.mutation_rate,
            permute_all=settings.permute_all,
            eta=10 if len(task.origin) == 1 else None,  # one gene has no point to cut at, so blend
        )
        self._settings, self._task = settings, task
        self._breeder = breeding.Breeder(task, "none", "gaussian") if task.trained else None
        self._first_generation = False
        self._chance = np.random.default_rng(0)

    def ask(self, seed: int) -> Tensor:
        self._chance = np.random.default_rng(seed)
        return super().ask(seed)

    def _step(self) -> None:
        if self.problem.played is None:
            self.problem.evaluate(self._first_population(self._chance))
            return
        genomes, fitness = contents(self.problem.played)
        ranking = fitness.argsort(descending=True, stable=True)
        # A population that has grown on resuming is filled up with copies.
        kept = ranking[torch.arange(self._settings.survivors) % len(ranking)]
        self._population = to_batch(self.problem, genomes[kept], fitness[kept])
        super()._step()

    def favourites(self) -> list[Tensor]:
        genomes, fitness = self.scored()
        return [genomes[fitness.argmax()]]

    def figures(self) -> dict[str, float]:
        return {"mutation_rate": self._settings.mutation_rate}

    def state_dict(self) -> dict[str, Any]:
        return dict(zip(("genomes", "fitness"), self.scored(), strict=True))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.problem.played = to_batch(self.problem, state["genomes"], state["fitness"])

    def _first_population(self, chance: np.random.Generator) -> SolutionBatch:
        settings, origin, count = self._settings, self._task.origin, self._settings.population
        if self._breeder:
            odds = breeding.Odds(settings.mutation_rate, settings.mutation_scale)
            genomes = breeding.filled(self._breeder.around(origin, count, odds, chance))
        else:
            genomes = breeding.scatter(origin, count, True, settings.first_scale, chance)
        return to_batch(self.problem, genomes, origin.new_zeros(count))
