"""The species' sizes over a run, and their picture."""

from colorsys import hsv_to_rgb
from typing import Any

import numpy as np
import torch

from envs_torch.scene import Polygon, Scene, Shape, Text

MAX_KEPT = 256  # generations; then every second one is dropped
LEFT, TOP, WIDTH, HEIGHT, LETTERS, INK = 3, 7, 154, 76, 3.2, "#202020"
GOLDEN = 0.618  # of a turn of hue, which keeps neighbours apart


class SpeciesHistory:
    def __init__(self) -> None:
        self._generations, self._stride = 0, 1
        self._kept: list[np.ndarray] = []  # each is `[2, species]`: their numbers and sizes

    def add(self, numbers: np.ndarray, sizes: np.ndarray) -> None:
        if self._generations % self._stride == 0:
            self._kept.append(np.stack([numbers, sizes]))
        if len(self._kept) > MAX_KEPT:
            self._kept, self._stride = self._kept[::2], 2 * self._stride
        self._generations += 1

    def draw(self) -> Scene:
        """A band for each species, as thick as its share of the population, the oldest on top."""
        kept = self._kept * 2 if len(self._kept) == 1 else self._kept
        numbers = np.unique(np.concatenate([own[0] for own in kept]))
        shares = np.zeros((len(numbers), len(kept)))
        for column, (own, sizes) in enumerate(kept):
            shares[np.searchsorted(numbers, own), column] = sizes / sizes.sum()
        x, bottoms = np.linspace(LEFT, LEFT + WIDTH, len(kept)), TOP + HEIGHT * shares.cumsum(0)
        shapes: list[Shape] = []
        for number, share, bottom in zip(numbers.tolist(), shares, bottoms, strict=True):
            alive = np.flatnonzero(share)
            span = slice(max(alive[0] - 1, 0), alive[-1] + 2)
            edges = (np.stack([x, y], 1)[span].tolist() for y in (bottom - HEIGHT * share, bottom))
            shapes.append(Polygon(next(edges) + next(edges)[::-1], color=_color(number)))
        last = f"generation {(len(self._kept) - 1) * self._stride + 1:,}"
        labels = {
            (LEFT, 2): "each species' share of the population",
            (LEFT, TOP + HEIGHT + 1.5): "1",
            (LEFT + WIDTH - 0.55 * LETTERS * len(last), TOP + HEIGHT + 1.5): last,
        }
        shapes += [Text(corner, text, LETTERS, color=INK) for corner, text in labels.items()]
        return Scene((2 * LEFT + WIDTH, 2 * TOP + HEIGHT), "#ffffff", shapes)

    def state_dict(self) -> dict[str, Any]:
        return {
            "generations": self._generations,
            "stride": self._stride,
            "counts": [own.shape[1] for own in self._kept],
            "kept": torch.from_numpy(np.hstack(self._kept)),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._generations, self._stride = state["generations"], state["stride"]
        self._kept = [own.numpy() for own in state["kept"].split(state["counts"], 1)]


def _color(number: int) -> str:
    channels = hsv_to_rgb(number * GOLDEN % 1, 0.55, 0.85)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)
