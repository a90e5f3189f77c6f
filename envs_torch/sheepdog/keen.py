"""Keener senses, in axes that turn with the flock: towards its centroid, and across.

Each reports how things lie at this moment, scaled to about ±1. None says where to go.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.control import take
from envs_torch.geometry import (
    cross,
    length,
    perpendicular,
    segments_cross,
    to_local,
    to_world,
    truncate,
    unit,
)
from envs_torch.shapes import Rounded, Segments
from envs_torch.sheepdog.flock import Flock
from envs_torch.sheepdog.state import SHEEP_SPEED, SIZE, Kind, SheepdogState
from envs_torch.sheepdog.terrain import Terrain
from envs_torch.world import Observation

AXES = ("towards", "across")
KEEN = {
    "flock": ("distance", "radius", "penned", "fleeing"),
    "pen": (*AXES, "distance"),
    "outline": ("back", "front", "outer", "inner"),
    "furthest": AXES,
    "rearmost": (*AXES, "bearing_towards", "bearing_across"),
    "leader": AXES,
    "nearest": (*AXES, "closeness"),
    "heading": AXES,
    "drift": AXES,
    "by_dog": (*AXES, "along_towards", "along_across"),
    "by_flock": AXES,
    "edge": AXES,
    "wall": (*AXES, "flock_side", "dog_side", "hidden"),
}
OFFSET = 15.0  # the unit of offsets within the flock


class Axes(NamedTuple):
    """`across` is to the right for a flock in the field's upper half, and else to the left.

    A situation and its mirror image then look the same, and need learning only once.
    """

    towards: Tensor
    handedness: Tensor

    @staticmethod
    def of(flock: Flock) -> "Axes":
        towards = unit(flock.centroid - flock.dog, otherwise=torch.tensor([1.0, 0.0]))
        side = torch.where(flock.to_pen[1] < 0, -1.0, 1.0)
        return Axes(towards, torch.stack([torch.tensor(1.0), side]))

    def to_local(self, vector: Tensor) -> Tensor:
        return to_local(vector, self.towards) * self.handedness

    def to_world(self, local: Tensor) -> Tensor:
        return to_world(local * self.handedness, self.towards)


def keen_senses(state: SheepdogState, flock: Flock) -> Observation:
    axes, terrain = Axes.of(flock), Terrain.of(state.obstacles)
    local, dog = axes.to_local, state.dog

    def within_flock(sheep: Tensor) -> Tensor:
        return truncate(local(sheep - flock.centroid) / OFFSET, 2.0)

    distance = length(flock.centroid - dog.position) / OFFSET - 1
    radius = flock.mean(length(flock.offsets)) / 8 - 1
    penned = 1 - flock.count / len(flock.sheep)
    fleeing = 2 * flock.mean((state.sheep.stride > 0.8 * SHEEP_SPEED).float()) - 2
    offsets = torch.where(flock.loose[:, None], local(flock.offsets), 0.0) / OFFSET
    outline = torch.stack([-offsets.amin(0), offsets.amax(0)], -1).flatten()
    has_leader, leader = ((state.traits.kind == Kind.LEADER) & flock.loose).max(0)
    closeness = 3 * _closeness(length(flock.to_nearest), 20) - 1.5
    away = _away(dog.position, terrain.obstacles + terrain.funnel, 8)
    along = perpendicular(away) * (4 * cross(unit(away), dog.heading)).clamp(-1, 1)
    inland = _closeness(dog.position, 12) - _closeness(torch.tensor(SIZE) - dog.position, 12)
    return {
        "flock": torch.stack([distance, radius, penned, fleeing]),
        "pen": torch.cat([local(unit(flock.to_pen)), length(flock.to_pen)[None] / 30 - 1.5]),
        "outline": outline.clamp(max=2.5) - 0.6,
        "furthest": within_flock(flock.furthest),
        "rearmost": torch.cat(
            [within_flock(flock.rearmost), local(unit(flock.rearmost - dog.position))]
        ),
        "leader": has_leader * within_flock(take(flock.sheep, leader)),
        "nearest": torch.cat([local(unit(flock.to_nearest)), closeness[None]]),
        "heading": local(dog.heading),
        "drift": local(truncate(state.drift * (2 / SHEEP_SPEED), 2.0)),
        "by_dog": 2 * torch.cat([local(away), local(along)]),
        "by_flock": 2 * local(_away(flock.centroid, terrain.obstacles, 15)),
        "edge": local(inland),
        "wall": _wall(terrain.walls[0], flock, axes) if terrain.walls else torch.zeros(5),
    }


def _closeness(distance: Tensor, sight: float) -> Tensor:
    return (1 - distance / sight).clamp(0, 1)


def _away(point: Tensor, shapes: tuple[Rounded, ...], sight: float) -> Tensor:
    """The sum of the directions away from the shapes, each the longer the nearer its shape is."""
    total = torch.zeros(2)
    for shape in shapes:
        total = total + _closeness(shape.clearances(point), sight) * shape.normals(point)[0]
    return total


def _wall(wall: Segments, flock: Flock, axes: Axes) -> Tensor:
    """Its end nearer the flock, the sides that flock and dog are on, and the share it hides."""
    top, bottom = wall.starts[0], wall.ends[0]
    end = torch.where(flock.to_pen[1] < 0, bottom, top)
    closeness = _closeness(wall.clearances(flock.centroid), 30)
    sides = cross(torch.stack([flock.centroid, flock.dog]) - top, wall.axes[0]) / 5
    hidden = flock.mean(segments_cross(flock.dog, flock.sheep, top, bottom).float())
    to_end = 2 * axes.to_local(unit(end - flock.centroid))
    return torch.cat([closeness * to_end, closeness * sides.clamp(-1, 1), 2 * hidden[None]])
