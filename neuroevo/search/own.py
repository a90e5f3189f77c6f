"""Runs a user's own search: fills in what it leaves out, and names the line of its mistakes."""

import random
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch.scene import Scene
from neuroevo.blame import AuthorError, blaming
from neuroevo.search.outcome import Outcome
from neuroevo.search.search import Search, Searcher, Task

MAX_REPLAY_BYTES = 2**26  # of stored scores
_PLAIN = (Tensor, bool, int, float, str, bytes, type(None))


def start_search(search: Search, task: Task, seed: int) -> Searcher:
    shipped = type(search).start.__module__.startswith("neuroevo.") and not hasattr(search, "KIND")
    return search.start(task) if shipped else OwnSearcher(search, task, seed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Code that draws from a global generator repeats too, and leaves the generator as it was."""
    before = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=range(len(torch.cuda.default_generators))):
        torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])


def as_genomes(result: Any, origin: Tensor, source: str, count: int | None = None) -> Tensor:
    """A tensor, an array or a list of either, as `[P, G]` float32 on the origin's device."""
    wanted = f"{source} must give [{count or 'P'}, {len(origin)}] genomes"
    try:
        if isinstance(result, list | tuple):
            result = torch.stack([torch.as_tensor(row) for row in result])
        genomes = torch.as_tensor(result).detach().as_subclass(Tensor)
    except (TypeError, ValueError, RuntimeError):
        raise AuthorError(f"{wanted}, not a {type(result).__name__}.") from None
    if genomes.shape[1:] != origin.shape or not len(genomes) or count not in (None, len(genomes)):
        raise AuthorError(f"{wanted}, not {list(genomes.shape)}.")
    return genomes.to(origin.device, torch.float32, copy=True)


class OwnSearcher(Searcher):
    def __init__(self, search: Search, task: Task, seed: int) -> None:
        self._search, self._name = search, type(search).__name__
        self._start(task, seed)

    def _start(self, task: Task, seed: int) -> None:
        self._task, self._first_seed, self._origin = task, seed, task.origin
        with blaming(f"{self._name}.start"), seeded(seed):
            self._own = self._search.start(task._replace(origin=task.origin.clone()))
        if missing := [name for name in ("ask", "tell") if not hasattr(self._own, name)]:
            old = " `advance` is gone: see CHANGELOG.md." * hasattr(self._own, "advance")
            raise AuthorError(
                f"{self._name}.start must give an object with ask(seed) and tell(outcome), and "
                f"its {type(self._own).__name__} has no {missing[0]}.{old}"
            )
        self._seed = seed
        self._genomes, self._fitness = task.origin.new_empty(0), torch.empty(0)
        self._stores = all(hasattr(self._own, name) for name in ("state_dict", "load_state_dict"))
        self._told: list[dict[str, Any]] | None = None if self._stores else []
        self._told_bytes = 0

    def ask(self, seed: int) -> Tensor:
        self._seed = seed
        self._genomes = as_genomes(self._call("ask", seed), self._origin, f"{self._name}'s ask")
        return self._genomes

    def tell(self, outcome: Outcome) -> None:
        self._fitness, self._seed = outcome.fitness, self._seed + 1
        own = Outcome(outcome.fitness, outcome.episode_metrics, outcome.steps)
        self._call("tell", own)
        if self._told is not None:
            metrics = own.metrics if "metrics" in vars(own) else {}  # only if it has read them
            told = {"seed": self._seed - 1, "fitness": self._fitness.tolist()}
            self._told.append(told | {"metrics": {k: v.tolist() for k, v in metrics.items()}})
            self._told_bytes += 9 * len(self._fitness) * (1 + len(metrics))
            if self._told_bytes > MAX_REPLAY_BYTES:
                self._told = None

    def scored(self) -> tuple[Tensor, Tensor]:
        if not hasattr(self._own, "scored"):
            return self._genomes, self._fitness
        with blaming(f"{self._name}'s scored"):
            genomes, fitness = self._call("scored")
            fitness = Outcome(torch.as_tensor(fitness).cpu()).fitness
        return as_genomes(genomes, self._origin, f"{self._name}'s scored", len(fitness)), fitness

    def rescore(self, outcome: Outcome) -> None:
        if hasattr(self._own, "rescore") and self._stores:
            self._call("rescore", outcome)
        elif not torch.equal(outcome.fitness, self.scored()[1]):
            self.restart_reason = "it has no rescore(outcome)"

    def favourites(self) -> list[Tensor]:
        given = self._call("favourites", default=[])
        source = f"{self._name}'s favourites"
        return list(as_genomes(given, self._origin, source)) if len(given) else []

    def figures(self) -> dict[str, float]:
        with blaming(f"{self._name}'s figures"):
            return {str(k): float(v) for k, v in self._call("figures", default={}).items()}

    def pictures(self) -> dict[str, Scene]:
        return self._call("pictures", default={})

    def state_dict(self) -> dict[str, Any]:
        genomes, fitness = self.scored()
        start = self._origin, self._task.trained, self._first_seed
        state = {"genomes": genomes, "fitness": fitness, "start": start}
        if not self._stores:
            return state | {"told": self._told, "checksum": _checksum(self._genomes)}
        own = self._call("state_dict")
        if odd := [leaf for leaf in tree_leaves(own) if type(leaf) not in _PLAIN]:
            raise AuthorError(
                f"{self._name}'s state_dict holds a {type(odd[0]).__name__}. A checkpoint holds "
                "only tensors, numbers and text, in lists and dicts."
            )
        return state | {"own": own}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if "start" in state:
            origin, trained, seed = state["start"]
            origin = origin.to(self._origin.device)
            self._start(self._task._replace(origin=origin, trained=trained), seed)
        if self._stores and "told" not in state:
            own = state.get("own", state)  # a checkpoint of 0.1.0 holds nothing else
            device = self._origin.device
            moved = tree_map(lambda x: x.to(device) if isinstance(x, Tensor) else x, own)
            self._call("load_state_dict", moved)
        elif state.get("told") is None:
            self.restart_reason = (
                "it has no state_dict, and the scores that it was told are not kept"
            )
        elif not self._repeats(state):
            self.restart_reason = "it has no state_dict, and does not repeat its generations"
        if "genomes" in state:
            self._genomes, self._fitness = state["genomes"], state["fitness"]

    def _repeats(self, state: dict[str, Any]) -> bool:
        for told in state["told"]:
            if len(self.ask(told["seed"])) != len(told["fitness"]):
                return False
            metrics = {name: torch.tensor(v)[:, None] for name, v in told["metrics"].items()}
            self.tell(Outcome(torch.tensor(told["fitness"]), metrics))
        return _checksum(self._genomes) == state["checksum"]

    def _call(self, method: str, *arguments: Any, default: Any = None) -> Any:
        if not hasattr(self._own, method):
            return default
        with blaming(f"{self._name}'s {method}"), seeded(self._seed):
            return getattr(self._own, method)(*arguments)


def _checksum(genomes: Tensor) -> int:
    return zlib.crc32(genomes.numpy(force=True).tobytes())
