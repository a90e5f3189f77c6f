"""What the rules of tag and its picture share. Speeds are per step, and y points down."""

from typing import NamedTuple

from torch import Tensor

SIDE = 10.0  # of the square field


class Build(NamedTuple):
    """What a kind of runner can do and see. Angles are in degrees."""

    radius: float
    top_speed: float
    turn: float
    ray_angles: tuple[int, ...]  # to the right of its heading
    sight: float


PREDATOR = Build(0.4, 0.15, 9, (-90, -50, -27, -12, 0, 12, 27, 50, 90), 8.0)
PREY = Build(0.3, 0.15, 23, tuple(range(-150, 181, 30)), 4.0)


class Runners(NamedTuple):
    """One row for each."""

    position: Tensor
    heading: Tensor
    speed: Tensor


class TagState(NamedTuple):
    predators: Runners
    prey: Runners
    free: Tensor  # for each prey, until it is caught
    steps_free: Tensor
    rock_centres: Tensor
    rock_radii: Tensor
