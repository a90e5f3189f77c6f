"""What the lander's rules and picture share."""

from typing import NamedTuple

from torch import Tensor

from envs_torch.rigid import Bodies
from envs_torch.rigid.twins import Feet

WIDTH, HEIGHT = 20.0, 40 / 3
PAD_HEIGHT, SPACING = HEIGHT / 4, WIDTH / 10


class LanderState(NamedTuple):
    bodies: Bodies
    feet: Feet
    heights: Tensor  # of the ground
    still: Tensor  # the steps for which it has hardly moved
    engines: Tensor  # [2]: the main engine's power, and the side engines' from -1 to 1
    fuel: Tensor  # what the engines have cost
    score: Tensor
