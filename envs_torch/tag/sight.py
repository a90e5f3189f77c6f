"""What each runner's rays meet."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.geometry import direction, to_world
from envs_torch.shapes import Discs
from envs_torch.tag.state import PREDATOR, PREY, SIDE, Build, Runners, TagState


class Rays(NamedTuple):
    """`[runners, rays]`. A rock hides whoever is behind it, and a runner's own kind is unseen."""

    directions: Tensor
    to_obstacle: Tensor  # a rock or the fence
    to_runner: Tensor  # of the other kind; infinite if none is in view


def rocks(state: TagState) -> Discs:
    return Discs(state.rock_centres, state.rock_radii)


def predators_rays(state: TagState) -> Rays:
    prey = Discs(state.prey.position, PREY.radius, present=state.free)
    return _rays(state.predators, PREDATOR, rocks(state), prey)


def preys_rays(state: TagState) -> Rays:
    return _rays(state.prey, PREY, rocks(state), Discs(state.predators.position, PREDATOR.radius))


def _rays(runners: Runners, build: Build, rocks: Discs, others: Discs) -> Rays:
    fan = direction(torch.tensor(build.ray_angles).float().deg2rad())
    origins, directions = (
        runners.position[:, None],
        to_world(fan, direction(runners.heading)[:, None]),
    )
    room = torch.where(directions > 0, SIDE - origins, origins)
    to_fence = (room / directions.abs().clamp(min=1e-6)).amin(-1)
    to_obstacle = torch.minimum(to_fence, rocks.ray_distances(origins, directions).amin(-1))
    to_runner = others.ray_distances(origins, directions).amin(-1)
    return Rays(directions, to_obstacle, torch.where(to_runner < to_obstacle, to_runner, torch.inf))
