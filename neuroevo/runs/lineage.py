"""One population and its search: a run's own, or one role's."""

import numpy as np
import torch
from torch import Tensor

from neuroevo.engines import Engine
from neuroevo.policies import Policy
from neuroevo.runs.summary import Summary, metric_means
from neuroevo.search import Outcome, Search, Searcher, Task
from neuroevo.search.breeding import BreedingSearcher
from neuroevo.search.own import start_search
from neuroevo.store.logs import Row


class Lineage:
    searcher: Searcher
    population: Tensor  # the genomes that played last
    outcome: Outcome  # and what they scored

    def __init__(self, role: str | None, number: int, policy: Policy, search: Search) -> None:
        self.role, self.number, self.policy, self.search = role, number, policy, search

    def start(self, engine: Engine, genome: Tensor | None, seed: int) -> None:
        origin = self.policy.first_genome().float() if genome is None else genome
        task = Task(
            origin.to(engine.device), genome is not None, engine.name == "fused", self.policy
        )
        self.searcher = start_search(self.search, task, seed)

    def seed(self, run_seed: int, generation: int) -> int:
        entropy = [run_seed, generation, *([0, self.number] if self.number else [])]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def favourites(self) -> list[Tensor]:
        own = [] if self.searcher.restart_reason else self.searcher.favourites()
        return [genome.to("cpu", copy=True) for genome in own]

    def resting(self) -> tuple[Tensor, Tensor] | None:
        """The genomes that the search holds with earlier scores, if any.

        With them comes the row of each that it holds, among those that played and then these.
        """
        if not isinstance(self.searcher, BreedingSearcher):
            return None
        held = self.searcher.scored()[0]
        if len(held) == len(self.population):
            return None
        rows = {one.tobytes(): row for row, one in enumerate(self.population.numpy(force=True))}
        places = torch.tensor([rows.get(one.tobytes(), -1) for one in held.numpy(force=True)])
        rested = places < 0
        places[rested] = len(self.population) + torch.arange(int(rested.sum()))
        return (held[rested.to(held.device)], places) if rested.any() else None

    def figures(self, summary: Summary) -> Row:
        return {
            "non_finite": summary.non_finite,
            "diversity": summary.diversity,
            **self.searcher.figures(),
            **{f"metric/{name}": mean for name, mean in metric_means(self.outcome).items()},
        }
