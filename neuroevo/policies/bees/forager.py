"""A scripted bee, which shows what the rules allow on a network's inputs."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from envs_torch import Observation, World
from envs_torch.bees import compass, meadow, vision
from envs_torch.control import take
from envs_torch.geometry import (
    cross,
    direction,
    dot,
    length,
    perpendicular,
    to_local,
    to_world,
    unit,
)
from envs_torch.settings import SettingError
from neuroevo.policies.bees.senses import ray_angles, require_compass
from neuroevo.policies.policy import Policy

COURSES = [0.01 + 0.23 * step for step in range(-7, 8)]  # radians; off centre, to break ties
BERTH = 6.0  # an obstacle this near a course blocks it
# A course's merit: for room ahead, for going straight on, and for pointing at each kind of goal.
ROOM, STRAIGHT_ON = 4.3, 0.38
HOME, WAY_OUT, FLOWER, LAP = 1.15, 0.8, 1.4, 0.57
MEADOW, LAP_RADIUS, LAP_PULL = (390.0, 260.0), 0.55, 0.43  # half axes, and the lap's share of them
TURN_GAIN, SHARPEST = 2.1, 1.3  # in the difference of the wings' beats
UNDER_ROOF, OUTSIDE = (55.0, 200.0), (160.0, 235.0)  # the way out of the hive


@dataclass(frozen=True)
class Forager(Policy):
    """Laps the meadow, so as not to cross its own track, and picks the flowers on its way."""

    world: World

    BASELINE_ENV: ClassVar[dict[str, Any]] = {"homing": "network"}

    def __post_init__(self) -> None:
        require_compass(self.world, "forager")
        if "rays" not in self.world.inputs:
            raise SettingError(
                "name", "is forager, which reads distances and needs env.vision=mono"
            )

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Tensor, Any]:
        readings, angles = observation["rays"], torch.tensor(COURSES)
        rays = direction(torch.tensor(ray_angles(self.world)) * (torch.pi / 180))
        courses, spots = direction(angles), rays * vision.distances_read(readings)[:, None]
        along, aside = dot(courses[:, None], spots), cross(courses[:, None], spots)
        blocks = (readings < 0) & (along > 0) & (aside.abs() < BERTH)
        room = torch.where(blocks, along, vision.REACH).amin(-1) / vision.REACH

        flower = ((readings > 0)[:, None] * rays).sum(0)
        homing = observation["task"] > 0
        goal = torch.where(homing, HOME * observation["door"], _foraging_goal(observation, flower))
        merit = ROOM * room + STRAIGHT_ON * courses[:, 0] + dot(courses, goal)
        turn = (TURN_GAIN * take(angles, merit.argmax())).clamp(-SHARPEST, SHARPEST)
        return (1.5 - torch.stack([turn, -turn]).clamp(min=0)) / 2, memory


def _foraging_goal(observation: Observation, flower: Tensor) -> Tensor:
    """The way out of the hive, or else a flower that is no great detour, or else the lap."""
    sun = unit(observation["sun"])
    from_middle = -compass.MIDDLE_SCALE * to_local(observation["middle_offset"], sun)
    outwards = from_middle / torch.tensor(MEADOW)
    pull = LAP_PULL * (LAP_RADIUS - length(outwards))
    lap = to_world(unit(perpendicular(outwards) + pull * outwards), sun)
    in_meadow = torch.where(
        (flower != 0).any() & (dot(flower, lap) > -0.26), FLOWER * flower, LAP * lap
    )

    position = torch.tensor(compass.MIDDLE) + from_middle
    next_stop = torch.where(position[1] > 262, torch.tensor(UNDER_ROOF), torch.tensor(OUTSIDE))
    in_hive = (position[0] < 110) & meadow.under_roof(position)
    return torch.where(in_hive, WAY_OUT * to_world(unit(next_stop - position), sun), in_meadow)
