"""MAP-Elites (Mouret and Clune 2015), on a grid that stretches over what has been found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from envs_torch.scene import Scene
from envs_torch.settings import SettingError, require_range
from neuroevo.errors import UserError, did_you_mean
from neuroevo.search import breeding, mating
from neuroevo.search.heat_map import heat_map
from neuroevo.search.outcome import Outcome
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

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "bins", "tournament_size", low=1, high=1000)
        require_range(self, "crossover_rate", "mutation_rate", low=0, high=1)
        require_range(self, "mutation_scale", "first_scale", low=0, high=1e9)
        if len(self.axes) > 6:
            raise SettingError("axes", f"may name at most 6 metrics, not {len(self.axes)}")

    def start(self, task: Task) -> Searcher:
        return MapElitesSearcher(self, task)


class MapElitesSearcher(breeding.BreedingSearcher):
    """Its pool holds the latest children, then the elites that they were bred from."""

    def __init__(self, settings: MapElites, task: Task) -> None:
        self._settings = settings
        self._task = task
        self._breeder = breeding.Breeder(task, settings.crossover, settings.mutation, settings)
        self._pool: dict[str, Tensor] = {}  # genomes on the device; fitness and traits on the CPU
        self._children = task.origin.new_empty(0)
        self._axes: Sequence[str] = ()

    def plan(self, seed: int) -> breeding.Order | Tensor:
        settings, origin, chance = self._settings, self._task.origin, np.random.default_rng(seed)
        odds = breeding.Odds(settings.mutation_rate, settings.mutation_scale)
        if self._pool:
            kept = best_of_each_niche(self._pool["fitness"], self._pool["traits"], settings.bins)
            self._pool = {name: column[kept] for name, column in self._pool.items()}
            pairs = self._pairs(self._pool["fitness"].numpy(), chance)
            return self._breeder.order(self._pool["genomes"], pairs, odds, chance)
        if self._task.trained:
            return self._breeder.around(origin, settings.population, odds, chance)
        return breeding.scatter(origin, settings.population, False, settings.first_scale, chance)

    def adopt(self, genomes: Tensor) -> Tensor:
        self._children = genomes
        return genomes

    def tell(self, outcome: Outcome) -> None:
        new = {
            "genomes": self._children,
            "fitness": outcome.fitness,
            "traits": self._traits(outcome),
        }
        # Children come first and so win ties, which lets genes drift where the score is flat.
        self._pool = new | {name: torch.cat([new[name], old]) for name, old in self._pool.items()}

    def scored(self) -> tuple[Tensor, Tensor]:
        return self._pool["genomes"], self._pool["fitness"]

    def favourites(self) -> list[Tensor]:
        return [self._pool["genomes"][self._pool["fitness"].argmax()]]

    def figures(self) -> dict[str, float]:
        return {"niches": len(self._pool["fitness"]) - self._settings.population}

    def pictures(self) -> dict[str, Scene]:
        if not self._axes:  # nobody has played in this sitting, or the world has no metrics
            return {}
        fitness, traits, bins = self._pool["fitness"], self._pool["traits"], self._settings.bins
        places = torch.from_numpy(_places(traits, bins))
        return {"archive": heat_map(fitness, traits, places, bins, self._axes)}

    def state_dict(self) -> dict[str, Any]:
        return self._pool | {"genomes": breeding.detached(self._pool["genomes"])}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._pool = state | {"genomes": state["genomes"].to(self._task.origin.device)}

    def rescore(self, outcome: Outcome) -> None:
        self._pool |= {"fitness": outcome.fitness, "traits": self._traits(outcome)}

    def _pairs(self, fitness: np.ndarray, chance: np.random.Generator) -> np.ndarray:
        settings, count = self._settings, self._settings.population
        pairs = mating.select("tournament", fitness, count, settings.tournament_size, chance)
        crossed = round(settings.crossover_rate * count)
        pairs[1, crossed:] = pairs[0, crossed:]
        return pairs

    def _traits(self, outcome: Outcome) -> Tensor:
        """`[genomes, axes]` of the metrics."""
        fitness, metrics = outcome.fitness, outcome.metrics
        self._axes = axes = self._settings.axes or list(metrics)[:2]
        for axis in axes:
            if axis not in metrics:
                hint = did_you_mean(axis, metrics)
                raise UserError(f"search.axes names {axis}, which is no metric here. {hint}")
        return torch.stack([metrics[axis] for axis in axes] or [torch.zeros_like(fitness)], 1)


def best_of_each_niche(fitness: Tensor, traits: Tensor, bins: int) -> Tensor:
    """Their indices, from best to worst. An undefined trait has a bin of its own."""
    niches = _places(traits, bins) @ (bins + 1) ** np.arange(traits.shape[1])
    ranking = mating.ranking(fitness.numpy())
    _, leads = np.unique(niches[ranking], return_index=True)
    return torch.from_numpy(ranking[np.sort(leads)])


def _places(traits: Tensor, bins: int) -> np.ndarray:
    values = np.ascontiguousarray(traits.numpy().T)
    defined = np.isfinite(values)
    low = values.min(1, keepdims=True, where=defined, initial=np.inf)
    span = values.max(1, keepdims=True, where=defined, initial=-np.inf) - low
    with np.errstate(all="ignore"):
        places = np.fmin(np.fmax((values - low) / span * bins, 0), bins - 1)
    return np.where(defined, places, bins).astype(np.int64).T
