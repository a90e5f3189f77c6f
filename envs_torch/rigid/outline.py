"""A shape as tensors."""

from typing import NamedTuple

from torch import Tensor

from envs_torch.rigid.frames import constant, placed, turned
from envs_torch.rigid.shape import Shape


class Outline(NamedTuple):
    corners: Tensor  # [k, 2], of the core
    normals: Tensor  # [k, 2], of the face that follows each corner
    radius: Tensor

    @staticmethod
    def of(shape: Shape, like: Tensor) -> "Outline":
        return Outline(
            *(constant(one, like) for one in (shape.points, shape.normals, shape.radius))
        )

    def at(self, pose: Tensor) -> "Outline":
        """From a body's frame into the world's."""
        return Outline(placed(self.corners, pose), turned(self.normals, pose), self.radius)
