"""Simple shapes in which a world describes its picture. The y axis points down."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Point = Sequence[float]


@dataclass(frozen=True, kw_only=True)
class Shape:
    """`color` is `#rrggbb` or `#rrggbbaa`. `overlay` names the explanatory layer it belongs to."""

    color: str
    overlay: str | None = None


@dataclass(frozen=True)
class Disc(Shape):
    centre: Point
    radius: float


@dataclass(frozen=True)
class Box(Shape):
    corner: Point
    size: Point
    rounding: float = 0.0


@dataclass(frozen=True)
class Polygon(Shape):
    points: Sequence[Point]


@dataclass(frozen=True)
class Line(Shape):
    """A path through the points, with round ends and joints."""

    points: Sequence[Point]
    width: float


@dataclass(frozen=True)
class Trail(Shape):
    """A line through where the trail of this name has been in the episode's frames so far."""

    name: str
    point: Point
    width: float


@dataclass(frozen=True)
class Text(Shape):
    """One line of text; `corner` is its top left."""

    corner: Point
    text: str
    height: float | None = None  # by default a twentieth of the scene's


@dataclass(frozen=True)
class Image(Shape):
    """The bytes of a PNG file, stretched over a box. It has colours of its own, and may have alpha.

    Pass the same bytes in every frame, so that they are decoded and sent once.
    """

    pixels: bytes = field(repr=False)
    corner: Point
    size: Point
    color: str = field(default="#00000000", kw_only=True)  # not drawn


@dataclass(frozen=True)
class Scene:
    """Shapes from back to front, in world units, on a field from (0, 0) to `size`."""

    size: Point
    background: str
    shapes: Sequence[Shape]
    steps_per_second: float = 30.0
    agent_spots: Sequence[Point] = ()  # where each agent is, so that a viewer can point one out
    # What a viewer shows, until the end, for `fitness` or a metric that the rules add up later.
    so_far: Mapping[str, float] = field(default_factory=dict)
