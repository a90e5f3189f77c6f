"""How a car drives along one road, and what that costs it."""

import math

import torch
from torch import Tensor

from envs_torch.city.sight import shots
from envs_torch.city.state import Police, Streets
from envs_torch.geometry import length
from envs_torch.physics import seek

TOP_SPEED = 12.0
MAX_FORCE = 4.0
SLOWING_RADIUS = 22.0
ARRIVAL_RADIUS = 1.37  # no round number, which typed maps would tie with


def drive(position: Tensor, velocity: Tensor, node: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """One step towards a node: the car's position and velocity, and whether it is there.

    It halts on the node, so what happens on a road does not depend on the roads before it.
    """
    velocity = seek(position, velocity, node, TOP_SPEED, MAX_FORCE, SLOWING_RADIUS)
    there = length(node - position) <= length(velocity) + ARRIVAL_RADIUS
    halts = there[..., None]
    return torch.where(halts, node, position + velocity), torch.where(halts, 0.0, velocity), there


def most_steps(road_length: float) -> int:
    """At least as many as a road takes, with setting off and slowing down."""
    return math.ceil(road_length / TOP_SPEED) + 6


def survey(streets: Streets, police: Police) -> Tensor:
    """The damage on the road from each of the `[nodes, exits]`, found by driving them all."""
    damage = torch.zeros(streets.exit_nodes.shape, dtype=torch.float64)
    targets = streets.places[streets.exit_nodes]
    positions, velocities = streets.places[:, None].expand_as(targets), torch.zeros_like(targets)
    driving = torch.ones_like(damage, dtype=torch.bool)
    while driving.any():
        positions, velocities, there = drive(positions, velocities, targets)
        watchers = police.watchers[streets.exit_roads[driving]]
        damage[driving] += shots(police, watchers, positions[driving, None]).sum(-1)
        driving &= ~there
    return damage
