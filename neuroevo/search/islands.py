"""Subpopulations that breed apart, and race by successive halving (Karnin et al. 2013)."""

from typing import Any

import numpy as np
import torch

SMALLEST = 16  # genomes in an island; a small population has fewer islands
WINDOW = 0.1  # of the time between halvings: how far back an island's running mean reaches


def shares(total: int, parts: int) -> list[int]:
    """As even as they can be, the larger first."""
    return [(total + parts - 1 - part) // parts for part in range(parts)]


class Islands:
    """The island of each genome, and how well each island has done of late."""

    def __init__(self, count: int, population: int, halve_every: int) -> None:
        self._most, self._halve_every = max(1, population // SMALLEST), halve_every
        count = min(count, self._most)
        self._homes = np.repeat(np.arange(count), shares(population, count))
        self._means = np.zeros(count)  # running means of each island's mean score
        self._age = 0  # generations since the last halving

    def __len__(self) -> int:
        return len(self._means)

    def observe(self, scores: np.ndarray) -> None:
        """Takes a generation's scores, which are finite."""
        if len(self) > 1:
            self._age += 1
            weight = min(1, 1 / min(self._age, WINDOW * self._halve_every))
            self._means += weight * (self._mean_of(scores) - self._means)

    def forget(self, scores: np.ndarray) -> None:
        """Starts the running means again from these, since the earlier scores are stale."""
        if len(self) > 1:
            self._means = self._mean_of(scores)

    def leader(self, order: np.ndarray) -> np.ndarray:
        """Those of `order` who live on the best island."""
        return order if len(self) == 1 else order[self._homes[order] == self._means.argmax()]

    def survivors(self, order: np.ndarray) -> list[np.ndarray]:
        """`order`, split among the islands that breed on. Follow it with `settle`."""
        if len(self) == 1:
            return [order]
        due = self._age >= self._halve_every
        count = min(-(-len(self) // 2) if due else len(self), self._most)
        kept = np.sort(np.argsort(-self._means, kind="stable")[:count])
        homes = self._homes[order]
        self._means, self._age = self._means[kept], 0 if due else self._age
        return [order[homes == island] for island in kept]

    def settle(self, elites: list[int], children: list[int]) -> None:
        """Takes each island's counts, for a population with all its elites in front."""
        if len(self) > 1:
            self._homes = np.repeat(np.tile(np.arange(len(self)), 2), elites + children)

    def state_dict(self) -> dict[str, Any]:
        if len(self) == 1:
            return {}
        homes, means = torch.tensor(self._homes), torch.tensor(self._means)
        return {"islands": {"homes": homes, "means": means, "age": self._age}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if own := state.get("islands"):
            self._homes, self._means = own["homes"].numpy(), own["means"].numpy().copy()
            self._age = own["age"]
        else:
            self._means = np.zeros(1)

    def _mean_of(self, scores: np.ndarray) -> np.ndarray:
        return np.bincount(self._homes, scores) / np.bincount(self._homes)
