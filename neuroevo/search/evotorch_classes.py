"""Any of EvoTorch's searcher classes, or a subclass of one, as a search."""

import inspect
from dataclasses import dataclass, field, fields, make_dataclass
from functools import cache
from typing import Any, ClassVar

import torch
from torch import Tensor

from neuroevo.search.outcome import Outcome
from neuroevo.search.search import Search, Task

FIRST_SPREAD = 0.5  # of a first population that the searcher draws from the problem
# Arguments that the run supplies, or that would start Ray or need a count of interactions.
SUPPLIED = (
    *("problem", "popsize", "center_init", "obj_index", "operators"),
    *("distributed", "num_interactions", "popsize_max", "popsize_weighted_grad_avg"),
)
# For arguments that EvoTorch leaves with no default.
DEFAULTS = {
    **{"stdev_init": 0.2, "center_learning_rate": 0.05, "stdev_learning_rate": 0.1},
    **{"parenthood_ratio": 0.25, "tournament_size": 4, "mutation_stdev": 0.1},
}


def is_evotorch_class(kind: Any) -> bool:
    bases = kind.__mro__ if isinstance(kind, type) else ()
    return any(
        b.__name__ == "SearchAlgorithm" and b.__module__.startswith("evotorch") for b in bases
    )


@dataclass(frozen=True)
class EvoTorchSearch(Search):
    """Its settings are the arguments of `KIND`."""

    KIND: ClassVar[type]
    INSTEAD: ClassVar[dict[str, str]] = {"popsize": "population", "sigma": "stdev_init"}

    def start(self, task: Task) -> Any:
        return _Running(self, task)


@cache
def as_search(kind: type) -> type[Search]:
    settings = []
    for name, argument in _arguments(kind).items():
        if name in SUPPLIED or name.startswith("_"):
            continue
        default = argument.default
        if default is argument.empty or name == "stdev_init":
            default = DEFAULTS.get(name, default)
        if default is argument.empty:
            settings.append((name, Any, field(kw_only=True)))
        elif isinstance(default, bool | int | float | str | None):
            settings.append((name, Any, field(default=default)))
    made = make_dataclass(
        kind.__name__, settings, bases=(EvoTorchSearch,), frozen=True, namespace={"KIND": kind}
    )
    made.__module__ = kind.__module__
    return made


def _arguments(kind: type) -> dict[str, inspect.Parameter]:
    """With those that a subclass passes on to its base through `**kwargs`."""
    found: dict[str, inspect.Parameter] = {}
    for base in (base for base in kind.__mro__ if "__init__" in vars(base)):
        own = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
        named = (one for one in own if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD))
        found = {one.name: one for one in named} | found
        if base.__module__.startswith("evotorch") or all(a.kind != a.VAR_KEYWORD for a in own):
            break
    return found


class _Running:
    """It has no state of its own to store, so a resume repeats its generations."""

    def __init__(self, search: EvoTorchSearch, task: Task) -> None:
        from neuroevo.search.evotorch_adapter import TaskProblem, operators

        self._problem = problem = TaskProblem(task, FIRST_SPREAD)
        problem.manual_seed(torch.initial_seed())
        given = {one.name: getattr(search, one.name) for one in fields(search)}
        if given.get("radius_init") is not None:
            given["stdev_init"] = None
        supplied = {"popsize": given.pop("population"), "center_init": task.origin.clone()}
        supplied["operators"] = [
            operators.OnePointCrossOver(problem, tournament_size=DEFAULTS["tournament_size"]),
            operators.GaussianMutation(problem, stdev=DEFAULTS["mutation_stdev"]),
        ]
        given |= {name: supplied[name] for name in supplied.keys() & _arguments(search.KIND)}
        self._searcher = search.KIND(problem, **given)

    def ask(self, seed: int) -> Tensor:
        return self._problem.ask(seed, self._searcher.step)

    def tell(self, outcome: Outcome) -> None:
        self._problem.tell(outcome)

    def favourites(self) -> list[Tensor]:
        status = self._searcher.status
        return [torch.as_tensor(status["center"]).as_subclass(Tensor)] if "center" in status else []
