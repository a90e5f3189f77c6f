"""Where two shapes touch, or soon may: at up to two points."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.geometry import direction, to_local
from envs_torch.rigid.frames import Triples, inner, placed, turned, unplaced

Radii = tuple[Tensor | float, Tensor | float]  # of the two shapes


class Manifold(NamedTuple):
    """The first of a pair may be the ground, whose frame is the world's."""

    active: Tensor  # [2]; the second point only if the first
    normals: Tensor  # [2, 2], from the first shape to the second
    turning: Tensor  # [2]: whether a normal turns with the second body, and is given in its frame
    on_first: Tensor  # [2, 2], points of its core in its body's frame
    on_second: Tensor

    @staticmethod
    def of(
        active: Tensor,
        normals: Tensor,
        turning: Tensor,
        on_first: Tensor,
        on_second: Tensor,
        pose: Tensor,
    ) -> "Manifold":
        """From normals and points `on_second` in the world's frame, and the second body's pose."""
        normals = torch.where(turning[:, None], to_local(normals, direction(pose[2])), normals)
        return Manifold(active, normals, turning, on_first, unplaced(on_second, pose))

    @staticmethod
    def empty(like: Tensor) -> "Manifold":
        zeros, no = like.new_zeros(2, 2), like.new_zeros(2, dtype=torch.bool)
        return Manifold(no, zeros, no, zeros, zeros)

    def measure(self, poses: Triples, radii: Radii) -> tuple[Tensor, Tensor, Tensor]:
        """At these poses: the gaps between the surfaces, their middles, and the normals."""
        first = self.on_first if len(poses) == 1 else placed(self.on_first, poses[0])
        second = placed(self.on_second, poses[-1])
        normals = torch.where(self.turning[:, None], turned(self.normals, poses[-1]), self.normals)
        distances = inner(second - first, normals)
        gaps = distances - (radii[0] + radii[1])
        # A vertex of the ground slides along the face that rests on it.
        second = torch.where(self.turning[:, None], first + normals * distances[:, None], second)
        return gaps, second - normals * (radii[1] + gaps / 2)[:, None], normals
