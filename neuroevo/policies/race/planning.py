"""How a model-based driver gets from predictions to target speeds and actions."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import loop
from envs_torch.race.car import is_throttle
from neuroevo.policies.race.cockpit import straight_actions

MAX_TARGET = 350
HORIZON = 50  # cells from the wall; further ones share the last target
TIE = 0.001  # squared errors this close are equal


class Plan(NamedTuple):
    targets: Tensor
    distance: Tensor  # as far as they are known
    target: Tensor  # at that distance
    changing: Tensor


def whole_speeds() -> Tensor:
    return torch.arange(MAX_TARGET + 1, dtype=torch.int32).float()


def target_speeds(curves: Tensor, end_speed: Tensor) -> Tensor:
    """For each distance from the wall, the highest speed that can still come down to `end_speed`.

    `curves` is the prediction for each straight action and each of the `whole_speeds`.
    """
    distances = torch.arange(HORIZON, dtype=torch.int32)

    def step_back(plan: Plan) -> Plan:
        miss = (curves - plan.target).abs()
        earlier = torch.where(miss == miss.amin(-1, keepdim=True), whole_speeds(), 0).amax()
        targets = torch.where(distances > plan.distance, earlier, plan.targets)
        return Plan(targets, plan.distance + 1, earlier, earlier != plan.target)

    # Once a target repeats, so do all that follow.
    first = Plan(end_speed.expand(HORIZON), distances[0], end_speed, torch.tensor(True))
    return loop(lambda plan: plan.changing, step_back, first, HORIZON - 1).targets


def best_actions(predictions: Tensor, target: Tensor, speed: Tensor) -> Tensor:
    """Those nearest the target from below, or else from above. From rest, only throttles count."""
    allowed = (speed != 0) | is_throttle(straight_actions())
    below = allowed & (predictions <= target)
    error = torch.where(below | (allowed & ~below.any()), (predictions - target) ** 2, torch.inf)
    return error <= error.amin() + TIE
