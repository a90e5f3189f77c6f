"""Sets of solid shapes, for rays to hit and bodies to bump into.

A set holds `n` shapes along its last axis (the last but one, for points). Its methods take
`[..., 2]` points and answer for every shape, as `[..., n]`. Sets are cheap: keep the tensors in the
state, and wrap them where they are used.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor

from envs_torch.control import take
from envs_torch.geometry import (
    cross,
    dot,
    length,
    perpendicular,
    to_local,
    to_world,
    unit,
)

Size = Tensor | float  # one for each shape, or one for all


@dataclass(frozen=True)
class Shapes(ABC):
    """Shapes that are not `present` are neither seen nor touched."""

    present: Tensor | None = field(default=None, kw_only=True)

    def ray_distances(self, origin: Tensor, direction: Tensor) -> Tensor:
        """How far a ray along a unit vector goes to each shape: 0 from inside, inf on a miss."""
        distances = self._ray_distances(origin[..., None, :], direction[..., None, :])
        return self._unless_absent(distances, torch.inf)

    def contains(self, point: Tensor) -> Tensor:
        """Whether the point is in each shape or on its edge."""
        return self.near(point, 0.0)

    def near(self, point: Tensor, reach: float) -> Tensor:
        """True for every shape within `reach` of the point, and perhaps for others."""
        near = self._near(point[..., None, :], reach)
        return near if self.present is None else near & self.present

    def pick(self, indices: Tensor) -> Self:
        """The set of the shapes at `[k]` indices. For a set without leading axes."""
        tables = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        picked = {name: take(table, indices) for name, table in tables.items() if table.dim()}
        return replace(self, **picked)

    def _unless_absent(self, values: Tensor, absent: float) -> Tensor:
        return values if self.present is None else torch.where(self.present, values, absent)

    @abstractmethod
    def _ray_distances(self, origin: Tensor, direction: Tensor) -> Tensor: ...

    @abstractmethod
    def _near(self, point: Tensor, reach: float) -> Tensor: ...


class Rounded(Shapes):
    """Shapes that are everything within `radii` of a core, which is a point or a segment."""

    radii: Size

    def clearances(self, point: Tensor) -> Tensor:
        """The distance from the point to each shape's edge: negative inside, inf if absent."""
        gaps = length(self._from_core(point[..., None, :])) - self.radii
        return self._unless_absent(gaps, torch.inf)

    def normals(self, point: Tensor) -> Tensor:
        """The unit vectors that lead the point most directly away from each, as `[..., n, 2]`."""
        return unit(self._from_core(point[..., None, :]), otherwise=self._way_out())

    def grown(self, by: Tensor | float) -> Self:
        """The places where the centre of a disc of radius `by` touches these shapes."""
        margin = by[..., None] if isinstance(by, Tensor) else by
        grown: dict[str, Any] = {"radii": self.radii + margin}
        return replace(self, **grown)

    def _near(self, point: Tensor, reach: float) -> Tensor:
        offset = self._from_core(point)
        return dot(offset, offset) <= (self.radii + reach) ** 2

    @abstractmethod
    def _from_core(self, point: Tensor) -> Tensor: ...

    @abstractmethod
    def _way_out(self) -> Tensor:
        """The normal for a point on the very core."""


@dataclass(frozen=True)
class Discs(Rounded):
    centres: Tensor
    radii: Size

    def _ray_distances(self, origin: Tensor, direction: Tensor) -> Tensor:
        return _ray_to_disc(self.centres - origin, direction, self.radii)

    def _from_core(self, point: Tensor) -> Tensor:
        return point - self.centres

    def _way_out(self) -> Tensor:
        return torch.tensor([1.0, 0.0], device=self.centres.device)


