"""The state of a season."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import take
from envs_torch.race.car import Car
from envs_torch.race.safety_car import SafetyCar
from envs_torch.race.track import WALL, Calendar

NO_TARGET = -1.0


class Command(NamedTuple):
    """An action from a driver who also says, for the picture, what speed it is aiming at."""

    action: Tensor  # an index into ACTIONS
    target_speed: Tensor


class Run(NamedTuple):
    """The car in the present race."""

    cell: Tensor  # row and column
    heading: Tensor  # an index into HEADINGS
    speed: Tensor
    drs_open: Tensor
    moves: Tensor
    offences: Tensor
    time: Tensor

    @staticmethod
    def on_the_grid(start: Tensor) -> "Run":
        zero = torch.zeros_like(start[..., 2])
        return Run(
            start[..., :2], start[..., 2], zero.float(), zero.bool(), zero, zero, zero.float()
        )


class Outcome(NamedTuple):
    """What came of a move."""

    speed: Tensor  # before a crash or the end of the race sets it to 0
    turned: Tensor
    spun: Tensor
    crashed: Tensor
    speeding: Tensor
    finished: Tensor


class Totals(NamedTuple):
    """Counts over the season."""

    moves: Tensor
    crashes: Tensor
    spins: Tensor
    stops: Tensor  # moves that end at rest without a crash
    drs_openings: Tensor
    deployments: Tensor
    offences: Tensor
    penalty_time: Tensor  # for offences
    unfinished: Tensor


class RaceState(NamedTuple):
    car: Car
    calendar: Calendar
    race: Tensor  # the number of races that are over
    run: Run
    safety_car: SafetyCar
    outcome: Outcome  # of the last move
    totals: Totals
    race_times: Tensor
    target_speed: Tensor  # of the last Command, or NO_TARGET

    def to_finish(self, cell: Tensor) -> Tensor:
        """The moves from a cell inside the grid to the finish, or WALL."""
        return take(self.calendar.to_finish, self.race, cell[0], cell[1])

    def free_cells(self) -> Tensor:
        """How much road there is in each of the HEADINGS."""
        grids, (row, column) = self.calendar.to_finish, self.run.cell
        west, east = _free_run(take(grids, self.race, row), column)
        north, south = _free_run(take(grids.transpose(1, 2), self.race, column), row)
        return torch.stack([north, east, south, west])

    def here(self, places: Tensor) -> Tensor:
        """Which entries of one of the calendar's lists are the car's cell."""
        rows, columns = take(places, self.race)[:2]
        return (rows == self.run.cell[0]) & (columns == self.run.cell[1])


def _free_run(line: Tensor, place: Tensor) -> tuple[Tensor, Tensor]:
    """The cells of road before and after a place in a line of the grid."""
    places = torch.arange(len(line), dtype=torch.int32)
    before = torch.where((line == WALL) & (places < place), places, -1).amax()
    after = torch.where((line == WALL) & (places > place), places, len(line)).amin()
    return place - before - 1, after - place - 1
