"""What every driver sees, and how all of them steer."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import Observation, random
from envs_torch.race.car import STRAIGHT_ACTIONS, TURN_LEFT, TURN_RIGHT
from envs_torch.race.state import Outcome
from envs_torch.race.track import LEFT, MAX_SIZE, RIGHT


class View(NamedTuple):
    speed: Tensor
    ahead: Tensor  # free cells
    left_open: Tensor
    right_open: Tensor
    drs_open: Tensor
    drs_cell: Tensor
    safety_car: Tensor
    recalled_turn: Tensor
    new_race: Tensor
    cell: Tensor
    luck: Tensor  # the season's first key

    @staticmethod
    def of(observation: Observation, last: "View", key: Tensor) -> "View":
        row, column, _ = observation["position"]
        race, moves, _ = observation["clock"]
        ahead, right, _, left = observation["free_cells"]
        drs_open, drs_cell, safety_car = observation["flags"] > 0
        return View(
            speed=observation["exact_speed"],
            ahead=ahead,
            left_open=left > 0,
            right_open=right > 0,
            drs_open=drs_open,
            drs_cell=drs_cell,
            safety_car=safety_car,
            recalled_turn=observation["junction_memory"][0],
            new_race=moves == 0,
            cell=row * MAX_SIZE + column,
            luck=torch.where((race == 0) & (moves == 0), key, last.luck),
        )

    @staticmethod
    def before_the_season() -> "View":
        """At rest, facing a wall: a move from which there is nothing to learn."""
        zero, no = torch.zeros(()), torch.tensor(False)
        return View(zero, zero.int(), no, no, no, no, no, zero, no, zero.int(), zero.long())

    @property
    def at_wall(self) -> Tensor:
        return self.ahead == 0

    @property
    def side_open(self) -> Tensor:
        return self.left_open | self.right_open

    @property
    def at_junction(self) -> Tensor:
        return self.at_wall & self.left_open & self.right_open

    @property
    def must_turn(self) -> Tensor:
        """A car that is moving at a dead end's wall has to stop first."""
        return self.at_wall & (self.side_open | (self.speed == 0))

    def turn(self) -> Tensor:
        """To the only open side, or right if there is none; at a junction, as remembered."""
        # Every driver of a season has the same luck at a junction, so comparisons stay sharp.
        coin = torch.where(random.uniform(random.fold(self.luck, self.cell)) < 0.5, LEFT, RIGHT)
        guess = torch.where(self.recalled_turn == 0, coin, self.recalled_turn)
        left = self.left_open & (~self.right_open | (guess == LEFT))
        return torch.where(left, TURN_LEFT, TURN_RIGHT).int()


def last_outcome(observation: Observation) -> Outcome:
    speed, *flags = observation["outcome"]
    return Outcome(speed, *(flag > 0 for flag in flags))


def may_end_blind(before: Tensor, last: View, view: View) -> Tensor:
    """Whether the present straight may be a dead end, which only one from a junction can be."""
    return torch.where(last.at_wall, last.at_junction, before) & ~view.new_race


def straight_actions() -> Tensor:
    return torch.arange(len(STRAIGHT_ACTIONS), dtype=torch.int32)
