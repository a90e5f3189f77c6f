"""Progress along a closed path, such as a lap of a track."""

from dataclasses import dataclass

import torch
from torch import Tensor

from envs_torch.control import take
from envs_torch.geometry import dot, length


@dataclass(frozen=True)
class Circuit:
    """`[n, 2]` evenly spaced points, of which the last leads back to the first.

    A body's mark is the int32 number of the point that it has reached. Marks count on from lap to
    lap and below zero, so going back over the start takes away what crossing it gave.
    """

    points: Tensor

    def at(self, mark: Tensor) -> Tensor:
        return take(self.points, mark % len(self.points))

    def follow(self, mark: Tensor, position: Tensor, window: int = 8) -> Tensor:
        """The mark nearest to a body, among those within `window` of its last one.

        So a body that crosses to another stretch of the path gains nothing, and is left far from
        its mark. The window must span more than a step, and less than half a lap.
        """
        count = len(self.points)
        near = mark % count + torch.arange(-window, window, dtype=torch.int32, device=mark.device)
        # A remainder for each would cost more than all the rest.
        near = torch.where(near < 0, near + count, torch.where(near < count, near, near - count))
        away = take(self.points, near) - position
        return mark + dot(away, away).argmin().int() - window

    def laps(self, mark: Tensor, position: Tensor) -> Tensor:
        """The laps from the first point, with the part of a spacing that lies beyond the mark."""
        span = self.at(mark + 1) - self.at(mark - 1)
        beyond = 2 * dot(position - self.at(mark), span) / dot(span, span).clamp(min=1e-30)
        return (mark + beyond.clamp(-0.5, 0.5)) / len(self.points)


def perimeter(points: Tensor) -> Tensor:
    """The length of the closed path through `[..., n, 2]` points."""
    return length(points.roll(-1, -2) - points).cumsum(-1)[..., -1]


def evenly_spaced(points: Tensor, count: int) -> Tensor:
    """`count` points at equal distances round a closed path, from its first. For `reset`.

    The path is `[..., n, 2]`. Further columns, such as a width, are interpolated too.
    """
    spans = points.roll(-1, -2) - points
    lengths = length(spans)
    ends = lengths.cumsum(-1)
    wanted = ends[..., -1:] * (torch.arange(count) / count)
    span = torch.searchsorted(ends, wanted, right=True).clamp(max=ends.shape[-1] - 1)
    share = 1 - (ends.gather(-1, span) - wanted) / lengths.gather(-1, span).clamp(min=1e-30)
    rows = span[..., None].expand(*span.shape, points.shape[-1])
    return points.gather(-2, rows) + share[..., None] * spans.gather(-2, rows)
