"""A generational or steady-state genetic algorithm (Holland 1975; Goldberg 1989)."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from envs_torch.settings import SettingError, require_range
from neuroevo.search import breeding, mating
from neuroevo.search.islands import Islands, shares
from neuroevo.search.outcome import Outcome
from neuroevo.search.schedules import SCHEDULES, ScheduleName
from neuroevo.search.search import Search, Searcher, Task
from neuroevo.search.stall import StallCheck

TRUNCATION_SHARE = 0.1


@dataclass(frozen=True)
class GA(Search):
    """`elites` and `parents` are counts, or shares of the population when written as 0.1 or 1.0.

    A subclass may define `cross(first, second)` or `mutate(children, rate)` on `[P, G]` genomes.
    """

    elites: int | float = 0.02  # the best, who pass on unchanged
    replay_elites: bool = True  # or they keep their scores, and only children play
    score_memory: float = 0.0  # the weight of earlier scores in the ranking
    selection: mating.Selection = "truncation"
    parents: int | float | None = None  # the best, who may breed: a tenth under truncation, or all
    tournament_size: int = 3
    crossover: breeding.Crossover = "uniform"
    mutation: breeding.Mutation = "gaussian"
    mutation_rate: float = 0.05  # per gene
    mutation_scale: float = 0.3  # the deviation of Gaussian noise, or the half-width of uniform
    mutation_shift: float = 0.0  # the noise's mean
    first_population: Literal["gaussian", "uniform"] = "gaussian"
    first_scale: float = 0.5
    schedule: ScheduleName = "constant"  # of the mutation rate
    decay_half_life: float = 100.0  # in generations
    decay_floor: float = 0.1  # as a share of mutation_rate
    adaptation: float = 0.2  # the deviation of the logarithm of a child's rate from its parent's
    shake_patience: int = 25  # generations with no better score before a shake-up
    shake_length: int = 3  # in generations
    shake_factor: float = 4.0  # on mutation_rate
    islands: int = 1  # at the start; they share the population, its elites and its parents
    halve_every: int = 100  # generations, after which the worse half of the islands make room
    stall_check: int | None = None  # the generation at which a slow climb gets a second start
    average_parents: bool = False  # their mean genome is a finalist for champion

    FIXED_ON_RESUME: ClassVar[tuple[str, ...]] = ("islands",)
    INSTEAD: ClassVar[dict[str, str]] = {"sigma": "mutation_scale", "popsize": "population"}

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, method in (
            ("crossover", "cross(first, second)"),
            ("mutation", "mutate(genes, rate)"),
        ):
            if callable(getattr(self, key)):
                raise SettingError(key, f"is a name. For your own, subclass GA and define {method}")
        require_range(self, "mutation_rate", low=0, high=1)
        require_range(self, "score_memory", low=0, high=0.999)
        require_range(self, "tournament_size", low=1, high=1000)
        require_range(self, "mutation_scale", "first_scale", low=0, high=1e9)
        require_range(self, "mutation_shift", low=-1e9, high=1e9)
        require_range(self, "decay_floor", low=0, high=1)
        require_range(self, "adaptation", low=0, high=5)
        require_range(self, "decay_half_life", low=1)
        require_range(self, "shake_patience", "shake_length", "shake_factor", low=1)
        require_range(self, "islands", low=1, high=1024)
        require_range(self, "halve_every", low=1)
        if self.stall_check is not None:
            require_range(self, "stall_check", low=4, high=10**5)
        require_range(self, "elites", low=0, high=self.population - 1)
        if self.parents is not None:
            require_range(self, "parents", low=1e-9, high=self.population)
        if not self.children:
            raise SettingError("elites", f"of {self.elites} leaves no room for a child")

    @property
    def children(self) -> int:
        return self.population - self._count(self.elites)

    @property
    def breeders(self) -> int:
        default = TRUNCATION_SHARE if self.selection == "truncation" else 1.0
        return self._count(self.parents or default)

    def check_teams(self, agents: int) -> None:
        super().check_teams(agents)
        if not self.replay_elites and self.children % agents:
            raise SettingError(
                "replay_elites", f"must be true unless children fill teams of {agents}"
            )

    def start(self, task: Task) -> Searcher:
        return GeneticSearcher(self, task)

    def _count(self, amount: int | float) -> int:
        if isinstance(amount, float) and 0 < amount <= 1:
            return max(1, round(amount * self.population))
        return round(amount)


class GeneticSearcher(breeding.BreedingSearcher):
    """The population holds the elites from best to worst, then the children, island by island.

    Only the genes are on the device.
    """

    def __init__(self, settings: GA, task: Task) -> None:
        self._settings = settings
        self._task = task
        self._breeder = breeding.Breeder(task, settings.crossover, settings.mutation, settings)
        self._notices: list[str] = []
        self._first_start: dict[str, Any] = {}  # its state and level, while a second start plays
        self._begin()

    def _begin(self) -> None:
        settings, origin = self._settings, self._task.origin
        self._schedule = SCHEDULES[settings.schedule](settings, len(origin))
        self._islands = Islands(settings.islands, settings.population, settings.halve_every)
        # A trained genome may have little left to gain.
        self._stall = StallCheck(None if self._task.trained else settings.stall_check)
        self._genomes = origin.new_empty(0)
        # The standing is what ranks.
        self._fitness, self._standing = np.zeros((2, settings.population), np.float32)
        self._resting = 0  # elites that keep their scores

    def plan(self, seed: int) -> breeding.Order | Tensor:
        settings, origin, chance = self._settings, self._task.origin, np.random.default_rng(seed)
        if self._stall.is_due:
            self._choose_start()
        if len(self._genomes):
            return self._next_population(chance)
        if self._task.trained:
            odds = self._odds(settings.mutation_rate)
            return self._breeder.around(origin, settings.population, odds, chance)
        gaussian = settings.first_population == "gaussian"
        return breeding.scatter(origin, settings.population, gaussian, settings.first_scale, chance)

    def adopt(self, genomes: Tensor) -> Tensor:
        self._genomes = genomes
        return genomes[self._resting :]

    def tell(self, outcome: Outcome) -> None:
        fitness, standing, resting = self._fitness, self._standing, self._resting
        fitness[resting:], memory = outcome.fitness.numpy(), self._settings.score_memory
        standing[resting:] = memory * standing[resting:] + (1 - memory) * fitness[resting:]
        self._standing = _failures_last(standing, fitness)
        self._schedule.observe(fitness)
        self._islands.observe(self._standing)
        self._stall.observe(self._standing)

    def scored(self) -> tuple[Tensor, Tensor]:
        return self._genomes, torch.from_numpy(self._fitness)

    def favourites(self) -> list[Tensor]:
        best = self._genomes[int(self._standing.argmax())]
        # Genes that need operators of their own may have no mean.
        if not self._settings.average_parents or self._breeder.has_own_operators:
            return [best]
        order = self._islands.leader(mating.ranking(self._standing))
        parents = torch.from_numpy(order[: self._parents_each()]).to(best.device)
        # In float64, the order in which a device adds does not show in float32.
        return [self._genomes[parents].mean(0, dtype=torch.float64).float(), best]

    def figures(self) -> dict[str, float]:
        islands = {"islands": len(self._islands)} if self._settings.islands > 1 else {}
        return {"mutation_rate": self._schedule.rate, **islands}

    def notices(self) -> list[str]:
        notices, self._notices = self._notices, []
        return notices

    def state_dict(self) -> dict[str, Any]:
        state = {
            "genomes": breeding.detached(self._genomes),
            "fitness": torch.tensor(self._fitness),
            "standing": torch.tensor(self._standing),
            **self._islands.state_dict(),
            **self._stall.state_dict(),
            **({"first_start": self._first_start} if self._first_start else {}),
        }
        schedule = self._schedule.state
        return state | ({self._settings.schedule: schedule} if schedule else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._genomes = state["genomes"].to(self._task.origin.device)
        self._fitness, self._standing = state["fitness"].numpy(), state["standing"].numpy()
        self._schedule.state = dict(state.get(self._settings.schedule, {}))
        self._islands.load_state_dict(state)
        self._stall.load_state_dict(state)
        self._first_start = state.get("first_start", {}) if self._settings.stall_check else {}

    def rescore(self, outcome: Outcome) -> None:
        fitness = outcome.fitness.numpy()
        if not np.array_equal(fitness, self._fitness):  # or the memory of earlier ones holds too
            self._fitness, self._standing = fitness, _failures_last(fitness.copy(), fitness)
            self._schedule.state.pop("record", None)
            self._islands.forget(self._standing)
            self._stall.skip()
            self._first_start = {}

    def _choose_start(self) -> None:
        first, level = self._first_start, self._stall.level
        if not first and self._stall.has_stalled:
            self._notices.append("The search has slowed, so it tries a second start.")
            self._first_start = self.state_dict() | {"level": level}
            self._begin()
            return
        if first and first["level"] >= level:
            self._notices.append("The first start did better, so the search goes back to it.")
            self.load_state_dict(first)
        elif first:
            self._notices.append("The second start did better, so the search goes on with it.")
        self._first_start = {}
        self._stall.skip()

    def _next_population(self, chance: np.random.Generator) -> breeding.Order | Tensor:
        """Each genome inherits its first parent's standing."""
        settings = self._settings
        orders = self._islands.survivors(mating.ranking(self._standing))
        sizes = shares(settings.population, len(orders))
        places = shares(settings.population - settings.children, len(orders))
        kept = [order[:count] for order, count in zip(orders, places, strict=True)]
        children = [size - len(own) for size, own in zip(sizes, kept, strict=True)]
        self._islands.settle([len(own) for own in kept], children)
        couples = [self._couples(*own, chance) for own in zip(orders, children, strict=True)]
        # An elite is its own two parents, and does not mutate.
        pairs = np.hstack([np.concatenate(kept)[None].repeat(2, 0), *couples])
        elites = settings.population - sum(children)
        rates = np.zeros(settings.population)
        rates[elites:] = self._schedule.rates(pairs[0], elites, chance)
        odds = self._odds(rates)
        if settings.crossover == "weighted":
            weights = np.hstack(
                [mating.weights(self._standing[own]) for own in couples if own.size]
            )
            odds = odds._replace(mate_share=np.pad(weights[1] / weights.sum(0), (elites, 0)))
        self._fitness, self._standing = self._fitness[pairs[0]], self._standing[pairs[0]]
        self._resting = 0 if settings.replay_elites else elites
        return self._breeder.order(self._genomes, pairs, odds, chance, copies=elites)

    def _couples(self, order: np.ndarray, count: int, chance: np.random.Generator) -> np.ndarray:
        """`[2, count]` parents from an island's genomes, which come from best to worst."""
        kind, size = self._settings.selection, self._settings.tournament_size
        pool = order[: self._parents_each()]
        return pool[mating.select(kind, self._standing[pool], count, size, chance)]

    def _parents_each(self) -> int:
        return math.ceil(self._settings.breeders / len(self._islands))

    def _odds(self, rate: float | np.ndarray) -> breeding.Odds:
        return breeding.Odds(rate, self._settings.mutation_scale, self._settings.mutation_shift)


def _failures_last(standing: np.ndarray, fitness: np.ndarray) -> np.ndarray:
    """Puts genomes with no finite score just below the rest, where averages stay finite."""
    played = fitness > -np.inf
    if not played.all():
        worst = float(standing[played].min()) if played.any() else 0.0
        standing[~played] = max(worst - abs(worst) - 1, float(np.finfo(np.float32).min))
    return standing
