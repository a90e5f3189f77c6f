"""A picture of a MAP-Elites archive."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from envs_torch.scene import Box, Scene, Shape, Text

RAMP = np.array([(40, 30, 100), (35, 110, 145), (60, 175, 115), (250, 230, 60)])  # worst to best
INK, EMPTY = "#202020", "#ececec"
LEFT, TOP, SIDE, LETTERS = 18, 8, 80, 3.2
KEY_STEPS = 40


def heat_map(
    fitness: Tensor, traits: Tensor, places: Tensor, bins: int, axes: Sequence[str]
) -> Scene:
    """The best fitness in each cell of the first two axes. `places` are the traits' bins."""
    shown = fitness.isfinite() & traits[:, :2].isfinite().all(1)
    fitness, traits, places = fitness[shown], traits[shown], places[shown]
    shapes: list[Shape] = [Box((LEFT, TOP), (SIDE, SIDE), color=EMPTY)]
    if len(fitness):
        rows = bins if len(axes) > 1 else 1
        cells = places[:, 0] + (bins * places[:, 1] if len(axes) > 1 else 0)
        cells, members = cells.unique(return_inverse=True)
        best = fitness.new_full(cells.shape, -torch.inf).scatter_reduce(0, members, fitness, "amax")
        low, high = float(best.min()), float(best.max())
        width, height = SIDE / bins, SIDE / rows
        for cell, score in zip(cells.tolist(), best.tolist(), strict=True):
            corner = LEFT + cell % bins * width, TOP + SIDE - (cell // bins + 1) * height
            share = (score - low) / (high - low) if high > low else 1
            shapes.append(Box(corner, (width, height), color=_color(share)))
        shapes += _key(low, high) + _ranges(traits, len(axes))
    shapes.append(_text(LEFT + SIDE / 2 - 0.9 * len(axes[0]), TOP + SIDE + 6, axes[0]))
    shapes += [_text(2, 2, name) for name in axes[1:2]]
    return Scene((LEFT + SIDE + 24, TOP + SIDE + 12), "#ffffff", shapes)


def _ranges(traits: Tensor, axes: int) -> list[Shape]:
    bottom, low, high = TOP + SIDE, traits.amin(0).tolist(), traits.amax(0).tolist()
    labels = [_text(LEFT, bottom + 1, low[0]), _text(LEFT + SIDE - 8, bottom + 1, high[0])]
    if axes > 1:
        labels += [_text(2, bottom - LETTERS, low[1]), _text(2, TOP, high[1])]
    return labels


def _key(low: float, high: float) -> list[Shape]:
    left, step = LEFT + SIDE + 3, SIDE / KEY_STEPS
    return [
        *(
            Box((left, TOP + n * step), (4, step), color=_color(1 - n / (KEY_STEPS - 1)))
            for n in range(KEY_STEPS)
        ),
        _text(left, 2, "fitness"),
        _text(left + 5, TOP, high),
        _text(left + 5, TOP + SIDE - LETTERS, low),
    ]


def _text(x: float, y: float, words: str | float) -> Shape:
    return Text((x, y), words if isinstance(words, str) else f"{words:.4g}", LETTERS, color=INK)


def _color(share: float) -> str:
    stops = np.linspace(0, 1, len(RAMP))
    return "#" + "".join(f"{round(np.interp(share, stops, channel)):02x}" for channel in RAMP.T)
