"""What changes from step to step."""

from typing import NamedTuple

from torch import Tensor


class Contact(NamedTuple):
    """What a pair of shapes did in the last step, at each of two points."""

    touching: Tensor  # []
    points: Tensor  # [2, 2]: where, from left to right on the ground; one place twice if only one
    impulses: Tensor  # [2, 2]: along the normal at each point, then along the tangent


class Bodies(NamedTuple):
    """The state of a `System`, with a row for each body. Keep it in a world's state."""

    position: Tensor  # [n, 2], of the centres of mass
    angle: Tensor  # [n], anticlockwise from the description, and never wrapped
    velocity: Tensor  # [n, 2]
    spin: Tensor  # [n]
    joint_impulses: tuple[Tensor, ...]  # from which the next step's solver starts
    contacts: tuple[Contact, ...]
