"""The improved driver, with its settings as the genome."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from envs_torch import Observation, World
from envs_torch.race.state import Command
from neuroevo.policies.policy import Policy
from neuroevo.policies.race.improved import ImprovedDriver
from neuroevo.policies.race.rookie import Memory

RANGES = {field.name: field.metadata["range"] for field in fields(ImprovedDriver) if field.metadata}


@dataclass(frozen=True)
class EvolvableDriver(Policy):
    """A gene from -1 to 1 spans a setting's range, and stays at the end of it beyond."""

    world: World

    @property
    def genes(self) -> int:
        return len(RANGES)

    def settings(self, genome: Tensor) -> dict[str, Tensor]:
        low, high = torch.tensor(list(RANGES.values())).T
        return dict(zip(RANGES, low + (high - low) * (genome.clamp(-1, 1) + 1) / 2, strict=True))

    def driver(self, genome: Tensor) -> ImprovedDriver:
        return ImprovedDriver(self.world, **self.settings(genome))

    def start(self, genome: Tensor) -> Memory:
        return self.driver(genome).start(genome)

    def act(
        self, genome: Tensor, observation: Observation, memory: Memory, key: Tensor
    ) -> tuple[Command, Memory]:
        return self.driver(genome).act(genome, observation, memory, key)
