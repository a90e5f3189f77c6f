"""The city's policies: a genome of extra costs, and the shortest and the safest route."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from envs_torch import Observation
from envs_torch.city import City
from envs_torch.city.driving import survey
from envs_torch.city.planner import plan
from envs_torch.city.state import NO_ROAD
from envs_torch.settings import require_range
from neuroevo.policies.policy import Policy


@dataclass(frozen=True)
class RoadCosts(Policy):
    """One gene for each road: its extra cost, divided by `scale`."""

    world: City
    scale: float = 1000.0  # ten median roads, so that noise which suits a network changes routes

    def __post_init__(self) -> None:
        require_range(self, "scale", low=1e-6, high=1e9)

    @property
    def genes(self) -> int:
        return len(self.world.outputs)

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Tensor, Any]:
        return self.scale * genome, memory


@dataclass(frozen=True)
class _Cheapest(Policy):
    """Finds an exact optimum and closes every other road, so no heuristic can lead it astray."""

    world: City

    @abstractmethod
    def costs(self) -> Tensor:
        """What the route minimises, as `plan` takes it."""

    def start(self, genome: Tensor) -> Tensor:
        return self._closures.to(genome.device)

    def act(
        self, genome: Tensor, observation: Observation, memory: Tensor, key: Tensor
    ) -> tuple[Tensor, Tensor]:
        return memory, memory

    @cached_property
    def _closures(self) -> Tensor:
        streets = self.world.layout.streets
        with torch.device("cpu"):
            onward = plan(streets, self.costs(), torch.zeros(len(streets.places))).onward
        closures = torch.full_like(streets.lengths, torch.inf)
        closures[onward[onward != NO_ROAD]] = 0
        return closures


class Shortest(_Cheapest):
    def costs(self) -> Tensor:
        return self.world.layout.streets.lengths


class Safest(_Cheapest):
    """The least damage, and of such routes the shortest."""

    def costs(self) -> Tensor:
        streets, police = self.world.layout.streets, self.world.layout.police
        return survey(streets, police) + 1e-10 * streets.lengths[streets.exit_roads]
