"""What the twins of Gymnasium's Box2D tasks share."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch.geometry import direction, to_world
from envs_torch.rigid.parts import GROUND
from envs_torch.rigid.state import Bodies
from envs_torch.rigid.system import System
from envs_torch.rigid.terrain import Terrain
from envs_torch.rigid.tolerances import SKIN

VELOCITY_ITERATIONS, POSITION_ITERATIONS = 180, 60  # which Gymnasium asks of Box2D


class Feet(NamedTuple):
    """Gymnasium's contact flags. One is set when a foot meets an edge of the ground, and cleared
    when it leaves an edge, even if it still stands on the next."""

    flags: Tensor
    first: Tensor  # the edges that each foot touches, from this one
    last: Tensor  # to this one, which is less if there are none

    @staticmethod
    def in_the_air(*shape: int) -> "Feet":
        edges = torch.zeros(shape, dtype=torch.int32)
        return Feet(torch.zeros(shape, dtype=torch.bool), edges, edges - 1)

    def after(
        self, system: System, bodies: Bodies, names: Sequence[str], terrain: Terrain
    ) -> "Feet":
        contacts = [system.contacts(bodies, name, GROUND)[0] for name in names]
        touching = torch.stack([contact.touching for contact in contacts])
        left, right = torch.stack([contact.points[:, 0] for contact in contacts]).unbind(-1)
        first = torch.where(touching, terrain.edge(left - 2 * SKIN), 0)
        last = torch.where(touching, terrain.edge(right + 2 * SKIN), -1)
        stood = self.first <= self.last
        met = ~stood | (first < self.first) | (last > self.last)
        left_one = stood & ((first > self.first) | (last < self.last))
        return Feet(touching & (met | (self.flags & ~left_one)), first, last)


def placed_apart(
    system: System, origins: Sequence[Sequence[float]], places: Sequence[Sequence[float]]
) -> Bodies:
    """The bodies with their described `origins` moved to `places`: an x, a y and an angle each."""
    bodies, pose = system.start(), torch.tensor(places)
    arms = to_world(bodies.position - torch.tensor(origins), direction(pose[:, 2]))
    return bodies._replace(position=pose[:, :2] + arms, angle=pose[:, 2])


def blended(middle: Bodies, extremes: Sequence[Bodies], shares: Tensor) -> Bodies:
    """For `[episodes, len(extremes)]` shares of the way from `middle` to each of the extremes.

    Gymnasium's `reset` gives a random push and takes a step. The result is all but linear in the
    push, so a few steps, taken once, serve every episode.
    """

    def blend(centre: Tensor, *ends: Tensor) -> Tensor:
        result = centre.expand(len(shares), *centre.shape).clone()
        if centre.is_floating_point():
            for share, end in zip(shares.T, ends, strict=True):
                result = result + share.view(-1, *[1] * centre.dim()) * (end - centre)
        return result

    return tree_map(blend, middle, *extremes)
