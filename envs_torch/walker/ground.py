"""The walker's gently rolling ground."""

import torch
from torch import Tensor

from envs_torch import random

SPACING, POINTS, LEVEL, FRICTION = 14 / 30, 200, 10 / 3, 2.5
START_PAD = 20  # points that are level
START, FINISH = SPACING * START_PAD / 2, SPACING * (POINTS - 10)


def heights(keys: Tensor) -> Tensor:
    """A slope that wanders and is drawn back to the level. One edge in every 5 to 9 is flat."""
    slope_keys, flat_keys = random.split(keys, 2)
    nudges = random.uniform(slope_keys, (POINTS,), -1 / 30, 1 / 30)
    flats = START_PAD + random.integers(flat_keys, (POINTS // 5,), 5, 10).cumsum(-1)
    sloping = (flats[..., None] != torch.arange(POINTS)).all(-2)
    rise = slope = torch.zeros(len(keys))
    rises = [rise] * (START_PAD + 1)
    for nudge, slopes in zip(nudges.T[len(rises) :], sloping.T[len(rises) :], strict=True):
        slope = torch.where(slopes, 0.8 * slope - 0.01 * rise.sign() + nudge, slope)
        rises.append(rise := rise + slope * slopes)
    return LEVEL + torch.stack(rises, -1)
