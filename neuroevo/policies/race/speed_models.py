"""What a driver has learnt of its car: for each action, a table of speeds before and after."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch import put, take
from envs_torch.race.car import LIGHT_BRAKE, STRAIGHT_ACTIONS

CLOSED_TABLES = len(STRAIGHT_ACTIONS)
TABLES = CLOSED_TABLES + LIGHT_BRAKE  # brakes close DRS, so they need no table with it open
MAX_POINTS = 200
MIN_SPACING = 1.0
WHOLE_SPEEDS = 368  # more than any car reaches
FAR = 1e6  # stands in the unused places


def table_for(action: Tensor, drs_open: Tensor) -> Tensor:
    return torch.where(drs_open & (action < LIGHT_BRAKE), action + CLOSED_TABLES, action)


class SpeedModels(NamedTuple):
    """Methods take tables and speeds of shapes that broadcast."""

    before: Tensor  # [tables, points], rising
    after: Tensor
    counts: Tensor
    below: Tensor  # [tables, whole speeds]: the points below each, which spares every search

    @staticmethod
    def empty() -> "SpeedModels":
        return SpeedModels(
            before=torch.full((TABLES, MAX_POINTS), FAR),
            after=torch.full((TABLES, MAX_POINTS), FAR),
            counts=torch.zeros(TABLES, dtype=torch.int32),
            below=torch.zeros(TABLES, WHOLE_SPEEDS, dtype=torch.int32),
        )

    def predict(self, table: Tensor, speed: Tensor, change: Tensor | float = 0.0) -> Tensor:
        """Linear between points and beyond them. With under two, the speed moves by `change`."""
        count = take(self.counts, table)
        upper = torch.minimum(self._rank(table, speed), count - 1).clamp(min=1)
        x0, x1 = take(self.before, table, upper - 1), take(self.before, table, upper)
        y0, y1 = take(self.after, table, upper - 1), take(self.after, table, upper)
        return torch.where(count < 2, speed + change, y0 + (y1 - y0) / (x1 - x0) * (speed - x0))

    def gap(self, table: Tensor, speed: Tensor) -> Tensor:
        """How far the nearest point is."""
        rank = self._rank(table, speed)
        lower, upper = take(self.before, table, rank - 1), take(self.before, table, rank)
        return torch.minimum((speed - lower).abs(), (speed - upper).abs())

    def wants(self, table: Tensor, speed: Tensor) -> Tensor:
        return (take(self.counts, table) < MAX_POINTS) & (self.gap(table, speed) > MIN_SPACING)

    def record(self, table: Tensor, before: Tensor, after: Tensor) -> "SpeedModels":
        """With one more point, which the table `wants`."""
        rank, places = self._rank(table, before), torch.arange(MAX_POINTS, dtype=torch.int32)

        def insert(rows: Tensor, value: Tensor) -> Tensor:
            row = take(rows, table)
            shifted = torch.where(places == rank, value, row.roll(1))
            return put(rows, table, torch.where(places < rank, row, shifted))

        above = torch.arange(WHOLE_SPEEDS, dtype=torch.int32) > before
        return SpeedModels(
            before=insert(self.before, before),
            after=insert(self.after, after),
            counts=put(self.counts, table, take(self.counts, table) + 1),
            below=put(self.below, table, take(self.below, table) + above),
        )

    def _rank(self, table: Tensor, speed: Tensor) -> Tensor:
        """The points below a speed. At most one lies between it and the whole speed under it."""
        rank = take(self.below, table, speed.clamp(0, WHOLE_SPEEDS).int())
        return rank + (take(self.before, table, rank) < speed)
