"""The state of a game of snake. Cells are (x, y), with y growing downward."""

from typing import NamedTuple

from torch import Tensor

MOVES = {"right": (1, 0), "up": (0, -1), "left": (-1, 0), "down": (0, 1)}
RAYS = {
    "right": (1, 0),
    "up_right": (1, -1),
    "up": (0, -1),
    "up_left": (-1, -1),
    "left": (-1, 0),
    "down_left": (-1, 1),
    "down": (0, 1),
    "down_right": (1, 1),
}
MAX_ENERGY = 999


class SnakeState(NamedTuple):
    entered: Tensor  # per cell, row by row: the step on which the head last entered it
    head: Tensor
    heading: Tensor  # an index into MOVES
    food: Tensor
    length: Tensor
    energy: Tensor
    steps: Tensor
    roamed: Tensor  # the steps onto a cell where the head had not been lately
    crashed: Tensor
    boxed_in: Tensor  # it crashed with no safe move left

    @property
    def tail_entered(self) -> Tensor:
        """The snake is the cells entered on this step or later, so a move rewrites one cell."""
        return self.steps - self.length + 1
