"""The ground: solid beneath a line through evenly spaced heights."""

import math
from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor

from envs_torch.control import take
from envs_torch.geometry import cross
from envs_torch.rigid.checks import DescriptionError, number, positive


@dataclass(frozen=True)
class Terrain:
    """Heights `spacing` apart from x = `start`, level beyond both ends; by default, flat at 0.

    Keep the heights in the state, and wrap them where they are used.
    """

    heights: Tensor | None = None
    spacing: float = 1.0
    start: float = 0.0
    _: KW_ONLY
    friction: Tensor | float = 0.6

    def __post_init__(self) -> None:
        heights = self.heights
        if heights is not None and not (
            isinstance(heights, Tensor)
            and heights.is_floating_point()
            and heights.dim() == 1
            and len(heights)
        ):
            given = type(heights).__name__
            if isinstance(heights, Tensor):
                given = f"{heights.dtype} {list(heights.shape)}"
            raise DescriptionError(
                f"a terrain's heights must be one episode's, as a float tensor [n], not {given}"
            )
        positive(self.spacing, "a terrain's spacing")
        number(self.start, "a terrain's start")
        if not isinstance(self.friction, Tensor):
            number(self.friction, "a terrain's friction", low=0)

    def height(self, x: Tensor | float) -> Tensor:
        """The ground's height at each x."""
        if not isinstance(x, Tensor):
            x = torch.tensor(float(x), device=None if self.heights is None else self.heights.device)
        left, right = self.vertices(self.edge(x)), self.vertices(self.edge(x) + 1)
        share = (x - left[..., 0]) * (1 / self.spacing)
        return left[..., 1] + share * (right[..., 1] - left[..., 1])

    def ray_distances(self, origin: Tensor, direction: Tensor, reach: float) -> Tensor:
        """How far a ray along a unit vector goes: 0 from below ground, inf on a miss."""
        if self.heights is None:
            down = -direction[..., 1]
            distance = torch.where(down > 0, origin[..., 1] / down, torch.inf)
        elif reach == math.inf:
            raise DescriptionError("rays need a finite reach to be cast against a terrain")
        else:
            edges = self.edges(origin[..., 0] - reach, self.edges_across(2 * reach))
            left, right = (self.vertices(edges + n) - origin[..., None, :] for n in (0, 1))
            ray = direction[..., None, :]
            before, after = cross(ray, left), cross(ray, right)
            distances = cross(left, right) / (after - before)
            # A ray enters the ground where an edge runs from its right to its left.
            enters = (before <= 0) & (after >= 0) & (distances >= 0)
            distance = torch.where(enters, distances, torch.inf).amin(-1)
        return torch.where(origin[..., 1] <= self.height(origin[..., 0]), 0.0, distance)

    def edge(self, x: Tensor) -> Tensor:
        """The number of the edge under each x, which is that of its left vertex."""
        return ((x - self.start) * (1 / self.spacing)).floor().int()

    def edges(self, left: Tensor, count: int) -> Tensor:
        """The numbers of `count` edges from that under `left`, on a new last axis."""
        return self.edge(left)[..., None] + torch.arange(count, device=left.device).int()

    def edges_across(self, width: float) -> int:
        """The most edges that something so wide can lie over."""
        return 1 if self.heights is None else math.ceil(width / self.spacing) + 1

    def vertices(self, numbers: Tensor) -> Tensor:
        x = numbers * float(self.spacing) + self.start
        y = torch.zeros_like(x) if self.heights is None else take(self.heights, numbers).to(x.dtype)
        return torch.stack([x, y], -1)


FLAT = Terrain()
