"""The state of a car in a valley. Speeds are per step."""

from typing import NamedTuple

from torch import Tensor

LEFT_END, RIGHT_END, GOAL = -1.2, 0.6, 0.5


class MountainCarState(NamedTuple):
    position: Tensor
    velocity: Tensor
    push: Tensor  # the latest: -1, 0 or 1
    score: Tensor
