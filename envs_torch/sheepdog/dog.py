"""The dog's body: how a network's wish becomes a stride, and how its work is read."""

import math

import torch
from torch import Tensor

from envs_torch.geometry import cross, dot, length, perpendicular, to_world, unit
from envs_torch.sheepdog.flock import Flock
from envs_torch.sheepdog.state import CROWDING, DOG_SPEED, STAND_OFF, Dog, Stride, Tally


def steer(
    dog: Dog, way: Tensor, effort: Tensor, flock: Flock, turn_limit: float
) -> tuple[Stride, Tensor]:
    """The stride that the body allows, and the smoothed wish that it turned towards."""
    wish = unit(0.85 * dog.wish + 0.15 * unit(way))
    side = torch.where(cross(dog.heading, wish) < 0, -1.0, 1.0)
    sharpest = torch.stack([torch.tensor(math.cos(turn_limit)), math.sin(turn_limit) * side])
    wanted = unit(wish, otherwise=dog.heading)
    in_reach = dot(dog.heading, wanted) >= math.cos(turn_limit)
    heading = torch.where(in_reach, wanted, to_world(sharpest, dog.heading))
    return stand_off(Stride(heading, DOG_SPEED * effort.sigmoid()), flock), wish


def stand_off(stride: Stride, flock: Flock) -> Stride:
    """Goes round the nearest sheep, if it is close and the stride would close in on it."""
    to_sheep = flock.to_nearest
    closes_in = (length(to_sheep) <= STAND_OFF) & (
        2 * dot(to_sheep, stride.heading) > stride.length
    )
    tangent = perpendicular(unit(to_sheep))
    round_it = torch.where(dot(tangent, stride.heading) < 0, -tangent, tangent)
    return Stride(torch.where(closes_in, round_it, stride.heading), stride.length)


def sample(dog: Dog, flock: Flock) -> Tally:
    """One sample of where the dog stands, and of which of the two spots it is making for."""
    to_collect = flock.collecting_spot - dog.position
    to_drive = flock.driving_spot(flock.to_pen) - dog.position
    collecting, driving = dot(dog.heading, unit(to_collect)), dot(dog.heading, unit(to_drive))
    arrived = (length(to_collect) < 3) | (length(to_drive) < 3)
    collect = (collecting > driving) & (arrived | (collecting > 0.7))
    return Tally(
        samples=torch.tensor(True),
        behind=dot(dog.position - flock.centroid, flock.to_pen) < 0,
        near=length(flock.to_nearest) < CROWDING,
        drive=~collect & (arrived | (driving > 0.7)),
        collect=collect,
    )
