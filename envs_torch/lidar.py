"""Sensors made of rays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from envs_torch.control import each
from envs_torch.geometry import direction, to_world
from envs_torch.raycast import Ground, Hits, cast_nearby
from envs_torch.settings import require_range
from envs_torch.shapes import Shapes


@dataclass(frozen=True)
class Lidar:
    """A fan of rays, from left to right, whose outer ones lie on the edges of the field of view.

    A full circle has no edges: its first ray points ahead, and the rest follow evenly, rightwards.
    """

    rays: int
    reach: float
    field_of_view: float = math.tau
    turn: float = 0.0  # of the whole fan, from the body's heading
    mount: tuple[float, float] = (0.0, 0.0)  # ahead of and to the right of the body's centre

    def __post_init__(self) -> None:
        require_range(self, "rays", low=1, high=10_000)
        require_range(self, "reach", low=0)
        require_range(self, "field_of_view", low=0, high=math.tau)
        require_range(self, "turn")

    @property
    def angles(self) -> tuple[float, ...]:
        """Each ray's angle from the body's heading."""
        if self.field_of_view == math.tau:
            return tuple(self.turn + math.tau * ray / self.rays for ray in range(self.rays))
        spacing = self.field_of_view / max(self.rays - 1, 1)
        return tuple(self.turn + spacing * (ray - (self.rays - 1) / 2) for ray in range(self.rays))

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each ray, to use in a world's `inputs`: its angle in degrees."""
        return tuple(f"{round(math.degrees(angle), 2) + 0.0:+g}" for angle in self.angles)

    def aim(self, position: Tensor, heading: Tensor) -> tuple[Tensor, Tensor]:
        """The rays' `[..., 2]` origin and `[..., rays, 2]` unit directions."""
        forward = direction(heading)
        device, dtype = forward.device, forward.dtype
        fan = [(math.cos(angle), math.sin(angle)) for angle in self.angles]
        directions = to_world(torch.tensor(fan, device=device, dtype=dtype), forward[..., None, :])
        if any(self.mount):
            mount = torch.tensor(self.mount, device=device, dtype=dtype)
            position = position + to_world(mount, forward)
        return position, directions

    def scan(self, position: Tensor, heading: Tensor, sets: Sequence[Shapes | Ground]) -> Hits:
        """`[..., rays]` hits, for `[..., 2]` positions and `[...]` headings among the same shapes.

        Where each body sees shapes of its own, such as everyone but itself, scan under `each`.
        """
        if position.dim() > 1:
            headings = heading.expand(position.shape[:-1])
            return each(lambda at, facing: self.scan(at, facing, sets), position, headings)
        return cast_nearby(*self.aim(position, heading), sets, self.reach)

    def endpoints(self, position: Tensor, heading: Tensor, hits: Hits) -> Tensor:
        """Where the rays stop, as `[..., rays, 2]`."""
        origin, directions = self.aim(position, heading)
        return origin[..., None, :] + hits.distance[..., None] * directions


def stereo_eyes(right: Lidar) -> tuple[Lidar, Lidar]:
    """A left and a right eye: the mirror image of `right`, and `right` itself."""
    ahead, aside = right.mount
    return replace(right, turn=-right.turn, mount=(ahead, -aside)), right
