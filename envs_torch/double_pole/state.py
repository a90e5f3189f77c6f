"""The state of a cart and its two poles, in SI units."""

import math
from typing import NamedTuple

from torch import Tensor


class Pole(NamedTuple):
    mass: float
    half_length: float


LONG, SHORT = Pole(0.1, 0.5), Pole(0.01, 0.05)
TRACK_END = 2.4  # on either side of the middle
MAX_LEAN = math.radians(36)
MAX_FORCE = 10.0
TIME_STEP = 0.02  # between actions


class DoublePoleState(NamedTuple):
    position: Tensor
    velocity: Tensor
    long_angle: Tensor  # clockwise from upright
    long_spin: Tensor
    short_angle: Tensor
    short_spin: Tensor
    force: Tensor  # the latest push
    steps: Tensor

    @property
    def balanced(self) -> Tensor:
        """False for NaN too."""
        upright = (self.long_angle.abs() <= MAX_LEAN) & (self.short_angle.abs() <= MAX_LEAN)
        return upright & (self.position.abs() <= TRACK_END)
