"""Packs scenes for the page. A shape that several scenes of a chunk share is sent once."""

import base64
import hashlib
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from neuroevo.rendering.flat import FlatScene, FlatShape

GRID = 10_000  # lengths are whole numbers, of which this many make a scene's longer side


class ScenePacker:
    """A shape is `[style, content, *lengths]`, and a style is `[kind, color, overlay]`.

    An image's content is its name in the table of `images`, and a tile's is its runs.
    """

    def __init__(self) -> None:
        self._styles: dict[tuple[Any, ...], int] = {}
        self._numbers: dict[float, dict[FlatShape, int]] = {}  # by scale
        self._shapes: list[list[Any]] = []
        self._images: dict[str, str] = {}

    def pack(self, scene: FlatScene) -> dict[str, Any]:
        scale = GRID / max(scene.size)
        return {
            "size": _on_grid(scene.size, scale),
            "background": scene.background,
            "pace": scene.steps_per_second,
            "runs": self._runs(scene.shapes, scale),
            "agents": [_on_grid(list(map(float, spot)), scale) for spot in scene.agent_spots],
        }

    def tables(self) -> dict[str, Any]:
        return {"styles": list(self._styles), "shapes": self._shapes, "images": self._images}

    def _runs(self, shapes: Iterable[FlatShape], scale: float) -> list[int]:
        """The first and last number of each run of consecutive shapes."""
        runs: list[int] = []
        numbers = self._numbers.setdefault(scale, {})
        for shape in shapes:
            if (number := numbers.get(shape)) is None:
                number = numbers[shape] = self._add(shape, scale)
            if runs and runs[-1] == number - 1:
                runs[-1] = number
            else:
                runs += number, number
        return runs

    def _add(self, shape: FlatShape, scale: float) -> int:
        content = shape[3]
        if shape[0] == "tile":
            content = self._runs(content, scale)
        elif shape[0] == "image":
            content, encoded = _named(content)
            self._images[content] = encoded
        style = self._styles.setdefault(shape[:3], len(self._styles))
        self._shapes.append([style, content, *_on_grid(shape[4:], scale)])
        return len(self._shapes) - 1


@lru_cache(maxsize=16)
def _named(png: bytes) -> tuple[str, str]:
    return hashlib.sha256(png).hexdigest()[:16], base64.b64encode(png).decode()


def _on_grid(lengths: Sequence[float], scale: float) -> list[int | None]:
    return [round(scale * length) if math.isfinite(length) else None for length in lengths]
