"""The safety car: it comes out without warning, and its limits follow a cycle in every race."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from envs_torch import random, take

LIMITS = (100.0, 135.0, 173.5, 131.15, 169.27, 211.19, 165.07, 123.57)
DURATIONS = (10, 13, 16)  # moves


class SafetyCar(NamedTuple):
    moves_left: Tensor  # this one included
    deployments: Tensor  # in this race

    @property
    def out(self) -> Tensor:
        return self.moves_left > 0

    @property
    def limit(self) -> Tensor:
        return take(torch.tensor(LIMITS), (self.deployments - 1) % len(LIMITS))

    def next(self, key: Tensor, chance: float) -> Self:
        """The safety car of the next move. The move after a deployment's last is always clear."""
        chance_key, duration_key = random.split(key, 2)
        deploys = ~self.out & (random.uniform(chance_key) < chance)
        durations = torch.tensor(DURATIONS, dtype=torch.int32)
        duration = take(durations, random.integers(duration_key, (), 0, len(DURATIONS)))
        return self._replace(
            moves_left=torch.where(deploys, duration, (self.moves_left - 1).clamp(min=0)),
            deployments=self.deployments + deploys,
        )
