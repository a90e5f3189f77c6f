"""No network: the genome is itself the action."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from envs_torch import Observation, World
from neuroevo.policies.policy import Policy


@dataclass(frozen=True)
class Vector(Policy):
    """It starts from its world's `start`, where that has a number for each output."""

    world: World

    @property
    def genes(self) -> int:
        return len(self.world.outputs)

    def first_genome(self) -> Tensor:
        start = getattr(self.world, "start", None)
        fits = isinstance(start, tuple) and len(start) == self.genes
        return torch.tensor(start, dtype=torch.float32) if fits else torch.zeros(self.genes)

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Any, Any]:
        return genome, memory