@dataclass(frozen=True)
class Segments(Rounded):
    """Thick segments with round ends. `radii` is half the thickness, and may be zero."""

    starts: Tensor
    ends: Tensor
    radii: Size = 0.0

    @property
    def axes(self) -> Tensor:
        """The unit vector along each. That of a zero-length segment is +x."""
        plus_x = torch.tensor([1.0, 0.0], device=self.starts.device)
        return unit(self.ends - self.starts, otherwise=plus_x)

    def _ray_distances(self, origin: Tensor, direction: Tensor) -> Tensor:
        axes = self.axes
        along, across = to_local(origin - self.starts, axes).unbind(-1)
        speed_along, speed_across = to_local(direction, axes).unbind(-1)
        gap = across.abs() - self.radii
        closing = torch.where(across > 0, -speed_across, speed_across)
        to_flank = gap.clamp(min=0) / closing.clamp(min=1e-20)
        arrival = along + to_flank * speed_along
        beside = (arrival >= 0) & (arrival <= length(self.ends - self.starts))
        to_ends = torch.minimum(
            _ray_to_disc(self.starts - origin, direction, self.radii),
            _ray_to_disc(self.ends - origin, direction, self.radii),
        )
        hits_flank = beside & ((gap <= 0) | (closing > 0))
        return torch.minimum(torch.where(hits_flank, to_flank, torch.inf), to_ends)

    def _from_core(self, point: Tensor) -> Tensor:
        # Built in the segment's frame, so that it is square to the flank however short it is.
        axes = self.axes
        along, across = to_local(point - self.starts, axes).unbind(-1)
        beyond = along - torch.minimum(along.clamp(min=0), length(self.ends - self.starts))
        return to_world(torch.stack([beyond, across], -1), axes)

    def _way_out(self) -> Tensor:
        return perpendicular(self.axes)


@dataclass(frozen=True)
class Ellipses(Shapes):
    """`forwards` are the unit vectors along which they are `half_lengths` long."""

    centres: Tensor
    forwards: Tensor
    half_lengths: Size
    half_widths: Size

    def _ray_distances(self, origin: Tensor, direction: Tensor) -> Tensor:
        stretched = self._stretch(direction)
        scale = torch.rsqrt(dot(stretched, stretched))
        offset = self._stretch(self.centres - origin)
        return _ray_to_disc(offset, stretched * scale[..., None], 1.0) * scale

    def _near(self, point: Tensor, reach: float) -> Tensor:
        offset = self.centres - point
        if reach:
            bound = (self.half_lengths**2 + self.half_widths**2) ** 0.5
            return dot(offset, offset) <= (bound + reach) ** 2
        stretched = self._stretch(offset)
        return dot(stretched, stretched) <= 1

    def _stretch(self, vector: Tensor) -> Tensor:
        """Into the frame in which each ellipse is the unit disc."""
        along, across = to_local(vector, self.forwards).unbind(-1)
        return torch.stack([along * (1 / self.half_lengths), across * (1 / self.half_widths)], -1)


@dataclass(frozen=True)
class Polygons(Shapes):
    """Convex polygons, grown by `radii`. `corners` is `[n, k, 2]`, in order either way round.

    One with fewer corners repeats its last, so a disc or a thick segment can be among them.
    """

    corners: Tensor
    radii: Size = 0.0

    def _ray_distances(self, origin: Tensor, direction: Tensor) -> Tensor:
        to_sides = self._sides()._ray_distances(origin[..., None, :], direction[..., None, :])
        return torch.where(self._encloses(origin), 0.0, to_sides.amin(-1))

    def _near(self, point: Tensor, reach: float) -> Tensor:
        return self._encloses(point) | self._sides()._near(point[..., None, :], reach).any(-1)

    def _sides(self) -> Segments:
        radii = self.radii[..., None] if isinstance(self.radii, Tensor) else self.radii
        return Segments(self.corners, self.corners.roll(-1, -2), radii)

    def _encloses(self, point: Tensor) -> Tensor:
        sides = self._sides()
        turns = cross(sides.ends - sides.starts, point[..., None, :] - sides.starts)
        return (turns.amin(-1) >= 0) != (turns.amax(-1) <= 0)


def box(corner: tuple[float, float], size: tuple[float, float], radius: float = 0.0) -> Segments:
    """The four sides of a rectangle."""
    (left, top), (width, height) = corner, size
    corners = [(left, top), (left + width, top), (left + width, top + height), (left, top + height)]
    starts = torch.tensor(corners, dtype=torch.float32)
    return Segments(starts, torch.tensor(corners[1:] + corners[:1], dtype=torch.float32), radius)


def _ray_to_disc(offset: Tensor, direction: Tensor, radius: Size) -> Tensor:
    # The cross product keeps its precision on grazing rays; the textbook discriminant does not.
    along, across = dot(direction, offset), cross(direction, offset)
    depth = radius * radius - across * across
    half_chord = depth.clamp(min=0).sqrt()
    hits = (depth >= 0) & (along + half_chord >= 0)
    return torch.where(hits, (along - half_chord).clamp(min=0), torch.inf)
