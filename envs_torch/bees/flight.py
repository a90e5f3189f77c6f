"""Where each bee tries to go: on its network's wings, or by the way-points to bed."""

from math import radians

import torch
from torch import Tensor

from envs_torch.bees import meadow
from envs_torch.bees.state import BEES, BeesState, Task
from envs_torch.control import take
from envs_torch.geometry import bearing, direction, length, to_world, wrap_angle
from envs_torch.physics import turn_towards

DOOR = (85.0, 260.0)
CLEAR_OF_ROOF = (300.0, 260.0)  # where a bee above the roof makes for first
STEERING, BED_TURN = radians(30), radians(10)  # the most that a bee turns in one move


def free_bed(state: BeesState) -> Tensor:
    """The one bed that all bees in the hive make for."""
    return take(torch.tensor(meadow.BEDS), BEES - 1 - state.beds_taken)


def way_points(state: BeesState) -> Tensor:
    on_roof = (state.position[:, 0] < 110) & ~meadow.under_roof(state.position)
    home = torch.where(on_roof[:, None], torch.tensor(CLEAR_OF_ROOF), torch.tensor(DOOR))
    return torch.where((state.task == Task.BED)[:, None], free_bed(state), home)


def unguided(state: BeesState, homing: str) -> Tensor:
    """Which bees no script steers."""
    return state.task <= Task.HOME if homing == "network" else state.task == Task.COLLECT


def facing(state: BeesState, homing: str) -> Tensor:
    """The headings after steering, which comes before a bee looks and moves."""
    orienting = state.task == Task.ORIENT
    goal = torch.where(orienting, meadow.UP, bearing(way_points(state) - state.position))
    steered = turn_towards(state.heading, goal, torch.where(orienting, BED_TURN, STEERING))
    return torch.where(unguided(state, homing), state.heading, steered)


def on_wings(state: BeesState, homing: str) -> Tensor:
    """Which bees the network flies."""
    return unguided(state, homing) | ((state.task == Task.HOME) & state.way_blocked)


def fly(state: BeesState, action: Tensor, drift: float, homing: str) -> tuple[Tensor, Tensor]:
    """The positions and headings that the bees try for."""
    left, right = (2 * action).clamp(-0.1, 1.5).unbind(-1)
    wing_speed = (left + right) / 2
    wing_speed = torch.where(wing_speed.abs() < 0.3, 0.7, wing_speed)
    sideways = (right > 0).float() - (left > 0).float()  # only while a single wing beats

    homing_speed = (length(way_points(state) - state.position) / 10).clamp(max=3)
    scripted_speed = torch.where(
        state.task == Task.HOME, homing_speed, (state.task == Task.BED).float()
    )

    flying = on_wings(state, homing)
    turn = torch.where(flying, radians(7.5) * (right - left), 0.0)
    heading = wrap_angle(facing(state, homing) + turn)
    ahead = torch.where(flying, wing_speed, scripted_speed)
    aside = torch.where(flying, drift * sideways * wing_speed, 0.0)
    return state.position + to_world(torch.stack([ahead, aside], -1), direction(heading)), heading
