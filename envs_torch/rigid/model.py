"""A description as the solver needs it: bodies by number, and points from centres of mass."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import NamedTuple

from envs_torch.rigid.checks import DescriptionError, Point, pair
from envs_torch.rigid.parts import GROUND, Body, Revolute, Spring
from envs_torch.rigid.shape import Shape, joined

MAX_CONTACTS = 200  # each is written out in the kernel
MOTOR_SPEED = 5.0


@dataclass(frozen=True)
class Solid:
    body: Body
    centre: Point  # of mass, at the start
    mass: float  # infinite if it is fixed
    inertia: float
    shapes: tuple[Shape, ...]

    def local(self, point: Sequence[float] | None) -> Point:
        """A point of the description, from the centre of mass."""
        x, y = self.centre if point is None else pair(point, "a point")
        return x - self.centre[0], y - self.centre[1]


@dataclass(frozen=True)
class Link:
    """A joint or a spring."""

    bodies: tuple[int, int]
    anchors: tuple[Point, Point]
    stiffness: float
    damping: float


@dataclass(frozen=True)
class Hinge(Link):
    limits: Point | None
    torque: float
    speed: float


@dataclass(frozen=True)
class Strut(Link):
    length: float


class Pair(NamedTuple):
    """Two shapes that may touch; or one, and the ground."""

    bodies: tuple[int, ...]
    shapes: tuple[Shape, ...]


class Model:
    def __init__(
        self, bodies: Sequence[Body], joints: Sequence[Revolute | Spring], self_collision: bool
    ) -> None:
        _require_list(bodies, Body, "bodies must be a list of Body")
        _require_list(joints, (Revolute, Spring), "joints must be a list of Revolute and Spring")
        self.names = tuple(body.name for body in bodies)
        for name, count in Counter(self.names).items():
            if count > 1:
                raise DescriptionError(f"two bodies are named {name!r}")
        if all(body.fixed for body in bodies):
            raise DescriptionError("there must be a body that is not fixed")
        self.solids = tuple(map(_solid, bodies))
        self.hinges = tuple(self._hinge(one) for one in joints if isinstance(one, Revolute))
        self.struts = tuple(self._strut(one) for one in joints if isinstance(one, Spring))
        on_ground = self._ground_pairs()
        _require_few(on_ground)
        self.pairs = (*self._body_pairs(self_collision), *on_ground)
        _require_few(self.pairs)

    def index(self, name: str) -> int:
        if name not in self.names:
            known = ", ".join(map(repr, self.names))
            raise DescriptionError(f"no body is named {name!r}. The bodies are {known}.")
        return self.names.index(name)

    def _ends(self, joint: Revolute | Spring) -> tuple[int, int]:
        if GROUND in (joint.first, joint.second):
            raise DescriptionError("the ground takes no joint. Add a Body with fixed=True for it.")
        a, b = self.index(joint.first), self.index(joint.second)
        if a == b:
            raise DescriptionError(f"{joint.first!r} is joined to itself")
        if self.solids[a].body.fixed and self.solids[b].body.fixed:
            raise DescriptionError(
                f"{joint.first!r} and {joint.second!r} are joined, yet both fixed"
            )
        return a, b

    def _hinge(self, joint: Revolute) -> Hinge:
        a, b = self._ends(joint)
        anchors = self.solids[a].local(joint.at), self.solids[b].local(joint.at)
        limits = None if joint.limits is None else pair(joint.limits, "limits")
        spring = float(joint.stiffness), float(joint.damping)
        speed = MOTOR_SPEED if joint.speed is None else float(joint.speed)
        return Hinge((a, b), anchors, *spring, limits, float(joint.torque), speed)

    def _strut(self, spring: Spring) -> Strut:
        a, b = self._ends(spring)
        first, second = self.solids[a], self.solids[b]
        anchors = first.local(spring.start), second.local(spring.end)
        start = first.centre if spring.start is None else spring.start
        end = second.centre if spring.end is None else spring.end
        length = math.dist(start, end) if spring.length is None else float(spring.length)
        return Strut((a, b), anchors, float(spring.stiffness), float(spring.damping), length)

    def _ground_pairs(self) -> list[Pair]:
        moving = [(n, solid) for n, solid in enumerate(self.solids) if not solid.body.fixed]
        return [Pair((n,), (shape,)) for n, solid in moving for shape in solid.shapes]

    def _body_pairs(self, self_collision: bool) -> list[Pair]:
        links = {frozenset(link.bodies) for link in (*self.hinges, *self.struts)}
        creature = list(range(len(self.solids)))
        for a, b in () if self_collision else links:
            # What hangs from one wall is not one creature.
            if not (self.solids[a].body.fixed or self.solids[b].body.fixed):
                creature = [creature[a] if own == creature[b] else own for own in creature]
        pairs = []
        for (a, first), (b, second) in combinations(enumerate(self.solids), 2):
            grouped = first.body.group is not None and first.body.group == second.body.group
            joined_up = creature[a] == creature[b] or frozenset((a, b)) in links
            if not (grouped or joined_up or (first.body.fixed and second.body.fixed)):
                pairs += [Pair((a, b), shapes) for shapes in product(first.shapes, second.shapes)]
        return pairs


def _solid(body: Body) -> Solid:
    placed = [shape.moved(pair(body.at, "at")) for shape in body.shapes]
    size, (x, y), moment = joined(shape.area for shape in placed)
    density = math.inf if body.fixed else float(body.density)
    shapes = tuple(shape.moved((-x, -y)) for shape in placed)
    return Solid(body, (x, y), density * size, density * moment, shapes)


def _require_few(pairs: Sequence[Pair]) -> None:
    if len(pairs) > MAX_CONTACTS:
        raise DescriptionError(
            f"more than {MAX_CONTACTS} pairs of shapes could touch, the ground included. "
            "Use fewer, or give one group to bodies that need not touch each other."
        )


def _require_list(parts: Sequence[object], kinds: type | tuple[type, ...], rule: str) -> None:
    if not isinstance(parts, list | tuple):
        raise DescriptionError(f"{rule}, not a {type(parts).__name__}")
    for part in parts:
        if not isinstance(part, kinds):
            raise DescriptionError(f"{rule}, and one is a {type(part).__name__}")
