"""MAP-Elites (Mouret and Clune 2015), on a grid that stretches over what has been found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from neuroevo.errors import UserError, did_you_mean
from neuroevo.search import breeding
from neuroevo.search.heat_map import heat_map
from neuroevo.search.problem import SolutionBatch, TaskProblem, algorithms, scored
from neuroevo.search.search import Search, Searcher, Task


@dataclass(frozen=True)
class MapElites(Search):
    """Keeps the best genome of each kind of behaviour, so that an early lead crowds nothing out.

    `population` children play in a generation. Elites never play again, so a lucky score stays.
    """

    axes: tuple[str, ...] = ()  # the metrics that tell kinds apart; by default the first two
    bins: int = 12  # along each axis
    tournament_size: int = 2  # among the elites; at 1, all breed alike
    crossover: breeding.Crossover = "one_point"
    crossover_rate: float = 0.5  # the share of children that have two parents
    mutation: breeding.Mutation = "gaussian"
    mutation_rate: float = 0.05  # per gene
    mutation_scale: float = 0.3  # the deviation of Gaussian noise, or the half-width of uniform
    first_scale: float = 1.0  # the half-width of the first population's uniform noise

    INSTEAD: ClassVar[dict[str, str]] = {"sigma": "mutation_scale", "popsize": "population"}
    FIXED_ON_RESUME: ClassVar[tuple[str, ...]] = ("axes",)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "bins", "tournament_size", low=1, high=1000)
        require_range(self, "crossover_rate", "mutation_rate", low=0, high=1)
        require_range(self, "mutation_scale", "first_scale", low=0, high=1e9)
        if len(self.axes) > 6:
            raise SettingError("axes", f"may name at most 6 metrics, not {len(self.axes)}")

    def start(self, task: Task) -> Searcher:
        return MapElitesSearcher(self, task)


class MapElitesSearcher(algorithms.SearchAlgorithm):
    """Its pool holds the latest children, then the elites that they were bred from."""

    def __init__(self, settings: MapElites, task: Task) -> None:
        super().__init__(TaskProblem(task))
        self._settings = settings
        self._task = task
        self._pool: dict[str, Tensor] = {}  # genomes, fitness and traits
        self._axes: Sequence[str] = ()

    def advance(self, seed: int) -> tuple[Tensor, Tensor]:
        self.problem.manual_seed(seed)
        self.step()
        return self._pool["genomes"], self._pool["fitness"]

    def favourites(self) -> list[Tensor]:
        return [self._pool["genomes"][self._pool["fitness"].argmax()]]

    def figures(self) -> dict[str, float]:
        return {"niches": len(self._pool["fitness"]) - self._settings.population}

    def pictures(self) -> dict[str, Scene]:
        if not self._axes:  # nobody has played in this sitting, or the world has no metrics
            return {}
        fitness, traits, bins = self._pool["fitness"], self._pool["traits"], self._settings.bins
        return {"archive": heat_map(fitness, traits, _places(traits, bins), bins, self._axes)}

    def state_dict(self) -> dict[str, Any]:
        return dict(self._pool)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._pool = {name: column.to(self.problem.device) for name, column in state.items()}

    def _step(self) -> None:
        batch = SolutionBatch(self.problem, self._settings.population, empty=True)
        genomes, fitness = scored(batch)
        elites = {}
        if self._pool:
            kept = best_of_each_niche(
                self._pool["fitness"], self._pool["traits"], self._settings.bins
            )
            elites = {name: column[kept] for name, column in self._pool.items()}
            self._breed(genomes, elites["genomes"], elites["fitness"])
        elif self._task.trained:
            genomes[:] = self._task.origin
            self._mutate(genomes[1:])
        else:
            breeding.draw(False, genomes, self._settings.first_scale, self.problem.generator)
            genomes += self._task.origin
        self.problem.evaluate(batch)
        self._pool = {"genomes": genomes, "fitness": fitness, "traits": self._traits(fitness)}
        # Children come first and so win ties, which lets genes drift where the score is flat.
        self._pool |= {name: torch.cat([self._pool[name], old]) for name, old in elites.items()}

    def _breed(self, children: Tensor, elites: Tensor, fitness: Tensor) -> None:
        settings, generator = self._settings, self.problem.generator
        size = settings.tournament_size
        first, second = breeding.select("tournament", fitness, len(children), size, generator)
        torch.index_select(elites, 0, first, out=children)
        count = round(settings.crossover_rate * len(children))
        if count and settings.crossover != "none":
            mates, half = elites[second[:count]], fitness.new_full((2, count), 0.5)
            breeding.cross(settings.crossover, children[:count], mates, half, generator)
        self._mutate(children)

    def _mutate(self, genomes: Tensor) -> None:
        settings = self._settings
        noise = settings.mutation_rate, settings.mutation_scale, 0.0
        breeding.mutate(settings.mutation, genomes, *noise, self.problem.generator)

    def _traits(self, fitness: Tensor) -> Tensor:
        """`[genomes, axes]` metrics of the genomes that have just played."""
        metrics = self._task.metrics()
        self._axes = axes = self._settings.axes or list(metrics)[:2]
        for axis in axes:
            if axis not in metrics:
                hint = did_you_mean(axis, metrics)
                raise UserError(f"search.axes names {axis}, which is no metric here. {hint}")
        return torch.stack([metrics[axis] for axis in axes] or [torch.zeros_like(fitness)], 1)


def best_of_each_niche(fitness: Tensor, traits: Tensor, bins: int) -> Tensor:
    """Their indices, from best to worst. An undefined trait has a bin of its own."""
    digits = (bins + 1) ** torch.arange(traits.shape[1], device=traits.device)
    niches = (_places(traits, bins) * digits).sum(1)
    ranking = fitness.argsort(descending=True, stable=True)
    grouped, ranks = niches[ranking].sort(stable=True)
    leads = torch.cat([grouped.new_ones(1, dtype=torch.bool), grouped[1:] != grouped[:-1]])
    return ranking[ranks[leads].sort().values]


def _places(traits: Tensor, bins: int) -> Tensor:
    defined = traits.isfinite()
    low = torch.where(defined, traits, torch.inf).amin(0)
    span = torch.where(defined, traits, -torch.inf).amax(0) - low
    places = ((traits - low) / span * bins).nan_to_num().clamp(0, bins - 1).long()
    return torch.where(defined, places, bins)
