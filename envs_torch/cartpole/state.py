"""The state of a cart and its pole, in SI units."""

import math
from typing import NamedTuple

from torch import Tensor

HALF_LENGTH = 0.5
TRACK_END = 2.4  # on either side of the middle
MAX_LEAN = math.radians(12)
TIME_STEP = 0.02


class CartPoleState(NamedTuple):
    position: Tensor
    velocity: Tensor
    angle: Tensor  # clockwise from upright
    spin: Tensor
    push: Tensor  # the latest: -1 or 1
    score: Tensor

    @property
    def failed(self) -> Tensor:
        return (self.position.abs() > TRACK_END) | (self.angle.abs() > MAX_LEAN)
