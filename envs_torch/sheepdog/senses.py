"""The inputs of the published networks, in the field's own axes."""

import torch
from torch import Tensor

from envs_torch.control import select, take
from envs_torch.geometry import length, unit
from envs_torch.shapes import Discs
from envs_torch.sheepdog.flock import Flock
from envs_torch.sheepdog.state import SHEEP_SPEED, SheepdogState
from envs_torch.sheepdog.terrain import Terrain
from envs_torch.world import Observation

XY = ("x", "y")
BASIC = {
    "centroid": XY,
    "furthest": XY,
    "pen": XY,
    "spread": ("excess",),
    "loose": ("share",),
    "nearest": XY,
    "nearest_distance": ("distance",),
    "obstacle": (*XY, "distance"),
    "nearest_speed": ("speed",),
    "flock_speed": ("speed",),
}
EXTENDED = BASIC | {"rearmost": XY, "flock_heading": XY}

FAR, NEAR = 40.0, 10.0  # the units of offsets and of distances
OBSTACLE_SIGHT = 20.0


def published_senses(state: SheepdogState, flock: Flock) -> Observation:
    dog = state.dog.position
    nearest_stride = take(state.sheep.stride, flock.nearest_index)
    return {
        "centroid": (flock.centroid - dog) / FAR,
        "furthest": (flock.furthest - dog) / FAR,
        "pen": flock.to_pen / FAR,
        "spread": (flock.spread - 1).clamp(max=3)[None],
        "loose": flock.count[None] / len(flock.sheep),
        "nearest": flock.to_nearest / FAR,
        "nearest_distance": (length(flock.to_nearest) / NEAR).clamp(max=2)[None],
        "obstacle": _nearest_obstacle(dog, Terrain.of(state.obstacles)),
        "nearest_speed": (nearest_stride / SHEEP_SPEED).clamp(max=2)[None],
        "flock_speed": (length(state.drift) / SHEEP_SPEED).clamp(max=2)[None],
        "rearmost": (flock.rearmost - dog) / FAR,
        "flock_heading": unit(state.drift),
    }


def _nearest_obstacle(dog: Tensor, terrain: Terrain) -> Tensor:
    """The offset of a disc's centre or the wall's closest point, and how far its surface is."""
    offset, gap = torch.zeros(2), torch.tensor([OBSTACLE_SIGHT])
    for shape in terrain.obstacles:
        clearance = shape.clearances(dog)
        to_core = (
            shape.centres - dog if isinstance(shape, Discs) else -clearance * shape.normals(dog)
        )
        offset, gap = select(clearance < gap, (to_core[0], clearance), (offset, gap))
    return torch.cat([offset / FAR, gap / NEAR])
