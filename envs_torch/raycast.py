"""Ray casts against sets of shapes, which are exact, and against ground; with occlusion."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from envs_torch.control import select
from envs_torch.shapes import Shapes
from envs_torch.sparse import min_where

NOTHING = -1


class Ground(Protocol):
    """One solid of any form, such as a `Raster` or a `Terrain`."""

    def ray_distances(self, origin: Tensor, direction: Tensor, reach: float) -> Tensor: ...


class Hits(NamedTuple):
    """What each ray meets first. On a tie, the earlier set wins, then the earlier shape."""

    distance: Tensor  # the reach, for a ray that meets nothing short of it
    kind: Tensor  # which of the sets, or NOTHING
    shape: Tensor  # which shape of that set; 0 for NOTHING


def cast(
    origins: Tensor, directions: Tensor, sets: Sequence[Shapes | Ground], reach: float = torch.inf
) -> Hits:
    """Tests every ray against every shape. Origins and unit directions broadcast."""

    def first_hit(shapes: Shapes | Ground) -> Sequence[Tensor]:
        if not isinstance(shapes, Shapes):
            return _ground_hit(origins, directions, shapes, reach)
        return shapes.ray_distances(origins, directions).min(-1)

    return _nearest(map(first_hit, sets), reach)


def cast_nearby(
    origin: Tensor, directions: Tensor, sets: Sequence[Shapes | Ground], reach: float
) -> Hits:
    """`cast` for `[rays, 2]` directions from one origin, skipping the shapes out of reach."""

    def first_hit(shapes: Shapes | Ground) -> Sequence[Tensor]:
        if not isinstance(shapes, Shapes):
            return _ground_hit(origin, directions, shapes, reach)
        return min_where(
            shapes.near(origin, 1.01 * reach),  # the margin outweighs any rounding
            lambda near: shapes.pick(near).ray_distances(origin, directions),
            torch.full_like(directions[:, 0], torch.inf),
        )

    return _nearest(map(first_hit, sets), reach)


def _ground_hit(
    origins: Tensor, directions: Tensor, ground: Ground, reach: float
) -> tuple[Tensor, Tensor]:
    distance = ground.ray_distances(origins, directions, reach)
    return distance, torch.zeros_like(distance, dtype=torch.int32)


def _nearest(candidates: Iterable[Sequence[Tensor]], reach: float) -> Hits:
    hits = None
    for kind, (distance, shape) in enumerate(candidates):
        zero = torch.zeros_like(distance, dtype=torch.int32)
        if hits is None:
            hits = Hits(torch.full_like(distance, reach), zero + NOTHING, zero)
        hits = select(distance < hits.distance, Hits(distance, zero + kind, shape.int()), hits)
    if hits is None:
        raise ValueError("rays need at least one set of shapes to hit")
    return hits
