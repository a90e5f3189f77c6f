"""A car with rays, on a track that is drawn, listed as points, or generated."""

from envs_torch.cars.rules import Cars
from envs_torch.cars.state import CarsState

__all__ = ["Cars", "CarsState"]
