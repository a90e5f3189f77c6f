"""The state of a cart and its pole, in SI units."""

from typing import NamedTuple

from torch import Tensor

POLE_LENGTH = 0.6
TRACK_END = 2.4  # on either side of the middle
MAX_FORCE = 10.0
TIME_STEP = 0.01


class SwingUpState(NamedTuple):
    position: Tensor
    velocity: Tensor
    angle: Tensor  # anticlockwise from upright, and never wrapped
    spin: Tensor
    force: Tensor  # the latest push
    score: Tensor
