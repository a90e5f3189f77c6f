"""What a bee that flies home by itself senses besides its rays: a compass, and its task."""

import torch

from envs_torch.bees.flight import DOOR
from envs_torch.bees.state import BeesState, Task
from envs_torch.geometry import direction, length, to_local, unit
from envs_torch.world import Observation

SUN = (1.0, 0.0)  # the hive opens towards it
SUN_HALVED = 100.0  # at this distance from the door
MIDDLE, MIDDLE_SCALE = (510.0, 275.0), 300.0  # of the flowers, and the unit of the offset to it

NEEDLES = ("door", "sun", "middle", "middle_offset")
INPUTS = dict.fromkeys(NEEDLES, ("ahead", "right")) | {"task": ("homing",)}


def sense(state: BeesState) -> Observation:
    """The needles point straight through trees and walls. That to the door shows only on homing."""
    homing = (state.task == Task.HOME).float()[:, None]
    to_door, to_middle = (torch.tensor(place) - state.position for place in (DOOR, MIDDLE))
    needles = {
        "door": homing * unit(to_door),
        "sun": torch.tensor(SUN) * SUN_HALVED / (SUN_HALVED + length(to_door)[:, None]),
        "middle": unit(to_middle),
        "middle_offset": to_middle * (1 / MIDDLE_SCALE),
    }
    forward = direction(state.heading)
    return {name: to_local(needle, forward) for name, needle in needles.items()} | {"task": homing}
