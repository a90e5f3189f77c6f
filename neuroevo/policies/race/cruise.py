"""A driver who learns nothing about the car, and stays below every limit that any car has."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import Observation, World
from envs_torch.race.car import COAST, HEAVY_BRAKE, LIGHT_BRAKE, LIGHT_THROTTLE, RANGES, TOP_SPEED
from envs_torch.race.safety_car import LIMITS
from neuroevo.policies.policy import Policy
from neuroevo.policies.race.cockpit import View, may_end_blind

LIMIT = min(*LIMITS, RANGES["corner_speed"][0])
STOPPING_SPEED = RANGES["heavy_loss"][0]
WEAKEST_LIGHT_BRAKE = RANGES["light_brake_factor"][1]
STRONGEST_LIGHT_THROTTLE = RANGES["light_gain"][1]


class Memory(NamedTuple):
    last: View
    blind: Tensor


@dataclass(frozen=True)
class Cruise(Policy):
    world: World

    def start(self, genome: Tensor) -> Memory:
        return Memory(View.before_the_season(), torch.tensor(False))

    def act(
        self, genome: Tensor, observation: Observation, memory: Memory, key: Tensor
    ) -> tuple[Tensor, Memory]:
        view = View.of(observation, memory.last, key)
        speed, blind = view.speed, may_end_blind(memory.blind, memory.last, view)
        # The speed from which light braking in the moves after this one is enough for a dead end.
        slowing = STOPPING_SPEED / WEAKEST_LIGHT_BRAKE ** (view.ahead - 1).clamp(max=5)
        ceiling = torch.where(blind, slowing.clamp(max=LIMIT), LIMIT)
        throttled = speed + STRONGEST_LIGHT_THROTTLE * (1 - speed / TOP_SPEED)

        # Too slow, but too fast to throttle safely: dropping back makes room for a throttle.
        dawdling = (speed < STOPPING_SPEED) & (throttled > LIMIT) & ~blind
        action = torch.where((speed > ceiling) | dawdling, LIGHT_BRAKE, COAST)
        action = torch.where(throttled <= ceiling, LIGHT_THROTTLE, action)
        hard = view.at_wall | (speed * WEAKEST_LIGHT_BRAKE > ceiling)
        action = torch.where(hard, HEAVY_BRAKE, action).int()
        return torch.where(view.must_turn, view.turn(), action), Memory(view, blind)
