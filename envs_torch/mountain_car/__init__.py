"""A weak car in a valley, with the rules of Gymnasium's MountainCar-v0."""

from envs_torch.mountain_car.rules import MountainCar
from envs_torch.mountain_car.state import MountainCarState

__all__ = ["MountainCar", "MountainCarState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
