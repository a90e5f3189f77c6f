"""The state of WaterWorld. Points are (x, y), with y growing downward."""

from typing import NamedTuple

from torch import Tensor

SIZE = 600.0
RADIUS = 10.0  # of the agent and of every item


class WaterWorldState(NamedTuple):
    position: Tensor
    velocity: Tensor
    item_positions: Tensor
    item_velocities: Tensor
    is_food: Tensor  # the other items are poison
    eaten: Tensor

    @property
    def food_eaten(self) -> Tensor:
        return (self.eaten & self.is_food).sum()

    @property
    def poison_eaten(self) -> Tensor:
        return (self.eaten & ~self.is_food).sum()
