"""One job's search and judge, and its part in each stage of a generation. It touches no file."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.checks import require_sound
from neuroevo.engines import Engine
from neuroevo.engines.hardware import Engines, Hardware
from neuroevo.runs import shards
from neuroevo.runs.config import Config
from neuroevo.runs.evaluator import Evaluator, Population
from neuroevo.runs.judge import Contender, Judge
from neuroevo.runs.summary import Summary, metric_means
from neuroevo.search import Outcome, Searcher, Task
from neuroevo.search.breeding import BreedingSearcher, Order
from neuroevo.search.own import start_search
from neuroevo.store.logs import Row


class Evolution:
    """Call it on one torch thread: the search's sums then come out the same on any machine.

    It plays and breeds on as many threads as torch had when it was built.
    """

    searcher: Searcher
    population: Tensor  # the genomes that played last
    outcome: Outcome  # and what they scored

    def __init__(self, config: Config, engines: Engines, start: Tensor | None) -> None:
        world, policy, run = config.world, config.policy, config.run
        self.config, self.generation, self.steps, self.non_finite = config, 0, 0, 0
        self.findings = require_sound(policy, run, engines, drawn=run.gif)
        self.engine = engines.get(world, policy, run, lambda engine: self._start(engine, start))
        # Validation and the closing test stay off a GPU that training had to leave.
        device = "cpu" if self.engine.device.type == "cpu" else run.device
        self.hardware = Hardware(device, run.engine, run.compile)
        judging = engines.get(world.for_evaluation(), policy, self.hardware)
        threads, sign = torch.get_num_threads(), config.sign
        self.evaluator = Evaluator(self.engine, run.episodes, threads, sign, shards.player(config))
        validating = Evaluator(judging, run.validation.episodes, threads, sign)
        self.judge = Judge(run.validation, validating, run.seed, singly=run.compile)
        self._init = [] if start is None else [Contender(start, 0)]
        if run.compile:  # torch.compile works on first meeting a shape, and before the clock runs
            self._score(policy.first_genome().repeat(config.search.population, 1))
            self.judge.validate([Contender(policy.first_genome(), 0)])

    @property
    def champion(self) -> Contender:
        assert self.judge.champion
        return self.judge.champion

    def plan(self) -> Order | Tensor:
        """The first half of `ask`. A sweep breeds its jobs' orders together."""
        if self.searcher.restart_reason:
            self._start(self.engine, self.champion.genome)
        self.generation += 1
        if isinstance(self.searcher, BreedingSearcher):
            return self.searcher.plan(self._seed())
        return self.searcher.ask(self._seed())

    def ask(self, genomes: Tensor) -> Population:
        if isinstance(self.searcher, BreedingSearcher):
            genomes = self.searcher.adopt(genomes)
        self.population = genomes
        return Population(genomes, self.config.run.seed)

    def tell(self, outcome: Outcome) -> tuple[Tensor, Tensor]:
        """Gives the genomes that the search now holds, and their fitness."""
        self.outcome = outcome
        self.steps += int(outcome.steps.sum())
        self.searcher.tell(outcome)
        return self.searcher.scored()

    def nominate(self, summary: Summary) -> list[Contender] | None:
        """The finalists, if a round of validation is due."""
        self.non_finite += summary.non_finite
        leader = Contender(summary.leader, self.generation, summary.best)
        self.judge.enter(leader, int(self.outcome.steps.sum()) / self.engine.team)
        return self.finalists() if self.judge.is_due(self.generation) else None

    def finalists(self) -> list[Contender]:
        return [] if self.judge.is_settled else self.judge.finalists(self.favourites())

    def favourites(self) -> list[Contender]:
        own = [] if self.searcher.restart_reason else self.searcher.favourites()
        contenders = [Contender(genome.to("cpu", copy=True), self.generation) for genome in own]
        return self._init * (self.generation == 1) + contenders

    def row(self, summary: Summary, seconds: float) -> Row:
        sign = self.config.sign
        return {
            "generation": self.generation,
            "fitness_best": sign * summary.best,
            "fitness_mean": sign * summary.mean,
            "fitness_std": summary.std,
            "fitness_validation": sign * self.champion.fitness,
            "steps": self.steps,
            "seconds": seconds,
            "non_finite": summary.non_finite,
            "diversity": summary.diversity,
            **self.searcher.figures(),
            **{f"metric/{name}": mean for name, mean in metric_means(self.outcome).items()},
        }

    def rescore_search(self) -> None:
        """On the last generation's episodes, so that its scores repeat if nothing has changed.

        They play a population at a time, which fills teams and fits memory.
        """
        genomes, size = self.searcher.scored()[0], self.config.search.population
        if count := len(genomes):
            rows = (torch.arange(math.ceil(count / size) * size) % count).split(size)
            outcome = Outcome.joined([self._score(genomes[some]) for some in rows], count)
            self.searcher.rescore(outcome)

    def state_dict(self) -> dict[str, Any]:
        return {
            "generation": self.generation,
            "steps": self.steps,
            "non_finite": self.non_finite,
            "restarts": self.searcher.restart_reason,
            "search": self.searcher.state_dict(),
            "selection": self.judge.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generation, self.steps = state["generation"], state["steps"]
        self.non_finite = state["non_finite"]
        self.searcher.load_state_dict(state["search"])
        self.searcher.restart_reason = self.searcher.restart_reason or state.get("restarts")
        self.judge.load_state_dict(state["selection"])

    def _start(self, engine: Engine, start: Tensor | None) -> None:
        policy = self.config.policy
        origin = (policy.first_genome().float() if start is None else start).to(engine.device)
        task = Task(origin, start is not None, engine.name == "fused", policy)
        self.searcher = start_search(self.config.search, task, self._seed())

    def _seed(self) -> int:
        entropy = [self.config.run.seed, self.generation]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def _score(self, genomes: Tensor) -> Outcome:
        population = Population(genomes, self.config.run.seed)
        return self.evaluator.score([population], max(1, self.generation))[0]
