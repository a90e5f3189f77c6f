"""A generational or steady-state genetic algorithm (Holland 1975; Goldberg 1989)."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from envs_torch.settings import SettingError, require_range
from neuroevo.search import breeding
from neuroevo.search.problem import SolutionBatch, TaskProblem, algorithms, scored, to_batch
from neuroevo.search.schedules import SCHEDULES, ScheduleName
from neuroevo.search.search import Search, Searcher, Task

TRUNCATION_SHARE = 0.1


@dataclass(frozen=True)
class GA(Search):
    """`elites` and `parents` are counts, or shares of the population when written as 0.1 or 1.0."""

    elites: int | float = 0.02  # the best, who pass on unchanged
    replay_elites: bool = True  # or they keep their scores, and only children play
    score_memory: float = 0.0  # the weight of earlier scores in the ranking
    selection: breeding.Selection = "truncation"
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

    INSTEAD: ClassVar[dict[str, str]] = {"sigma": "mutation_scale", "popsize": "population"}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "mutation_rate", low=0, high=1)
        require_range(self, "score_memory", low=0, high=0.999)
        require_range(self, "tournament_size", low=1, high=1000)
        require_range(self, "mutation_scale", "first_scale", low=0, high=1e9)
        require_range(self, "mutation_shift", low=-1e9, high=1e9)
        require_range(self, "decay_floor", low=0, high=1)
        require_range(self, "adaptation", low=0, high=5)
        require_range(self, "decay_half_life", low=1)
        require_range(self, "shake_patience", "shake_length", "shake_factor", low=1)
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


class GeneticSearcher(algorithms.SearchAlgorithm):
    """The population holds the elites from best to worst, then the children."""

    def __init__(self, settings: GA, task: Task) -> None:
        super().__init__(TaskProblem(task))
        self._settings = settings
        self._task = task
        self.population: SolutionBatch = None
        self._standing = torch.empty(0)  # what genomes are ranked on
        self._schedule = SCHEDULES[settings.schedule](settings, len(task.origin))

    def advance(self, seed: int) -> tuple[Tensor, Tensor]:
        self.problem.manual_seed(seed)
        self.step()
        return scored(self.population)

    def favourites(self) -> list[Tensor]:
        return [scored(self.population)[0][self._standing.argmax()]]

    def figures(self) -> dict[str, float]:
        return {"mutation_rate": self._schedule.rate}

    def state_dict(self) -> dict[str, Any]:
        genomes, fitness = scored(self.population)
        state = {"genomes": genomes, "fitness": fitness, "standing": self._standing}
        schedule = self._schedule.state
        return state | ({self._settings.schedule: schedule} if schedule else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.population = to_batch(self.problem, state["genomes"], state["fitness"])
        self._standing = state["standing"].to(self.problem.device)
        self._schedule.state = dict(state.get(self._settings.schedule, {}))

    def _step(self) -> None:
        batch = SolutionBatch(self.problem, self._settings.population, empty=True)
        genomes, fitness = scored(batch)
        if self.population is None:
            self._populate(genomes)
            standing, resting = torch.zeros_like(fitness), 0
        else:
            standing, elites = self._breed(genomes, fitness)
            resting = 0 if self._settings.replay_elites else elites
        self.problem.evaluate(batch[resting:] if resting else batch)
        memory = self._settings.score_memory
        standing[resting:] = memory * standing[resting:] + (1 - memory) * fitness[resting:]
        self.population, self._standing = batch, _failures_last(standing, fitness)
        self._schedule.observe(fitness)

    def _populate(self, genomes: Tensor) -> None:
        settings = self._settings
        if self._task.trained:
            genomes[:] = self._task.origin
            self._mutate(genomes[1:], settings.mutation_rate)
        else:
            gaussian = settings.first_population == "gaussian"
            breeding.draw(gaussian, genomes, settings.first_scale, self.problem.generator)
            genomes += self._task.origin

    def _breed(self, genomes: Tensor, fitness: Tensor) -> tuple[Tensor, int]:
        """Fills in the next generation. Gives the standing it inherits, and the elites' number."""
        settings, generator = self._settings, self.problem.generator
        old_genomes, old_fitness = scored(self.population)
        standing, order = self._standing.sort(descending=True, stable=True)
        elites = min(settings.population - settings.children, len(order))
        pool, count = standing[: settings.breeders], settings.population - elites
        ranks = breeding.select(
            settings.selection, pool, count, settings.tournament_size, generator
        )
        first, second = order[ranks]
        sources = torch.cat([order[:elites], first])
        torch.index_select(old_genomes, 0, sources, out=genomes)
        fitness[:] = old_fitness[sources]
        if settings.crossover != "none":
            mates = old_genomes.index_select(0, second)
            breeding.cross(settings.crossover, genomes[elites:], mates, pool[ranks], generator)
        self._mutate(genomes[elites:], self._schedule.rates(sources, elites, generator))
        return self._standing[sources], elites

    def _mutate(self, genomes: Tensor, rate: float | Tensor) -> None:
        settings = self._settings
        noise = rate, settings.mutation_scale, settings.mutation_shift
        breeding.mutate(settings.mutation, genomes, *noise, self.problem.generator)


def _failures_last(standing: Tensor, fitness: Tensor) -> Tensor:
    """Puts genomes with no finite score just below the rest, where averages stay finite."""
    played = fitness > -torch.inf
    worst = torch.where(played, standing, torch.inf).min().nan_to_num(posinf=0.0)
    return torch.where(played, standing, (worst - worst.abs() - 1).nan_to_num())
