"""What stands where: the hive with its beds, the trees, the flowers and the bees' bodies."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from envs_torch import random
from envs_torch.bees.state import BEES, BeesState
from envs_torch.geometry import direction
from envs_torch.shapes import Discs, Ellipses, Segments

WIDTH, HEIGHT = 900, 561
TREES, FLOWERS = 30, 130
FLOWER_RADIUS = 3.0
ROUNDS_AT_ONCE = 8  # of drawing spots for flowers
UP = -math.pi / 2

WALL_RADIUS = 5.0
# The hive's walls have round ends, whose tips lie at (104, 190) and (104, 281).
ROOF = ((0.0, 240.0), (99.5, 192.2))
SIDE = ((104.0, 286.0), (104.0, float(HEIGHT)))
_CORNERS = [(0.0, 0.0), (WIDTH, 0.0), (WIDTH, HEIGHT), (0.0, HEIGHT)]
WALLS = [ROOF, SIDE, *zip(_CORNERS, _CORNERS[1:] + _CORNERS[:1], strict=True)]
BEDS = [
    (25.0 + 27 * (bed % 3), 298.0 + 30 * (bed // 3) + 15 * (bed % 3 == 1)) for bed in range(BEES)
]

HALF_LENGTH, HALF_WIDTH = 10.25, 4.75  # of the ellipse that others see: as far as OUTLINE reaches
# The points of a bee that can touch something, as (ahead, to the right).
OUTLINE = [
    (8.31, 1.75),
    (9.31, -1.0),
    (8.31, -3.75),
    (4.16, -4.75),
    (0.0, -3.75),
    (-6.31, -3.75),
    (-10.25, -0.5),
    (-6.31, 2.75),
    (0.0, 2.75),
    (4.16, 2.75),
]


def walls() -> Segments:
    starts, ends = zip(*WALLS, strict=True)
    return Segments(torch.tensor(starts), torch.tensor(ends), WALL_RADIUS)


def trees(state: BeesState) -> Discs:
    return Discs(state.trees, state.tree_radii)


def flowers(state: BeesState) -> Discs:
    return Discs(state.flowers, FLOWER_RADIUS, present=state.in_bloom)


def bodies(state: BeesState) -> Ellipses:
    forwards = direction(state.heading)
    return Ellipses(state.position, forwards, HALF_LENGTH, HALF_WIDTH, present=state.alive)


def under_roof(position: Tensor) -> Tensor:
    return position[..., 1] > 240 - 0.4762 * position[..., 0]


def plant_trees(keys: Tensor) -> tuple[Tensor, Tensor]:
    """The centres and radii of each episode's trees."""
    place_keys, size_keys = random.split(keys, 2)
    radii = random.integers(size_keys, (TREES,), 37, 45) // 2
    return _spots(place_keys, TREES, (150, 0), (889, 560)), radii.float()


def plant_flowers(keys: Tensor, tree_centres: Tensor) -> Tensor:
    """Each episode's flowers, redrawn until they are clear of the trees and of each other."""
    # In NumPy, whose calls cost far less: a single meadow takes some fifteen rounds of tiny ones.
    planted = np.zeros((len(keys), FLOWERS, 2), np.float32)
    settled = np.zeros((len(keys), FLOWERS), bool)
    order, draws = np.arange(FLOWERS), _flower_draws(keys)
    while not settled.all():
        episode, flower = (~settled).nonzero()
        planted[episode, flower] = next(draws)[episode, flower]
        sunny = ~_closer(planted[episode, flower], tree_centres.numpy(), episode, 57).any(-1)
        episode, flower = episode[sunny], flower[sunny]
        has_priority = settled[episode] | (order < flower[:, None])
        crowded = _closer(planted[episode, flower], planted, episode, 8) & has_priority
        settled[episode, flower] = ~crowded.any(-1)
    return torch.from_numpy(planted)


def _flower_draws(keys: Tensor) -> Iterator[np.ndarray]:
    """A spot for every flower, round after round."""
    while True:
        chain = [keys]
        for _ in range(ROUNDS_AT_ONCE):
            chain.append(random.fold(chain[-1], 0))
        keys = chain.pop()
        draw_keys = random.fold(torch.stack(chain), 1)
        yield from _spots(draw_keys, FLOWERS, (140, 20), (889, 520)).numpy()


def _spots(keys: Tensor, count: int, least: tuple[int, int], most: tuple[int, int]) -> Tensor:
    return random.integers(keys, (count, 2), torch.tensor(least), torch.tensor(most) + 1).float()


def _closer(points: np.ndarray, others: np.ndarray, episode: np.ndarray, reach: int) -> np.ndarray:
    """Each of the `[n, 2]` points against the `[episodes, m, 2]` others of its `[n]` episode."""
    across, down = (others[..., axis][episode] - points[:, axis, None] for axis in (0, 1))
    return across * across + down * down < reach**2
