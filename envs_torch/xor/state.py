"""The state of a round of the four cases."""

from typing import NamedTuple

from torch import Tensor

# A case's number holds its two inputs as bits.
TARGETS = (0.0, 1.0, 1.0, 0.0)


class XorState(NamedTuple):
    turns: Tensor  # [4], the step at which each case is asked
    answers: Tensor  # [4], by case
    asked: Tensor  # how many cases have their answer
