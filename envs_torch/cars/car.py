"""How a car moves, with tyres whose grip is shared between turning and changing speed."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.geometry import direction, to_local, to_world, truncate

TIME_STEP = 1 / 30
RADIUS = 1.0  # of the disc that must stay on the road. A step is shorter, so no wall is jumped
TOP_SPEED = 30.0
ENGINE = 10.0  # the acceleration from rest; drag cancels it at the top speed
BRAKES = 16.0
GRIP = 16.0  # the most acceleration that the tyres give, in any direction
TURNING_RADIUS = 3.0
OVERSTEER = 1.25  # the nose can turn this much faster than the tyres can bend the path


class Car(NamedTuple):
    position: Tensor
    heading: Tensor
    velocity: Tensor

    def motion(self) -> Tensor:
        """The velocity, as (ahead, to the right)."""
        return to_local(self.velocity, direction(self.heading))


def drive(car: Car, steering: Tensor, throttle: Tensor) -> Car:
    """Both controls run from -1 to 1. A negative throttle brakes, and there is no reverse gear."""
    speed = car.motion()[0].clamp(min=0)
    full_lock = torch.minimum(speed / TURNING_RADIUS, OVERSTEER * GRIP / speed.clamp(min=1))
    heading = car.heading + TIME_STEP * steering * full_lock
    forward = direction(heading)
    ahead, sideways = to_local(car.velocity, forward).unbind(-1)
    push = torch.where(throttle > 0, ENGINE, BRAKES) * throttle - ENGINE / TOP_SPEED * ahead
    wanted = torch.stack([torch.maximum(TIME_STEP * push, -ahead), -sideways])
    velocity = car.velocity + to_world(truncate(wanted, TIME_STEP * GRIP), forward)
    return Car(car.position + TIME_STEP * velocity, heading, velocity)
