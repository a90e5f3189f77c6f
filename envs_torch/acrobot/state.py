"""The state of two links of 1 m, in SI units."""

from typing import NamedTuple

from torch import Tensor

GOAL_HEIGHT = 1.0  # of the tip, above the shoulder


class AcrobotState(NamedTuple):
    shoulder: Tensor  # anticlockwise from hanging
    elbow: Tensor  # anticlockwise from straight
    shoulder_spin: Tensor
    elbow_spin: Tensor
    torque: Tensor  # the latest: -1, 0 or 1
    score: Tensor

    @property
    def reached(self) -> Tensor:
        return -self.shoulder.cos() - (self.shoulder + self.elbow).cos() > GOAL_HEIGHT
