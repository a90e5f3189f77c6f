"""A manifold for each pair of shapes. Those that are far apart cost only a quick test."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.control import branch, loop
from envs_torch.geometry import perpendicular
from envs_torch.rigid import ground_collision, pair_collision
from envs_torch.rigid.frames import Triples, inner
from envs_torch.rigid.ground_collision import Footprint
from envs_torch.rigid.grouping import map_in_groups
from envs_torch.rigid.iteration import of
from envs_torch.rigid.manifold import Manifold
from envs_torch.rigid.model import Pair
from envs_torch.rigid.outline import Outline
from envs_torch.rigid.terrain import Terrain
from envs_torch.rigid.tolerances import BOUNCE_SPEED

ADVANCES = 3  # towards the moment of an impact


def find_manifolds(
    pairs: Sequence[Pair], poses: Triples, velocities: Triples, terrain: Terrain | None, dt: float
) -> list[Manifold]:
    """Pairs of bodies come before those with the ground."""
    like = poses[0]
    between = [
        ([Outline.of(one, like) for one in shapes], of(bodies, poses), of(bodies, velocities))
        for bodies, shapes in pairs
        if len(bodies) == 2
    ]
    manifolds = map_in_groups(partial(_between, dt), between)
    if terrain:
        alone = [
            (Footprint.of(shape, terrain, like), poses[body])
            for (body,), (shape,) in pairs[len(between) :]
        ]
        manifolds += map_in_groups(partial(_on_ground, terrain), alone)
    return manifolds


class Impact(NamedTuple):
    """Two bodies as they meet, `seconds` into the step."""

    manifold: Manifold
    poses: Triples
    seconds: Tensor


def find_impacts(
    found: Sequence[tuple[Pair, Manifold]], poses: Triples, velocities: Triples, dt: float
) -> list[Impact]:
    """A bounce needs the normal at the moment of impact, which for a disc is not that of now."""
    calls = [
        (
            [Outline.of(one, poses[0]) for one in pair.shapes],
            manifold,
            of(pair.bodies, poses),
            of(pair.bodies, velocities),
        )
        for pair, manifold in found
    ]
    return map_in_groups(partial(_impact, dt), calls)


def _impact(
    dt: float, shapes: list[Outline], manifold: Manifold, poses: Triples, velocities: Triples
) -> Impact:
    """By Newton's method on the gap. Shapes that will not meet in this step stay as they are."""

    def wait(now: Impact) -> Tensor:
        gaps, points, normals = now.manifold.measure(
            now.poses, (shapes[0].radius, shapes[1].radius)
        )
        a, b = (
            velocity[:2] + velocity[2] * perpendicular(points - pose[:2])
            for pose, velocity in zip(now.poses, velocities, strict=True)
        )
        speeds = inner(a - b, normals)
        closing = now.manifold.active & (speeds > BOUNCE_SPEED)
        return torch.where(closing, gaps.clamp(min=0) / speeds, dt).amin()

    def advance(carry: tuple[Impact, Tensor]) -> tuple[Impact, Tensor]:
        seconds = carry[0].seconds + carry[1]
        moved = [pose + seconds * v for pose, v in zip(poses, velocities, strict=True)]
        within = pair_collision.margin(shapes, velocities, dt)
        now = Impact(pair_collision.collide(shapes, moved, velocities, within), moved, seconds)
        return now, wait(now)

    def is_due(carry: tuple[Impact, Tensor]) -> Tensor:
        return (carry[1] > 0) & (carry[0].seconds + carry[1] < dt)

    first = Impact(manifold, list(poses), torch.zeros_like(poses[0][2]))
    return loop(is_due, advance, (first, wait(first)), ADVANCES)[0]


def _between(dt: float, shapes: list[Outline], poses: Triples, velocities: Triples) -> Manifold:
    within = pair_collision.margin(shapes, velocities, dt)
    return branch(
        pair_collision.is_near(shapes, poses, within),
        lambda: pair_collision.collide(shapes, poses, velocities, within),
        lambda: Manifold.empty(within),
    )


def _on_ground(terrain: Terrain, shape: Footprint, pose: Tensor) -> Manifold:
    return branch(
        ground_collision.is_near(shape, pose, terrain),
        lambda: ground_collision.collide(shape, pose, terrain),
        lambda: Manifold.empty(pose),
    )
