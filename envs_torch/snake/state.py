"""The state of a game of snake. Cells are (x, y), with y growing downward."""

from typing import NamedTuple

import torch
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
TURNS = {"left": 1, "ahead": 0, "right": -1}  # what each adds to an index into MOVES
MAX_ENERGY = 999
# In `entered`: a cell where the head has not been, and one that lies beyond this episode's board.
NEVER, WALL = -1, 2**30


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
    size: Tensor  # the side of this episode's board

    @property
    def tail_entered(self) -> Tensor:
        """The snake is the cells entered on this step or later, so a move rewrites one cell."""
        return self.steps - self.length + 1

    @property
    def turns(self) -> Tensor:
        """For each of TURNS, its index into MOVES."""
        return (self.heading + torch.tensor(list(TURNS.values()), dtype=torch.int32)) % len(MOVES)


def vectors(directions: dict[str, tuple[int, int]]) -> Tensor:
    return torch.tensor(list(directions.values()), dtype=torch.int32)
