"""A new track for each key: a circle, bent by waves that cannot make it cross itself."""

import math

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.cars.state import Track
from envs_torch.circuit import evenly_spaced, perimeter
from envs_torch.geometry import closest_on_segment, direction, dot, length, perpendicular

COLUMNS, ROWS = 192, 128  # of cells of 1 m
MARKS = 192
WAVES = 5
NARROWEST, WIDEST = 7.0, 12.0
SPACE = WIDEST + 2  # between the middles of two stretches
MARGIN = 10.0
LONGEST_LAP = 720.0
BAND = 11  # distances are worked out for cells this near to the centre line
AT_ONCE = 32  # tracks, which keeps the work in the processor's cache


def generate(keys: Tensor, sharpest_of: int = 1) -> Track:
    shape_keys, width_keys = random.split(keys, 2)
    centre = torch.cat([_sharpest(some, sharpest_of) for some in shape_keys.split(AT_ONCE)])
    phases = random.uniform(width_keys, (2, 1), 0, math.tau)
    angles = torch.arange(MARKS) * (math.tau / MARKS)
    swell = (torch.sin(angles + phases[:, 0]) + torch.sin(3 * angles + phases[:, 1]) + 2) / 4
    radii = (NARROWEST + (WIDEST - NARROWEST) * swell) / 2
    distances = torch.full((len(keys), ROWS, COLUMNS), -4.0)
    for some in zip(*(rows.split(AT_ONCE) for rows in (distances, centre, radii)), strict=True):
        _pave(*some)
    return Track(distances, centre, 2 * radii, perimeter(centre))


def _sharpest(keys: Tensor, count: int) -> Tensor:
    """Of `count` centre lines for each key, the one that bends most within about 15 m."""
    keys = torch.stack([keys, *(random.fold(keys, -n) for n in range(2, count + 1))], 1)
    lines = _centre_lines(keys.flatten()).unflatten(0, keys.shape)
    bends = length(lines.roll(3, -2) + lines.roll(-3, -2) - 2 * lines).amax(-1) / perimeter(lines)
    return lines[torch.arange(len(keys)), bends.argmax(1)]


def _centre_lines(keys: Tensor) -> Tensor:
    """Draws again, more gently each time, until there is room for the road."""
    lines, left = torch.empty(len(keys), MARKS, 2), torch.arange(len(keys))
    attempt = 0
    while len(left):
        tries = random.fold(keys[left, None], attempt + torch.arange(4))
        drawn = _bent_circles(tries, strength=0.99**attempt)
        found, first = _has_room(drawn).max(-1)
        lines[left[found]] = drawn[found, first[found]]
        left, attempt = left[~found], attempt + 4
    straightest = length(lines.roll(-8, 1) - lines.roll(4, 1)).argmax(1, keepdim=True)
    from_there = (straightest + torch.arange(MARKS)) % MARKS
    return lines.gather(1, from_there[..., None].expand_as(lines))


def _bent_circles(keys: Tensor, strength: float) -> Tensor:
    side_keys, *wave_keys = random.split(keys, 1 + WAVES)
    side = 2.0 * random.integers(side_keys, (1,), 0, 2) - 1
    angles = torch.arange(MARKS) * (math.tau / MARKS)
    points = direction(side * angles)
    for wave in wave_keys:
        turn, phase, pitch, height = random.uniform(wave, (4, 1)).unbind(-2)
        along, frequency = direction(math.tau * turn), 1.5 + 3.5 * pitch
        shift = torch.sin(frequency * dot(points, along) + math.tau * phase)
        shift = shift * strength * (0.5 + 1.1 * height) / frequency
        points = points + shift[..., None] * perpendicular(along)
    points = evenly_spaced(points, MARKS)
    for _ in range(6):  # rounds the tips of hairpins
        points = (points.roll(1, -2) + points + points.roll(-1, -2)) / 3
    low, high = points.amin(-2, keepdim=True), points.amax(-2, keepdim=True)
    room = torch.tensor([COLUMNS, ROWS]) - 2 * MARGIN
    return evenly_spaced(MARGIN + room * (points - low) / (high - low), MARKS)


def _has_room(lines: Tensor) -> Tensor:
    """Whether stretches keep apart."""
    lap, points = perimeter(lines), lines[..., ::3, :]
    count = points.shape[-2]
    apart = (torch.arange(count)[:, None] - torch.arange(count)).abs()
    along = torch.minimum(apart, count - apart) * (lap[..., None, None] / count)
    x, y = (axis[..., None] - axis[..., None, :] for axis in points.unbind(-1))
    crowded = (x * x + y * y < SPACE**2) & (along > 2 * SPACE)
    return ~crowded.flatten(-2).any(-1) & (lap <= LONGEST_LAP)


def _pave(distances: Tensor, centre: Tensor, radii: Tensor) -> None:
    """Raises the cells round each span of the centre line to their depth in that span's road."""
    starts, ends = centre[:, :, None], centre.roll(-1, 1)[:, :, None]
    offsets = torch.cartesian_prod(*[torch.arange(-BAND, BAND + 1.0)] * 2)
    cells = ((starts + ends) / 2).floor() + offsets[length(offsets) <= BAND]
    cells = torch.minimum(cells.clamp(min=0), torch.tensor([COLUMNS - 1.0, ROWS - 1.0]))
    depth = radii[..., None] - length(cells + 0.5 - closest_on_segment(cells + 0.5, starts, ends))
    index = (cells[..., 1] * COLUMNS + cells[..., 0]).long()
    distances.flatten(1).scatter_reduce_(1, index.flatten(1), depth.flatten(1), "amax")
