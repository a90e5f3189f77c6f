"""Fences and obstacles, and what they do to bodies at `[..., 2]` positions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import torch
from torch import Tensor

from envs_torch.control import branch
from envs_torch.geometry import dot, length, perpendicular, project, segments_cross, unit
from envs_torch.physics import push_out
from envs_torch.shapes import Discs, Rounded, Segments
from envs_torch.sheepdog.state import PEN_CORNER, SIZE, Obstacles

Fence = tuple[tuple[float, float], tuple[float, float]]
PEN_FENCES: tuple[Fence, ...] = (
    ((96, 28), (117, 28)),
    ((117, 28), (117, 52)),
    ((96, 52), (117, 52)),
)
GATE: Fence = ((96, 28), (96, 52))  # lets sheep in, and never out
FUNNEL: tuple[Fence, ...] = (((96, 28), (68, -1)), ((96, 52), (68, 81)))

MARGIN = 1.0  # bodies stay this far from discs and the field's edges
SHYING = 3.5  # sheep are pushed away from obstacles within this
STEERING = 3.0  # and never head into a surface within this
SKIN = 1e-3  # kept from fences, so that rounding never takes a body through one


@dataclass(frozen=True)
class Terrain:
    """Sets of one shape each: the rules take them in turn, and skip those that nobody is near."""

    discs: tuple[Discs, ...] = ()
    walls: tuple[Segments, ...] = ()
    shut_in: Tensor | None = None  # the bodies that the gate stops

    @staticmethod
    def of(obstacles: Obstacles | tuple[()]) -> "Terrain":
        if not obstacles:
            return Terrain()
        singles = zip(obstacles.centres[:, None], obstacles.radii[:, None], strict=True)
        discs = tuple(Discs(centre, radius, present=radius > 0) for centre, radius in singles)
        return Terrain(discs, (Segments(obstacles.wall[:1], obstacles.wall[1:]),))

    def with_gate(self, shut_in: Tensor) -> "Terrain":
        return replace(self, shut_in=shut_in)

    @property
    def obstacles(self) -> tuple[Rounded, ...]:
        return self.discs + self.walls

    @property
    def pen(self) -> tuple[Segments, ...]:
        fences = tuple(map(_segment, PEN_FENCES))
        if self.shut_in is None:
            return fences
        return *fences, replace(_segment(GATE), present=self.shut_in[..., None])

    @property
    def funnel(self) -> tuple[Segments, ...]:
        return tuple(map(_segment, FUNNEL))

    @property
    def barriers(self) -> tuple[Segments, ...]:
        return self.pen + self.funnel + self.walls

    def move(self, position: Tensor, step: Tensor) -> Tensor:
        """Where a body ends up if it tries the step."""
        barred = self.bars(position, step)
        moved = position + branch(barred.any(), lambda: self._slide(position, step), lambda: step)
        for disc in self.discs:
            moved = _if_near(disc, moved, MARGIN, partial(push_out, moved, disc, MARGIN), moved)
        x, y = moved.unbind(-1)
        return torch.stack(
            [x.clamp(MARGIN, SIZE[0] - MARGIN), y.clamp(MARGIN, SIZE[1] - MARGIN)], -1
        )

    def shying(self, position: Tensor) -> Tensor:
        """The unit vector away from the obstacles close by, or zero."""

        def away(shape: Rounded, total: Tensor) -> Tensor:
            return total + (shape.near(position, SHYING)[..., None] * shape.normals(position)).sum(
                -2
            )

        total = torch.zeros_like(position)
        for shape in self.obstacles:
            total = _if_near(shape, position, SHYING, partial(away, shape, total), total)
        return unit(total) if self.obstacles else total

    def deflect(self, position: Tensor, heading: Tensor, previous: Tensor) -> Tensor:
        """The heading, turned along each surface that it points into."""

        def along(shapes: tuple[Rounded, ...], heading: Tensor, dead_end: bool = False) -> Tensor:
            for shape in shapes:
                turned = partial(_deflected, shape, position, heading, previous, dead_end)
                heading = _if_near(shape, position, STEERING, turned, heading)
            return heading

        free = along(self.discs, heading)
        by_pen = (position[..., 0] > PEN_CORNER[0] - STEERING).any()
        heading = branch(by_pen, lambda: along(self.pen, free), lambda: free)
        return along(self.walls, along(self.funnel, heading, dead_end=True))

    def bars(self, position: Tensor, step: Tensor) -> Tensor:
        """Whether the step crosses a fence or the wall."""
        return reduce(torch.logical_or, (_crossing(b, position, step) for b in self.barriers))

    def _slide(self, position: Tensor, step: Tensor) -> Tensor:
        for barrier in self.barriers:
            crossing = _crossing(barrier, position, step)[..., None]
            step = torch.where(crossing, project(step, barrier.axes[0]), step)
        return torch.where(self.bars(position, step)[..., None], 0.0, step)


def _segment(fence: Fence) -> Segments:
    ends = torch.tensor(fence, dtype=torch.float32)
    return Segments(ends[:1], ends[1:])


def _if_near(
    shape: Rounded, position: Tensor, reach: float, then: Callable[[], Tensor], otherwise: Tensor
) -> Tensor:
    return branch(shape.near(position, reach).any(), then, lambda: otherwise)


def _crossing(barrier: Segments, position: Tensor, step: Tensor) -> Tensor:
    start, end, across = barrier.starts[0], barrier.ends[0], perpendicular(barrier.axes[0])
    lean = torch.where(dot(position - start, across) > 0, -SKIN, SKIN)[..., None] * across
    crossing = segments_cross(position, position + step + lean, start, end)
    return crossing if barrier.present is None else crossing & barrier.present[..., 0]


def _deflected(
    shape: Rounded, position: Tensor, heading: Tensor, previous: Tensor, dead_end: bool
) -> Tensor:
    normal = shape.normals(position)[..., 0, :]
    tangent = perpendicular(normal)
    remains, habit = dot(heading, tangent), dot(previous, tangent)
    if isinstance(shape, Segments):
        to_start, to_end = shape.starts[0] - position, shape.ends[0] - position
        start_nearer = dot(to_start, to_start) < dot(to_end, to_end)
        to_nearer = torch.where(start_nearer[..., None], to_start, to_end)
        habit = torch.where(habit.abs() > 0.2, habit, dot(to_nearer, tangent))
    lean = torch.where(remains.abs() < 0.15, habit, remains)
    if dead_end:  # the funnel's outer ends make corners with the field's edges
        cornered = (length(to_end) < 12) & (lean * dot(to_end, tangent) > 0)
        lean = torch.where(cornered, -lean, lean)
    blocked = shape.near(position, STEERING)[..., 0] & (dot(heading, normal) < 0)
    return torch.where(
        blocked[..., None], torch.where(lean[..., None] < 0, -tangent, tangent), heading
    )
