"""Makes a sketch into a track: the road along its lap, at a scale that suits the car."""

from typing import NamedTuple

import torch
from torch import Tensor

from envs_torch.cars.points import stroke
from envs_torch.cars.sketch import LEAST_WIDTH, MOST_POINTS, SIDE, Sketch, TrackError
from envs_torch.cars.state import Track
from envs_torch.circuit import evenly_spaced, perimeter
from envs_torch.geometry import length
from envs_torch.raster import Raster, signed_distances
from envs_torch.settings import SettingError

# The scale is the smallest at which a track has all of these, in metres.
USUAL_WIDTH, NARROWEST, LONGER_SIDE = 9.0, 6.0, 120.0
LEAST_RADIUS = 3.0  # of the road, in cells
CORNERS = 1.6  # ink is road within this many half-widths of the lap, which takes in a square corner


class Layout(NamedTuple):
    track: Track
    cell: float  # in metres


def lay_out(sketch: Sketch, lap: Tensor, start: Tensor | None, reverse: bool) -> Layout:
    """`lap` and `start` are in the sketch's cells."""
    if not 0 <= lap.min() <= lap.max() <= max(sketch.ink.shape):
        raise TrackError("it reaches beyond the road. Give points in the track's own units")
    if not SIDE / 8 < perimeter(lap) < 3.5 * MOST_POINTS:
        raise TrackError("it is far too short or too long for its track")
    lap = evenly_spaced(lap, max(64, round(float(perimeter(lap)) / 3)))
    inked = Raster(signed_distances(torch.from_numpy(sketch.ink))).clearance(lap)
    if len(astray := lap[inked < -LEAST_WIDTH / 3]):
        raise TrackError(f"it leaves the road near {sketch.to_file(astray[0])}")
    widened = _widened(lap, inked)
    radii = torch.maximum(inked, widened)
    reach = CORNERS * _around(radii, round(float(radii.median()) / 3)).amax(0)
    shape = sketch.ink.shape
    road = sketch.ink & stroke(shape, lap, reach)
    cores = signed_distances(torch.from_numpy(road)) > LEAST_RADIUS
    road &= (signed_distances(cores) > -LEAST_RADIUS - 1).numpy()  # drops the shavings of tails
    road |= stroke(shape, lap, torch.where(inked < widened + 1, widened, 0))
    distances = signed_distances(torch.from_numpy(road))
    widths = 2 * Raster(distances).clearance(lap).clamp(min=LEAST_RADIUS)
    usual = float(widths.median())
    cell = max(USUAL_WIDTH / usual, NARROWEST / float(widths.min()), LONGER_SIDE / SIDE)

    marks = torch.cat([lap, reach[:, None] + usual / 2], 1)
    if start is not None:
        gaps = length(lap - start)
        if not gaps.min() <= marks[gaps.argmin(), 2]:
            nearest = sketch.to_file(lap[gaps.argmin()])
            raise SettingError("start", f"is off the road, whose nearest point is {nearest}")
        marks = marks.roll(-int(gaps.argmin()), 0)
    if reverse:
        marks = marks.flip(0).roll(1, 0)
    marks = cell * evenly_spaced(marks, max(64, round(2.5 * float(perimeter(lap)) / usual)))
    centre, leeway = marks[:, :2].contiguous(), marks[:, 2].contiguous()
    return Layout(Track(distances, centre, leeway, perimeter(centre)), cell)


def _widened(lap: Tensor, inked: Tensor) -> Tensor:
    """The half-width that a thin road grows to, leaving a wall between separate stretches."""
    count, full = len(lap), LEAST_WIDTH / 2
    apart = (torch.arange(count)[:, None] - torch.arange(count)).abs()
    along = torch.minimum(apart, count - apart) * (perimeter(lap) / count)
    gaps = torch.cdist(lap, lap, compute_mode="donot_use_mm_for_euclid_dist")
    gaps, other = torch.where(along > 3 * LEAST_WIDTH, gaps, torch.inf).min(1)
    radii = (gaps / 2 - 2).clamp(LEAST_RADIUS, full)
    # Stretches that close in on each other until they meet are a crossing, which needs no wall.
    crossing = gaps < inked + inked[other] + 3
    while (grown := _around(crossing, 1).any(0) & (crossing | (radii < full))).ne(crossing).any():
        crossing = grown
    return _around(_around(torch.where(crossing, full, radii), 3).amin(0), 3).mean(0)


def _around(values: Tensor, reach: int) -> Tensor:
    """Each value and its neighbours round the lap, on a new first axis."""
    return torch.stack([values.roll(shift) for shift in range(-reach, reach + 1)])
