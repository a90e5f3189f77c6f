"""Where two shapes touch, or soon may: at up to two points."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.rigid.frames import Triples, inner, placed

Radii = tuple[Tensor | float, Tensor | float]  # of the two shapes


class Manifold(NamedTuple):
    """The first of a pair may be the ground, whose frame is the world's."""

    active: Tensor  # [2]; the second point only if the first
    normals: Tensor  # [2, 2], from the first shape to the second
    on_first: Tensor  # [2, 2], points of its core in its body's frame
    on_second: Tensor

    @staticmethod
    def empty(like: Tensor) -> "Manifold":
        zeros = like.new_zeros(2, 2)
        return Manifold(like.new_zeros(2, dtype=torch.bool), zeros, zeros, zeros)

    def measure(self, poses: Triples, radii: Radii) -> tuple[Tensor, Tensor]:
        """The gaps between the surfaces at these poses, and the points midway across them."""
        first = self.on_first if len(poses) == 1 else placed(self.on_first, poses[0])
        second = placed(self.on_second, poses[-1])
        gaps = inner(second - first, self.normals) - (radii[0] + radii[1])
        return gaps, second - self.normals * (radii[1] + gaps / 2)[:, None]
