"""The two-rule sheepdog of Strömbom et al. (2014), doi:10.1098/rsif.2014.0719."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from envs_torch import Observation, World, random
from envs_torch.geometry import direction, length, unit
from envs_torch.settings import SettingError
from envs_torch.sheepdog import Sheepdog, Stride
from envs_torch.sheepdog.flock import Flock
from envs_torch.sheepdog.state import CROWDING, DOG_SPEED
from neuroevo.policies.policy import Policy


@dataclass(frozen=True)
class Strombom(Policy):
    """Collects the furthest sheep if it has strayed, else drives; freezes when near any sheep."""

    world: World

    def __post_init__(self) -> None:
        require_sheep(self.world, "strombom")

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Stride, Any]:
        flock = seen_flock(observation)
        goal = torch.where(
            flock.spread > 1, flock.collecting_spot, flock.driving_spot(flock.to_pen)
        )
        speed = DOG_SPEED * (length(flock.to_nearest) >= CROWDING)
        return waver(stride_to(goal - flock.dog, speed), key), memory


def require_sheep(world: World, name: str) -> None:
    if not isinstance(world, Sheepdog):
        raise SettingError("name", f"is {name}, which herds sheep and needs env=sheepdog")


def seen_flock(observation: Observation) -> Flock:
    return Flock(observation["sheep"], observation["sheep_loose"], observation["dog"])


def stride_to(offset: Tensor, speed: Tensor) -> Stride:
    """Straight for a goal, never past it, and at rest once there."""
    distance = length(offset)
    return Stride(unit(offset), torch.minimum(speed, distance) * (distance > 0.5))


def waver(stride: Stride, key: Tensor) -> Stride:
    noise = direction(random.uniform(key, (), -math.pi, math.pi))
    return Stride(unit(stride.heading + 0.3 * noise), stride.length)
