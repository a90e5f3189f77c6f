"""The state of a field with a flock and a dog on it. Points are (x, y), with y growing downward."""

from enum import IntEnum
from typing import NamedTuple

from torch import Tensor

SIZE = (120.0, 80.0)
PEN_CORNER, PEN_SIZE = (96.0, 28.0), (21.0, 24.0)
PEN_CENTRE = (106.5, 40.0)
TICKS_PER_SECOND = 60

PERSONAL_SPACE = 2.2  # sheep push apart within this
SHEEP_SPEED = 0.26
DOG_SPEED = 0.39
STAND_OFF = 4.0  # the dog never closes in on a sheep that is this near
CROWDING = 3 * PERSONAL_SPACE  # a dog within this of a sheep counts as near


class Kind(IntEnum):
    ORDINARY = 0
    LEADER = 1
    LONER = 2
    FLIGHTY = 3
    OLD_EWE = 4


class Traits(NamedTuple):
    """One number for each sheep."""

    kind: Tensor
    wariness: Tensor  # it minds the dog within this distance
    sociability: Tensor
    speed: Tensor
    stubbornness: Tensor  # the pressure that it takes to move it


class Obstacles(NamedTuple):
    centres: Tensor  # of the pond, the boulder and three trees
    radii: Tensor  # zero for a tree that found no room
    wall: Tensor  # its two ends


OBSTACLE_GROUPS = tuple(f"obstacle_{name}" for name in Obstacles._fields)  # in an observation


class Sheep(NamedTuple):
    """One row for each sheep."""

    position: Tensor
    heading: Tensor  # a unit vector
    pressure: Tensor
    stride: Tensor  # the length of the last step that it tried

    @property
    def loose(self) -> Tensor:
        """The fences leave no other way past the gate's line than into the pen."""
        return self.position[..., 0] <= PEN_CORNER[0]


class Dog(NamedTuple):
    position: Tensor
    heading: Tensor  # a unit vector
    wish: Tensor  # the direction that it is turning towards


class Stride(NamedTuple):
    """A scripted dog's action: it goes this way at once, with no limit on turning."""

    heading: Tensor
    length: Tensor


class Tally(NamedTuple):
    """How many samples of the dog's work there are, and how many showed each thing."""

    samples: Tensor
    behind: Tensor
    near: Tensor
    drive: Tensor
    collect: Tensor

    @property
    def neither(self) -> Tensor:
        return self.samples - self.drive - self.collect


class SheepdogState(NamedTuple):
    traits: Traits
    obstacles: Obstacles | tuple[()]
    sheep: Sheep
    dog: Dog
    drift: Tensor  # how the loose sheep's centroid moved on the last tick
    ticks: Tensor
    tally: Tally
