"""What the cars' rules and picture share. Lengths are in metres, and times in seconds."""

import math
from typing import NamedTuple

from torch import Tensor

from envs_torch.cars.car import Car
from envs_torch.circuit import Circuit
from envs_torch.lidar import Lidar

LIDAR = Lidar(rays=11, reach=50.0, field_of_view=math.pi)


class Track(NamedTuple):
    distances: Tensor  # [rows, columns], of a Raster whose free ground is the road
    centre: Tensor  # [marks, 2], of a Circuit that begins at the start
    leeway: Tensor  # [marks], how far from each the road is still that stretch's
    length: Tensor  # of a lap


class CarsState(NamedTuple):
    track: Track
    car: Car
    rays: Tensor  # how far each reaches; kept, since casting them again would make a scene slow
    mark: Tensor  # on the circuit
    furthest: Tensor  # the highest mark so far
    idle: Tensor  # the steps since that rose
    steps: Tensor
    crashed: Tensor

    def laps(self) -> Tensor:
        return Circuit(self.track.centre).laps(self.mark, self.car.position)
