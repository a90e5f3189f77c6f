"""Where a shape touches the ground: its corners on the edges, and the peaks on its underside."""

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.control import select, take
from envs_torch.geometry import length, perpendicular, unit
from envs_torch.rigid.frames import inner, placed
from envs_torch.rigid.manifold import Manifold
from envs_torch.rigid.outline import Outline
from envs_torch.rigid.shape import Shape
from envs_torch.rigid.terrain import Terrain
from envs_torch.rigid.tolerances import DEEP, SKIN, SLOP

DEPTH_WEIGHT = 20  # by which a place that has sunk in deep counts as further out
LEEWAY = 0.15  # the tilt up to which a face that lies on level ground rests on its vertices too


class Candidates(NamedTuple):
    """Places where the ground comes near a shape's core, in the world's frame."""

    gap: Tensor  # between the surfaces; inf where this is no real candidate
    normal: Tensor  # away from the ground
    on_shape: Tensor
    on_face: Tensor  # whether the normal is that of a face of the shape


class Footprint(NamedTuple):
    """A shape, and how many of the ground's edges can touch all of it, and each corner."""

    outline: Outline
    edges: int
    corner_edges: int

    @staticmethod
    def of(shape: Shape, terrain: Terrain, like: Tensor) -> "Footprint":
        corner = 2 * (shape.radius + SKIN) if shape.is_round else 0.0
        counts = map(terrain.edges_across, (shape.diameter + 2 * SKIN, corner))
        return Footprint(Outline.of(shape, like), *counts)


def is_near(shape: Footprint, pose: Tensor, terrain: Terrain) -> Tensor:
    """A quick test that holds wherever the shape touches."""
    corners, margin = placed(shape.outline.corners, pose), shape.outline.radius + SKIN
    edges = terrain.edges(corners[:, 0].amin() - margin, shape.edges)
    highest = terrain.vertices(edges)[:, 1].amax().maximum(terrain.vertices(edges[-1] + 1)[1])
    return corners[:, 1].amin() - 2 * margin <= highest


def collide(shape: Footprint, pose: Tensor, terrain: Terrain) -> Manifold:
    """The leftmost and the rightmost place that touch, which hold up all between them."""
    families, radii = _candidates(shape, pose, terrain), shape.outline.radius + SKIN

    def x(places: Candidates) -> Tensor:
        return places.on_shape[..., 0] - radii * places.normal[..., 0]

    def score(places: Candidates, side: int) -> Tensor:
        sunk = DEPTH_WEIGHT * (places.gap + DEEP).clamp(max=0)
        return torch.where(places.gap <= 0, sunk - side * x(places), torch.inf)

    left, right = (_least(families, [score(one, side) for one in families]) for side in (-1, 1))
    touches = left.gap <= 0
    active = torch.stack([touches, touches & (x(right) - x(left) > SLOP / 10)])
    gaps, normals, on_shape, on_face = (
        torch.stack(parts) for parts in zip(left, right, strict=True)
    )
    on_ground = on_shape - normals * (gaps.clamp(max=0) + radii)[:, None]
    return Manifold.of(active, normals, on_face, on_ground, on_shape, pose)


def deepest(shape: Footprint, pose: Tensor, terrain: Terrain) -> Candidates:
    families = _candidates(shape, pose, terrain)
    return _least(families, [family.gap for family in families])


def _least(families: list[Candidates], scores: list[Tensor]) -> Candidates:
    bests = []
    for family, own in zip(families, scores, strict=True):
        score, index = own.min(0)
        bests.append((score, Candidates(*(take(part, index) for part in family))))
    return reduce(lambda a, b: select(b[0] < a[0], b, a), bests)[1]


def _candidates(shape: Footprint, pose: Tensor, terrain: Terrain) -> list[Candidates]:
    corners, normals, radius = shape.outline.at(pose)
    radii = radius + SKIN
    families = [_corners_on_edges(corners, terrain, radii, shape.corner_edges)]
    if terrain.heights is not None:
        numbers = terrain.edges(corners[:, 0].amin() - radii, shape.edges)[1:]
        peaks = Peaks(*(terrain.vertices(numbers + n) for n in (-1, 0, 1)))
        if len(corners) > 1:
            families.append(_peaks_on_faces(peaks, corners, normals, radii))
        if len(corners) < 3:
            families += [_peaks_on_disc(peaks, centre, radii) for centre in corners]
    return families


def _corners_on_edges(corners: Tensor, terrain: Terrain, radii: Tensor, count: int) -> Candidates:
    """A sharp corner against the edge under it, and a round one against all within its radius."""
    edges = terrain.edges(corners[:, 0] if count == 1 else corners[:, 0] - radii, count)
    points = corners[:, None].expand(*edges.shape, 2).flatten(0, 1)
    left, right = (terrain.vertices(edges.flatten() + n) for n in (0, 1))
    along = unit(right - left)
    normal = perpendicular(along)
    distance = inner(points - left, normal)
    if count == 1:
        return _at_corners(distance - radii, normal, points)
    faces_it = (inner(points - left, along) >= 0) & (inner(points - right, along) <= 0)
    under_it = (points[:, 0] >= left[:, 0]) & (points[:, 0] <= right[:, 0])
    real = torch.where(distance > SKIN, faces_it, under_it)
    return _at_corners(torch.where(real, distance - radii, torch.inf), normal, points)


def _at_corners(gap: Tensor, normal: Tensor, corners: Tensor) -> Candidates:
    return Candidates(gap, normal, corners, torch.zeros_like(gap, dtype=torch.bool))


class Peaks(NamedTuple):
    before: Tensor
    at: Tensor
    after: Tensor

    def push_along(self, normal: Tensor, leeway: float = 0.0) -> Tensor:
        """Whether each stands out that way. If not, it is an edge beside it that touches."""
        sides = (inner(side - self.at, normal) for side in (self.before, self.after))
        return torch.maximum(*sides) <= leeway * (self.after[:, 0] - self.at[:, 0])


def _peaks_on_faces(peaks: Peaks, corners: Tensor, normals: Tensor, radii: Tensor) -> Candidates:
    """Only faces of the underside count, so a peak that went right through is still found."""
    distances = inner(peaks.at[:, None] - corners, normals)
    distance, face = torch.where(normals[:, 1] < 0, distances, -torch.inf).max(1)
    normal, start, end = (take(table, face) for table in (-normals, corners, corners.roll(-1, 0)))
    x, span = peaks.at[:, 0], end - start
    faces_it = (inner(peaks.at - start, span) >= 0) & (inner(peaks.at - end, span) <= 0)
    under_it = (x >= corners[:, 0].amin() - radii) & (x <= corners[:, 0].amax() + radii)
    real = faces_it & under_it & (normal[:, 1] > 0) & peaks.push_along(normal, LEEWAY)
    on_shape = peaks.at + normal * torch.where(real, distance, 0.0)[:, None]
    return Candidates(torch.where(real, distance - radii, torch.inf), normal, on_shape, real)


def _peaks_on_disc(peaks: Peaks, centre: Tensor, radii: Tensor) -> Candidates:
    offset = centre - peaks.at
    normal = unit(offset)
    real = (normal[:, 1] > 0) & peaks.push_along(normal)
    gap = torch.where(real, length(offset) - radii, torch.inf)
    return _at_corners(gap, normal, centre.expand_as(normal))
