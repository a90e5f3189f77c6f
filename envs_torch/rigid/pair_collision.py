"""Where two shapes touch, or will within a step: by separating axes, and clipping."""

from collections.abc import Sequence

import torch
from torch import Tensor

from envs_torch.control import take
from envs_torch.geometry import length, perpendicular, unit
from envs_torch.rigid.frames import Triples, constant, inner, unplaced
from envs_torch.rigid.manifold import Manifold
from envs_torch.rigid.outline import Outline
from envs_torch.rigid.tolerances import SLOP

PREFERENCE = SLOP / 10  # for an earlier axis, so that rounding does not flip between equals


def margin(shapes: Sequence[Outline], velocities: Triples, dt: float) -> Tensor:
    """The widest gap that could close within a step."""
    speed = length(velocities[1][:2] - velocities[0][:2])
    for shape, velocity in zip(shapes, velocities, strict=True):
        speed = speed + velocity[2].abs() * length(shape.corners).amax()
    return speed * dt + 4 * SLOP


def is_near(shapes: Sequence[Outline], poses: Triples, within: Tensor) -> Tensor:
    """A quick test that holds wherever the gap is `within`."""
    a, b = (length(shape.corners).amax() + shape.radius for shape in shapes)
    return length(poses[1][:2] - poses[0][:2]) <= a + b + within


def collide(
    shapes: Sequence[Outline], poses: Triples, velocities: Triples, within: Tensor
) -> Manifold:
    a, b = (shape.at(pose) for shape, pose in zip(shapes, poses, strict=True))
    radii, normal = a.radius + b.radius, _best_axis(a, b)
    # The faces that look at each other, cut to the stretch that they share.
    tangent, faces = perpendicular(normal), (_face(a, normal), _face(b, -normal))
    first, second = (inner(face, tangent) for face in faces)
    low, high = (
        torch.maximum(first.amin(), second.amin()),
        torch.minimum(first.amax(), second.amax()),
    )
    on_a, on_b = (_points_at(face, tangent, torch.stack([low, high])) for face in faces)
    gaps = inner(on_b - on_a, normal) - radii
    # Shapes that are only passing by must not be slowed.
    across = perpendicular(unit(velocities[1][:2] - velocities[0][:2]))
    misses = torch.maximum(_gap(a, b, across), _gap(a, b, -across)) > radii
    close = gaps.amin() <= torch.where(misses, SLOP, within)
    active = torch.stack([close, close & (high - low > SLOP)])
    never, on_a = torch.zeros_like(active), unplaced(on_a, poses[0])
    return Manifold.of(active, normal.expand(2, 2), never, on_a, on_b, poses[1])


def _face(shape: Outline, towards: Tensor) -> Tensor:
    """The two ends of the face that looks most nearly that way, the leading one first."""
    index = inner(shape.normals, towards).argmax()
    ends = torch.stack([take(shape.corners, index), take(shape.corners.roll(-1, 0), index)])
    return torch.where(inner(ends[0] - ends[1], towards) >= 0, ends, ends.flip(0))


def _gap(a: Outline, b: Outline, axes: Tensor) -> Tensor:
    """How far the second core lies beyond the first, along each axis."""
    along = axes[..., None, :]
    return inner(b.corners, along).amin(-1) - inner(a.corners, along).amax(-1)


def _best_axis(a: Outline, b: Outline) -> Tensor:
    """The axis with the widest gap: a face's normal, or that through the two nearest corners."""
    offsets = b.corners[None] - a.corners[:, None]
    distances, nearest = inner(offsets, offsets).min(1)
    corner = distances.argmin()
    offset = take(b.corners, take(nearest, corner)) - take(a.corners, corner)
    axis = unit(offset, otherwise=constant((0, 1), offset))
    best = _gap(a, b, axis) - 2 * PREFERENCE
    for core, normals, bonus in ((a, a.normals, 0.0), (b, -b.normals, -PREFERENCE)):
        if len(core.corners) > 1:
            gap, index = (_gap(a, b, normals) + bonus).max(0)
            axis, best = torch.where(gap > best, take(normals, index), axis), gap.maximum(best)
    return axis


def _points_at(face: Tensor, tangent: Tensor, places: Tensor) -> Tensor:
    """The face's points at those places along the tangent. Seen end on, its leading end."""
    span = face[1] - face[0]
    width = inner(span, tangent)
    share = torch.where(width.abs() > PREFERENCE, (places - inner(face[0], tangent)) / width, 0.0)
    return face[0] + share.clamp(0, 1)[:, None] * span
