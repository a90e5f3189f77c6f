"""The state of a pendulum, in SI units."""

from typing import NamedTuple

from torch import Tensor

MAX_TORQUE = 2.0
TIME_STEP = 0.05


class PendulumState(NamedTuple):
    angle: Tensor  # anticlockwise from upright, from -π to π
    spin: Tensor
    torque: Tensor  # the latest
    score: Tensor
