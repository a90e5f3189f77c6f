"""What a bee sees, with one eye or with two."""

import math
from dataclasses import replace
from math import radians

import torch
from torch import Tensor

from envs_torch.bees import meadow
from envs_torch.bees.flight import facing
from envs_torch.bees.state import BEES, BeesState, Task
from envs_torch.control import branch, each
from envs_torch.lidar import Lidar, stereo_eyes
from envs_torch.raycast import NOTHING, Hits

WALL, TREE, BEE, FLOWER = range(4)  # the kinds of hit
REACH = 74.0
FULL_SCALE = 70.0  # the distance at which a reading stops changing
AHEAD, CLOSE = radians(6.2), 0.7 * FULL_SCALE  # where an obstacle blocks the way home
STEREO_READINGS = {WALL: -0.6, TREE: -0.4, BEE: -1.0, FLOWER: 0.2}

_LEFT, _RIGHT = stereo_eyes(Lidar(120, REACH, radians(150), turn=radians(45), mount=(7.0, 4.0)))
EYES = {
    "mono": {"rays": Lidar(60, REACH, radians(240))},
    "stereo": {"left_eye": _LEFT, "right_eye": _RIGHT},
}


def look(state: BeesState, vision: str, homing: str) -> BeesState:
    """The state with the views on which the bees will make their next move."""
    eyes = EYES[vision].values()
    read = _read_distances if vision == "mono" else _read_kinds
    walls, trees, bodies = meadow.walls(), meadow.trees(state), meadow.bodies(state)
    bees = torch.arange(BEES, dtype=torch.int32)

    def see(bee: Tensor, position: Tensor, heading: Tensor) -> tuple[Tensor, Tensor]:
        others = replace(bodies, present=state.alive & (bees != bee))
        things = [walls, trees, others, meadow.flowers(state)]
        hits = [eye.scan(position, heading, things) for eye in eyes]
        blocked = torch.stack([_blocked(*sight) for sight in zip(eyes, hits, strict=True)])
        return torch.cat([read(seen) for seen in hits]), blocked.any()

    def see_if(needed: Tensor, *pose: Tensor) -> tuple[Tensor, Tensor]:
        return branch(
            needed,
            lambda: see(*pose),
            lambda: (torch.zeros(sum(eye.rays for eye in eyes)), torch.tensor(False)),
        )

    uses_eyes = (state.task <= Task.HOME) & (state.sipping == 0)
    view, blocked = each(see_if, uses_eyes, bees, state.position, facing(state, homing))
    return state._replace(view=view, way_blocked=blocked)


def _obstacles(hits: Hits) -> Tensor:
    return (hits.kind != NOTHING) & (hits.kind != FLOWER)


def _blocked(eye: Lidar, hits: Hits) -> Tensor:
    ahead = torch.tensor([abs(angle) <= AHEAD for angle in eye.angles])
    return (ahead & _obstacles(hits) & (hits.distance < CLOSE)).any()


def _read_distances(hits: Hits) -> Tensor:
    """Obstacles read down to -1/3 as they near. One ray reads the nearest flower's distance."""
    share = (hits.distance * (1 / FULL_SCALE)).clamp(max=1)
    seen = hits.distance > 0  # from inside something, a bee sees nothing
    flower_distance = torch.where(seen & (hits.kind == FLOWER), hits.distance, math.inf)
    nearest_flower = (torch.arange(len(share)) == flower_distance.argmin()) & (hits.kind == FLOWER)
    obstacle = torch.where(seen & _obstacles(hits), (share - 1) * (1 / 3), 0.0)
    return torch.where(nearest_flower, share, obstacle)


def distances_read(readings: Tensor) -> Tensor:
    """The distances that one eye's readings stand for."""
    return FULL_SCALE * torch.where(readings > 0, readings, 1 + 3 * readings)


def _read_kinds(hits: Hits) -> Tensor:
    """Each ray reads what it meets, but not how far away: depth is in the eyes' disagreement."""
    readings = torch.zeros_like(hits.distance)
    for kind, reading in STEREO_READINGS.items():
        readings = torch.where(hits.kind == kind, reading, readings)
    return readings
