"""Ground of any shape, as a grid of distances: for rays and collisions against a picture."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from envs_torch.control import loop, take

SHORTEST_STRIDE = 0.75  # of a ray, in cells


@dataclass(frozen=True)
class Raster:
    """Square cells of side `cell`, from (0, 0). Beyond the grid, its outer cells go on for ever.

    `distances` is `[rows, columns]`, and in cells: from each cell's centre to the nearest wall's
    edge, negative inside a wall. `signed_distances` makes it from a picture.
    """

    distances: Tensor
    cell: float = 1.0

    def clearance(self, point: Tensor) -> Tensor:
        """How far `[..., 2]` points are from a wall, interpolated between the cells."""
        return self.cell * self._between(point[..., 0] / self.cell, point[..., 1] / self.cell)

    def ray_distances(self, origin: Tensor, direction: Tensor, reach: float) -> Tensor:
        """Along unit directions to a wall: 0 from inside, `inf` if there is none within reach.

        A ray strides as far as the nearest wall is away, so it is quickest in the open. It is right
        to about a cell, and may pass a wall or a corner that is less than two cells thick.
        """
        x, y = origin[..., 0] / self.cell, origin[..., 1] / self.cell
        dx, dy = direction[..., 0], direction[..., 1]
        rows, columns = self.distances.shape
        far = min(reach / self.cell, 2.0 * (rows + columns))

        def room_at(gone: Tensor) -> Tensor:
            room = take(self.distances, (y + gone * dy).int(), (x + gone * dx).int())
            return torch.where(gone < far, room, 0.0)

        def stride(ray: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            gone, room = ray
            gone = torch.where(room > 0, gone + room.clamp(min=SHORTEST_STRIDE), gone)
            return gone, room_at(gone)

        start = torch.zeros_like(x + dx)
        rounds = math.ceil(far / SHORTEST_STRIDE)
        gone, _ = loop(lambda ray: (ray[1] > 0).any(), stride, (start, room_at(start)), rounds)
        to_the_edge = self._between(x + gone * dx, y + gone * dy)
        return torch.where(gone < far, self.cell * (gone + to_the_edge).clamp(min=0), torch.inf)

    def _between(self, x: Tensor, y: Tensor) -> Tensor:
        left, top = (x - 0.5).floor(), (y - 0.5).floor()
        column, row = left.int(), top.int()

        def along(row: Tensor) -> Tensor:
            first = take(self.distances, row, column)
            return first + (x - 0.5 - left) * (take(self.distances, row, column + 1) - first)

        upper = along(row)
        return upper + (y - 0.5 - top) * (along(row + 1) - upper)


def signed_distances(free: Tensor) -> Tensor:
    """A `Raster`'s distances, for a `[rows, columns]` mask that is false on walls.

    All round the picture is wall, so its outermost cells count as wall too. Depths inside a wall
    are exact to 8 cells, and stay at that.
    """
    free = torch.nn.functional.pad(free[1:-1, 1:-1], (1, 1, 1, 1))
    outside, inside = _distances_to(~free, math.inf), _distances_to(free, 8.5)
    return torch.where(free, outside - 0.5, 0.5 - inside)


def _distances_to(marked: Tensor, most: float) -> Tensor:
    """The exact Euclidean distance transform: down the columns, and then across them."""
    rows, columns = marked.shape
    row = torch.arange(rows, dtype=torch.float32)[:, None]
    above = row - torch.where(marked, row, -torch.inf).cummax(0).values
    below = torch.where(marked, row, torch.inf).flip(0).cummin(0).values.flip(0) - row
    upright = torch.minimum(above, below).clamp(max=most) ** 2
    squares = upright.clone()
    for shift in range(1, columns):
        if shift**2 >= squares.max():
            break
        squares[:, shift:] = torch.minimum(squares[:, shift:], upright[:, :-shift] + shift**2)
        squares[:, :-shift] = torch.minimum(squares[:, :-shift], upright[:, shift:] + shift**2)
    return squares.sqrt()
