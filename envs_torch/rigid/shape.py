"""The shapes that bodies are made of, and how their area is spread."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from envs_torch.rigid.checks import DescriptionError, Point, pair, positive
from envs_torch.rigid.tolerances import SKIN

ROUNDING = 1e-5  # metres or radians, by which computed corners miss a repeat or a straight line


class Area(NamedTuple):
    size: float
    centre: Point
    moment: float  # the second moment about the centre


@dataclass(frozen=True)
class Shape:
    """All that lies within `radius` of a core: a point, a segment or a convex polygon.

    Make one with `disc`, `capsule`, `box` or `polygon`.
    """

    points: tuple[Point, ...]  # anticlockwise
    radius: float

    @property
    def is_round(self) -> bool:
        """Whether it is a disc or a capsule. A polygon's radius is only its skin."""
        return len(self.points) < 3

    @property
    def faces(self) -> list[tuple[Point, Point]]:
        """Each side of the core. A segment has two, and a point has one of no length."""
        return list(zip(self.points, self.points[1:] + self.points[:1], strict=True))

    @property
    def normals(self) -> list[Point]:
        """Each face's outward unit vector."""
        turns = [math.atan2(a[0] - b[0], b[1] - a[1]) for a, b in self.faces]
        return [(math.cos(turn), math.sin(turn)) for turn in turns]

    @property
    def diameter(self) -> float:
        return max(math.dist(a, b) for a in self.points for b in self.points) + 2 * self.radius

    @property
    def area(self) -> Area:
        if self.is_round:
            return _capsule_area(self.points[0], self.points[-1], self.radius)
        return joined(_triangle_area(self.points[0], *face) for face in self.faces[1:-1])

    def moved(self, by: Point) -> "Shape":
        return Shape(tuple((x + by[0], y + by[1]) for x, y in self.points), self.radius)


def disc(radius: float, at: Sequence[float] = (0, 0)) -> Shape:
    return Shape((pair(at, "a disc's centre"),), positive(radius, "a disc's radius"))


def capsule(start: Sequence[float], end: Sequence[float], radius: float) -> Shape:
    """A rod with round ends, `2 * radius` thick."""
    ends = pair(start, "a capsule's start"), pair(end, "a capsule's end")
    return Shape(tuple(dict.fromkeys(ends)), positive(radius, "a capsule's radius"))


def box(width: float, height: float, at: Sequence[float] = (0, 0)) -> Shape:
    """An upright rectangle whose centre is `at`."""
    x, y = positive(width, "a box's width") / 2, positive(height, "a box's height") / 2
    return polygon([(-x, -y), (x, -y), (x, y), (-x, y)]).moved(pair(at, "a box's centre"))


def polygon(points: Iterable[Sequence[float]]) -> Shape:
    """A convex polygon, from its corners in order, either way round."""
    if not isinstance(points, Iterable):
        raise DescriptionError(f"a polygon takes a list of corners, not {points!r}")
    given = [pair(point, "a polygon's corner") for point in points]
    corners = [point for n, point in enumerate(given) if math.dist(point, given[n - 1]) > ROUNDING]
    turns = [
        _turn(corners[n - 1], corner, corners[(n + 1) % len(corners)])
        for n, corner in enumerate(corners)
    ]
    bends = [(at, turn) for at, turn in zip(corners, turns, strict=True) if abs(turn) > ROUNDING]
    if len(bends) < 3:
        raise DescriptionError(f"a polygon needs three corners that are not in line, not {given}")
    total = sum(turns)
    if not math.isclose(abs(total), math.tau):
        raise DescriptionError(f"a polygon's sides cross: give its corners in order, not {given}")
    for corner, turn in bends:
        if turn * total < 0:
            raise DescriptionError(
                f"a polygon must be convex, and this one is concave at {corner}. "
                "Give its body a list of convex shapes."
            )
    return Shape(tuple(corner for corner, _ in bends)[:: 1 if total > 0 else -1], SKIN)


def joined(areas: Iterable[Area]) -> Area:
    """Several areas as one, by the parallel axis theorem."""
    parts = list(areas)
    size = sum(part.size for part in parts)
    x, y = (sum(part.size * part.centre[axis] for part in parts) / size for axis in (0, 1))
    moment = sum(part.moment + part.size * math.dist(part.centre, (x, y)) ** 2 for part in parts)
    return Area(size, (x, y), moment)


def _turn(before: Point, at: Point, after: Point) -> float:
    (ax, ay), (bx, by) = ((q[0] - p[0], q[1] - p[1]) for p, q in ((before, at), (at, after)))
    return math.atan2(ax * by - ay * bx, ax * bx + ay * by)


def _triangle_area(a: Point, b: Point, c: Point) -> Area:
    size = ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) / 2
    sides = sum(math.dist(p, q) ** 2 for p, q in ((a, b), (b, c), (c, a)))
    return Area(size, ((a[0] + b[0] + c[0]) / 3, (a[1] + b[1] + c[1]) / 3), size * sides / 36)


def _capsule_area(start: Point, end: Point, radius: float) -> Area:
    length = math.dist(start, end)
    middle, ends = 2 * radius * length, math.pi * radius**2
    to_half_disc = 4 * radius / (3 * math.pi)  # from its flat side to its centroid
    moment = middle * (length**2 + 4 * radius**2) / 12
    moment += ends * (radius**2 / 2 + length**2 / 4 + length * to_half_disc)
    return Area(middle + ends, ((start[0] + end[0]) / 2, (start[1] + end[1]) / 2), moment)
