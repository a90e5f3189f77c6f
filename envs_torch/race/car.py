"""A car: what each action does to its speed."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import random

ACTIONS = (
    *("coast", "light_throttle", "full_throttle", "light_brake", "heavy_brake"),
    *("turn_left", "turn_right", "open_drs"),
)
COAST, LIGHT_THROTTLE, FULL_THROTTLE, LIGHT_BRAKE, HEAVY_BRAKE = STRAIGHT_ACTIONS = range(5)
TURN_LEFT, TURN_RIGHT, OPEN_DRS = range(5, 8)
TOP_SPEED = 300.0


class Car(NamedTuple):
    corner_speed: Tensor  # a turn at this speed or more is a spin
    drs_factor: Tensor  # open DRS multiplies the top speed by this
    light_gain: Tensor  # of the light throttle, from rest
    full_gain: Tensor  # of the full throttle, from rest
    peak_gain: Tensor  # of the full throttle, at `peak_speed`
    peak_speed: Tensor
    light_brake_factor: Tensor
    heavy_loss: Tensor  # of the heavy brake, up to `fade_speed`
    fade_speed: Tensor
    lock_speed: Tensor  # the heavy brake does nothing from here on

    def speeds_after(self, speed: Tensor, drs_open: Tensor) -> Tensor:
        """The new speed for each of the straight actions, along the last axis."""
        top = torch.maximum(speed, torch.where(drs_open, TOP_SPEED * self.drs_factor, TOP_SPEED))
        rising = self.full_gain + (self.peak_gain - self.full_gain) * speed / self.peak_speed
        falling = self.peak_gain * (top - speed) / (top - self.peak_speed)
        grip = ((self.lock_speed - speed) / (self.lock_speed - self.fade_speed)).clamp(0, 1)
        speeds = [
            speed,
            torch.minimum(top, speed + self.light_gain * (1 - speed / top)),
            torch.minimum(top, speed + torch.where(speed <= self.peak_speed, rising, falling)),
            speed * self.light_brake_factor,
            (speed - self.heavy_loss * grip).clamp(min=0),
        ]
        return torch.stack(speeds, -1)


RANGES = {
    "corner_speed": (140, 160),
    "drs_factor": (1.15, 1.2),
    "light_gain": (40, 50),
    "full_gain": (5, 15),
    "peak_gain": (60, 80),
    "peak_speed": (150, 200),
    "light_brake_factor": (0.8, 0.9),
    "heavy_loss": (75, 115),
    "fade_speed": (200, 250),
    "lock_speed": (295, 305),
}


def draw_car(keys: Tensor) -> Car:
    pairs = zip(RANGES.items(), random.split(keys, len(RANGES)), strict=True)
    return Car(**{name: random.uniform(key, (), *bounds) for (name, bounds), key in pairs})


def is_throttle(action: Tensor) -> Tensor:
    return (action == LIGHT_THROTTLE) | (action == FULL_THROTTLE)


def is_brake(action: Tensor) -> Tensor:
    return (action == LIGHT_BRAKE) | (action == HEAVY_BRAKE)


def is_turn(action: Tensor) -> Tensor:
    return (action == TURN_LEFT) | (action == TURN_RIGHT)


def move_time(speed: Tensor) -> Tensor:
    return 1 / (1 + speed)
