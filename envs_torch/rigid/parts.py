"""What an author lists: bodies, and the joints and springs between them."""

import math
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from envs_torch.rigid.checks import DescriptionError, number, pair, positive
from envs_torch.rigid.shape import Shape

GROUND = "ground"  # the terrain's name, where a body's could stand


@dataclass(frozen=True)
class Body:
    """One shape or several, moved by `at` to where the body starts."""

    name: str
    shape: Shape | Sequence[Shape]
    at: Sequence[float] = (0.0, 0.0)
    _: KW_ONLY
    density: float = 1.0  # in kg/m²
    friction: float = 0.6
    restitution: float = 0.0
    damping: float = 0.0  # the share of its velocity and spin that it loses, per second
    fixed: bool = False  # nothing moves it, as for a wall
    group: str | None = None  # bodies of one group pass through each other
    color: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name == GROUND:
            raise DescriptionError(
                f"a body starts with its name, which is any text but {GROUND!r}, not {self.name!r}"
            )
        shapes = self.shapes
        if not shapes or not all(isinstance(shape, Shape) for shape in shapes):
            raise DescriptionError(
                f"the shape of {self.name!r} must come from disc, capsule, box or polygon in "
                f"envs_torch.rigid, or be a list of those, not {self.shape!r}"
            )
        pair(self.at, f"the place of {self.name!r}")
        if number(self.density, f"the density of {self.name!r}", low=0) == 0 and not self.fixed:
            raise DescriptionError(
                f"{self.name!r} has no mass. Give it a density above 0, or fixed=True."
            )
        number(self.friction, f"the friction of {self.name!r}", low=0)
        number(self.restitution, f"the restitution of {self.name!r}", low=0, high=1)
        number(self.damping, f"the damping of {self.name!r}", low=0)
        if self.color is not None and not re.fullmatch("#([0-9a-fA-F]{2}){3,4}", str(self.color)):
            raise DescriptionError(
                f"the color of {self.name!r} must be like '#ffd166', not {self.color!r}"
            )

    @property
    def shapes(self) -> Sequence[Shape]:
        return self.shape if isinstance(self.shape, list | tuple) else [self.shape]  # type: ignore[list-item]


@dataclass(frozen=True)
class Revolute:
    """Pins two bodies together at the point `at`, as they start.

    Its angle is how far the second has turned anticlockwise against the first since then.
    """

    first: str
    second: str
    at: Sequence[float]
    _: KW_ONLY
    limits: Sequence[float] | None = None  # the lowest and the highest angle
    torque: float = 0.0  # the most that its motor gives; 0 for no motor
    speed: float | None = None  # of the motor at full throttle; by default 5
    stiffness: float = 0.0  # of a spring towards the angle 0, in N·m/rad
    damping: float = 0.0  # in N·m·s/rad

    def __post_init__(self) -> None:
        joint = f"the joint of {self.first!r} and {self.second!r}"
        pair(self.at, f"the place of {joint}")
        if self.limits is not None:
            low, high = pair(self.limits, f"the limits of {joint}")
            if max(-low, high) > 2 * math.tau:
                raise DescriptionError(
                    f"the limits of {joint} are in radians, up to two turns, not {low, high}"
                )
            if low > high:
                raise DescriptionError(
                    f"the limits of {joint} must be (low, high), not {low, high}"
                )
        for name in ("torque", "stiffness", "damping"):
            number(getattr(self, name), f"the {name} of {joint}", low=0)
        if self.speed is not None:
            number(self.speed, f"the speed of {joint}")
            if not self.torque:
                raise DescriptionError(f"{joint} has a speed but no torque, so it is no motor")


@dataclass(frozen=True)
class Spring:
    """Joins a point of each body, given as they start. By default, their centres of mass."""

    first: str
    second: str
    start: Sequence[float] | None = None
    end: Sequence[float] | None = None
    _: KW_ONLY
    stiffness: float  # in N/m
    damping: float = 0.0  # in N·s/m
    length: float | None = None  # at rest; by default, as it starts

    def __post_init__(self) -> None:
        spring = f"the spring between {self.first!r} and {self.second!r}"
        for name in ("start", "end"):
            if getattr(self, name) is not None:
                pair(getattr(self, name), f"the {name} of {spring}")
        positive(self.stiffness, f"the stiffness of {spring}")
        number(self.damping, f"the damping of {spring}", low=0)
        if self.length is not None:
            number(self.length, f"the length of {spring}", low=0)
