"""Which cops hit a car: those that have it in range, with no building in the way."""

from dataclasses import dataclass

import torch
from torch import Tensor

from envs_torch.city.state import Police
from envs_torch.control import branch, loop, take
from envs_torch.geometry import length, unit
from envs_torch.shapes import Shapes


@dataclass(frozen=True)
class Rectangles(Shapes):
    """Solid, with their sides along the axes."""

    lefts: Tensor
    tops: Tensor
    rights: Tensor
    bottoms: Tensor

    def _ray_distances(self, origin: Tensor, direction: Tensor) -> Tensor:
        pace = 1 / torch.where(direction.abs() < 1e-20, 1e-20, direction)
        (x, y), (x_pace, y_pace) = origin.unbind(-1), pace.unbind(-1)
        left, right = (self.lefts - x) * x_pace, (self.rights - x) * x_pace
        top, bottom = (self.tops - y) * y_pace, (self.bottoms - y) * y_pace
        enters = torch.maximum(torch.minimum(left, right), torch.minimum(top, bottom)).clamp(min=0)
        leaves = torch.minimum(torch.maximum(left, right), torch.maximum(top, bottom))
        return torch.where(enters <= leaves, enters, torch.inf)

    def _near(self, point: Tensor, reach: float) -> Tensor:
        x, y = point.unbind(-1)
        across, down = x - x.clamp(self.lefts, self.rights), y - y.clamp(self.tops, self.bottoms)
        return across * across + down * down <= reach * reach


def view(police: Police, cops: Tensor, directions: Tensor) -> Tensor:
    """How far each of the `cops` can shoot along its unit vector."""
    buildings = Rectangles(*take(police.cover, cops).unbind(-2))
    clear = buildings.ray_distances(take(police.posts, cops), directions).amin(-1)
    return torch.minimum(clear, take(police.ranges, cops))


def shots(police: Police, cops: Tensor, position: Tensor) -> Tensor:
    """The damage that each of the `cops` does in one step to a car at `position`."""
    aim = position - take(police.posts, cops)
    hits = length(aim) <= view(police, cops, unit(aim))
    return torch.where(hits, take(police.damages, cops), 0.0)


def damage(police: Police, road: Tensor, position: Tensor) -> Tensor:
    """All the shots at one car. Most of a road's watchers are blanks, or have it out of range."""

    def watcher(turn: Tensor) -> Tensor:
        return take(police.watchers, road, turn)

    def fire(carry: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        turn, total = carry
        cop = watcher(turn)
        in_range = length(position - take(police.posts, cop)) <= take(police.ranges, cop)
        return turn + 1, branch(
            in_range, lambda: total + shots(police, cop, position), lambda: total
        )

    blank, most = len(police.posts) - 1, police.watchers.shape[1]
    first = torch.tensor(0, dtype=torch.int32), torch.tensor(0.0)
    return loop(lambda carry: watcher(carry[0]) != blank, fire, first, most)[1]
