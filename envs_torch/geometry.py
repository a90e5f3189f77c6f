"""Vectors in the plane, as `[..., 2]` tensors. Everything broadcasts over the leading axes.

Angles are radians from +x towards +y: with y pointing down, a positive turn is to the right.
"""

import math

import torch
from torch import Tensor


def dot(a: Tensor, b: Tensor) -> Tensor:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1]


def cross(a: Tensor, b: Tensor) -> Tensor:
    """Positive where `b` points to the right of `a`."""
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def length(vector: Tensor) -> Tensor:
    return dot(vector, vector).sqrt()


def unit(vector: Tensor, otherwise: Tensor | None = None) -> Tensor:
    """The vector at length 1. A zero vector stays zero, or gives `otherwise`."""
    size = length(vector)[..., None]
    scaled = vector * (1 / size.clamp(min=1e-30))
    return scaled if otherwise is None else torch.where(size > 0, scaled, otherwise)


def truncate(vector: Tensor, limit: Tensor | float) -> Tensor:
    """The vector, shortened to `limit` if it is longer."""
    size = length(vector)
    return vector * torch.where(size > limit, limit / size, 1.0)[..., None]


def perpendicular(vector: Tensor) -> Tensor:
    """The vector after a quarter turn to the right."""
    return torch.stack([-vector[..., 1], vector[..., 0]], -1)


def project(vector: Tensor, axis: Tensor) -> Tensor:
    """The part of `vector` along a unit `axis`."""
    return dot(vector, axis)[..., None] * axis


def direction(angle: Tensor) -> Tensor:
    """The unit vector at an angle."""
    return torch.stack([angle.cos(), angle.sin()], -1)


def bearing(vector: Tensor) -> Tensor:
    """The angle of a vector, from -π to π."""
    return torch.atan2(vector[..., 1], vector[..., 0])


def to_local(vector: Tensor, forward: Tensor) -> Tensor:
    """A vector as (ahead, to the right) of a body that faces along the unit vector `forward`."""
    return torch.stack([dot(forward, vector), cross(forward, vector)], -1)


def to_world(local: Tensor, forward: Tensor) -> Tensor:
    """The inverse of `to_local`."""
    return local[..., :1] * forward + local[..., 1:] * perpendicular(forward)


def wrap_angle(angle: Tensor) -> Tensor:
    """The same angle, from -π to π."""
    return angle - math.tau * torch.floor(angle * (1 / math.tau) + 0.5)


def closest_on_segment(point: Tensor, start: Tensor, end: Tensor) -> Tensor:
    span = end - start
    share = dot(point - start, span) * (1 / dot(span, span).clamp(min=1e-30))
    return start + share.clamp(0, 1)[..., None] * span


def segments_cross(start: Tensor, end: Tensor, other_start: Tensor, other_end: Tensor) -> Tensor:
    """Whether two segments meet. Touching counts; parallel and zero-length ones never cross."""
    span, other_span, gap = end - start, other_end - other_start, other_start - start
    area = cross(span, other_span)
    here, there = cross(gap, other_span), cross(gap, span)
    return (area != 0) & (here * (area - here) >= 0) & (there * (area - there) >= 0)
