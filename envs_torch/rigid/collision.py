"""A manifold for each pair of shapes. Those that are far apart cost only a quick test."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor

from envs_torch.control import branch
from envs_torch.rigid import ground_collision, pair_collision
from envs_torch.rigid.frames import Triples
from envs_torch.rigid.ground_collision import Footprint
from envs_torch.rigid.grouping import map_in_groups
from envs_torch.rigid.iteration import of
from envs_torch.rigid.manifold import Manifold
from envs_torch.rigid.model import Pair
from envs_torch.rigid.outline import Outline
from envs_torch.rigid.terrain import Terrain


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
