"""A world as a problem for EvoTorch's own searchers, with one objective or several."""

from typing import Any

import torch
from torch import Tensor

from neuroevo.errors import UserError, did_you_mean
from neuroevo.search.evotorch_adapter import Problem, SolutionBatch, bounds_around
from neuroevo.search.evotorch_classes import FIRST_SPREAD
from neuroevo.search.outcome import Outcome

_evotorchs_ranks = SolutionBatch.compute_pareto_ranks


class WorldProblem(Problem):
    """An `evotorch.Problem` whose solutions are genomes. Its `scorer` plays them."""

    def __init__(self, scorer: Any, objectives: list[str], episodes: int, seed: int) -> None:
        if not objectives or not all(isinstance(name, str) for name in objectives):
            raise UserError("objectives must be a list of names, such as ['meals', '-steps'].")
        self.scorer, self._episodes = scorer, episodes
        self._names = [name.removeprefix("-") for name in objectives]
        known = self._columns(scorer(scorer.origin[None], generation=1))
        for name in self._names:
            if name not in known:
                raise UserError(f"{name} is no objective here. {did_you_mean(name, known)}")
        if len(objectives) > 1:
            SolutionBatch.compute_pareto_ranks = _pareto_ranks
        super().__init__(
            ["min" if name.startswith("-") else "max" for name in objectives],
            solution_length=scorer.genes,
            initial_bounds=bounds_around(scorer.origin, FIRST_SPREAD),
            device=scorer.origin.device,
            seed=seed,
        )

    def _evaluate_batch(self, batch: SolutionBatch) -> None:
        columns = self._columns(self.scorer(batch.access_values(keep_evals=True)))
        pairs = zip(self._names, self.senses, strict=True)
        values = [_finite(columns[name], sense) for name, sense in pairs]
        batch.set_evals(torch.stack(values, 1).to(self.device))

    def _columns(self, outcome: Outcome) -> dict[str, Tensor]:
        steps = outcome.steps / self._episodes
        return {"steps": steps, **outcome.metrics, "fitness": outcome.fitness}


def _pareto_ranks(batch: SolutionBatch, crowdsort: bool = True) -> tuple[Tensor, Tensor | None]:
    """EvoTorch gives a front's order in place of its ranks, so NSGA-II loses the front's ends."""
    fronts, crowding = _evotorchs_ranks(batch, crowdsort)
    for front in fronts.unique() if crowdsort else ():
        crowding[fronts == front] = crowding[fronts == front].argsort()
    return fronts, crowding


def _finite(values: Tensor, sense: str) -> Tensor:
    """EvoTorch lets NaN win, so what is undefined counts as worse than all the rest."""
    sign, defined = 1 if sense == "max" else -1, values.isfinite()
    worst = float((sign * values[defined]).min()) if defined.any() else 0.0
    return torch.where(defined, values, sign * max(worst - abs(worst) - 1, -3e38))
