"""The state of a day in the colony. Lengths are pixels, with y growing downward."""

from typing import NamedTuple

from torch import Tensor

BEES = 24
CAPACITY = 8  # a bee that holds this much nectar turns for home


class Task:
    """What a bee is doing, in the order of its day. The last two remove it from the world."""

    COLLECT, HOME, BED, ORIENT, SLEEP, CRASHED, STALLED = range(7)


class BeesState(NamedTuple):
    trees: Tensor
    tree_radii: Tensor
    flowers: Tensor
    day: Tensor  # its length, in moves
    move: Tensor
    in_bloom: Tensor  # per flower: it still has its nectar
    beds_taken: Tensor  # they fill from the last to the first
    # The rest is per bee.
    position: Tensor
    heading: Tensor
    task: Tensor
    nectar: Tensor
    sipping: Tensor  # moves left to skip
    flown: Tensor  # distance
    moves_made: Tensor
    left_hive: Tensor
    removed_at: Tensor  # the last move on which it was in the world
    track: Tensor  # everybody's recent positions, for the stall rule
    view: Tensor  # the network's inputs
    way_blocked: Tensor  # an obstacle lies close ahead

    @property
    def alive(self) -> Tensor:
        return self.task <= Task.SLEEP

    @property
    def awake(self) -> Tensor:
        return self.task < Task.SLEEP

    @property
    def delivered(self) -> Tensor:
        return self.nectar * (self.task == Task.SLEEP)
