"""What the walker's rules and picture share."""

from typing import NamedTuple

from torch import Tensor

from envs_torch.rigid import Bodies
from envs_torch.rigid.twins import Feet


class WalkerState(NamedTuple):
    bodies: Bodies
    feet: Feet
    heights: Tensor  # of the ground
    friction: Tensor  # of the ground
    strengths: Tensor  # [4], each motor's share of its nominal torque
    fall_cost: Tensor
    steps_left: Tensor
    score: Tensor
