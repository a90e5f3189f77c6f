"""How the sheep move: they graze until the dog presses them, then flock and flee."""

import math

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.control import take
from envs_torch.geometry import direction, dot, length, unit
from envs_torch.sheepdog.state import PERSONAL_SPACE, Kind, Sheep, Traits
from envs_torch.sheepdog.terrain import Terrain

GRAZING_CHANCE, GRAZING_STRIDE = 0.05, 0.156


def move_sheep(sheep: Sheep, traits: Traits, dog: Tensor, terrain: Terrain, key: Tensor) -> Sheep:
    """All the sheep, a tick later."""
    whim_key, grazing_key = random.split(key, 2)
    whim = direction(random.uniform(whim_key, sheep.stride.shape, -math.pi, math.pi))
    strolls = random.uniform(grazing_key, sheep.stride.shape) < GRAZING_CHANCE
    terrain = terrain.with_gate(~sheep.loose)

    distance = length(sheep.position - dog)
    wary = distance < traits.wariness
    pressed = sheep.pressure + 0.004 + 0.012 * (1 - distance / traits.wariness)
    pressure = torch.where(wary, pressed.clamp(max=1), 0.96 * sheep.pressure)
    flees = wary & (pressure >= traits.stubbornness)

    urge = (
        0.5 * sheep.heading
        + 1.05 * traits.sociability[:, None] * _towards_peers(sheep)
        + 2.0 * _away_from_neighbours(sheep)
        + 1.0 * unit(sheep.position - dog)
        + 1.6 * terrain.shying(sheep.position)
        + 0.5 * _towards_leader(sheep, traits)
        + 0.3 * whim
    )
    flight = terrain.deflect(sheep.position, unit(urge), sheep.heading)
    grazing = torch.where(strolls[:, None], whim, sheep.heading)
    heading = torch.where(flees[:, None], flight, grazing)
    stride = torch.where(flees, traits.speed, GRAZING_STRIDE * strolls)
    return Sheep(terrain.move(sheep.position, stride[:, None] * heading), heading, pressure, stride)


def _towards_peers(sheep: Sheep) -> Tensor:
    """A sheep's peers are the others on its side of the gate. One with none feels no pull."""

    def pull(group: Tensor) -> Tensor:
        # With the sheep itself counted in, the centroid is nearer but lies the same way.
        total = torch.where(group[:, None], sheep.position, 0.0).sum(0)
        return total / group.sum().clamp(min=1) - sheep.position

    return unit(torch.where(sheep.loose[:, None], pull(sheep.loose), pull(~sheep.loose)))


def _away_from_neighbours(sheep: Sheep) -> Tensor:
    side = sheep.loose.float()
    offsets = sheep.position[:, None] - sheep.position
    square = dot(offsets, offsets)
    close = (square < PERSONAL_SPACE**2) & (square > 0) & (side[:, None] == side)
    push = (torch.where(close, square.rsqrt(), 0.0)[..., None] * offsets).sum(1)
    # In a row along the field's edge the pushes cancel, and what rounding leaves is no direction.
    return unit(push) * (dot(push, push) > 1e-10)[:, None]


def _towards_leader(sheep: Sheep, traits: Traits) -> Tensor:
    leads = traits.kind == Kind.LEADER
    found, first = (leads & sheep.loose).max(0)
    follows = found & sheep.loose & ~leads
    return follows[:, None] * unit(take(sheep.position, first) - sheep.position)
