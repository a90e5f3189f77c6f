"""Packs scenes for the page. A shape that several scenes of a chunk share is sent once."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from envs_torch.scene import Box, Disc, Line, Point, Polygon, Scene, Shape, Text, Trail

GRID = 10_000  # lengths are whole numbers, of which this many make a scene's longer side


class ScenePacker:
    """A shape is `[style, text, *lengths]`, and a style is `[kind, color, overlay]`."""

    def __init__(self) -> None:
        self._styles: dict[tuple[str, str, str | None], int] = {}
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._shapes: list[list[Any]] = []

    def pack(self, scene: Scene) -> dict[str, Any]:
        """`runs` holds the first and last number of each run of consecutive shapes."""
        scale = GRID / float(max(scene.size))
        runs: list[int] = []
        for shape in scene.shapes:
            number = self._number(shape, scale)
            if runs and runs[-1] == number - 1:
                runs[-1] = number
            else:
                runs += number, number
        return {
            "size": _on_grid(scene.size, scale),
            "background": scene.background,
            "pace": float(scene.steps_per_second),
            "runs": runs,
            "agents": [_on_grid(spot, scale) for spot in scene.agent_spots],
        }

    def tables(self) -> dict[str, Any]:
        return {"styles": list(self._styles), "shapes": self._shapes}

    def _number(self, shape: Shape, scale: float) -> int:
        kind, text, lengths = _parts(shape)
        style = kind, shape.color, shape.overlay
        number = self._numbers.setdefault((style, text, lengths), len(self._shapes))
        if number == len(self._shapes):
            style_number = self._styles.setdefault(style, len(self._styles))
            self._shapes.append([style_number, text, *_on_grid(lengths, scale)])
        return number


def _parts(shape: Shape) -> tuple[str, str, tuple[float, ...]]:
    match shape:
        case Disc():
            return "disc", "", (*shape.centre, shape.radius)
        case Line():
            return "line", "", (shape.width, *_flat(shape.points))
        case Box():
            return "box", "", (*shape.corner, *shape.size, shape.rounding)
        case Polygon():
            return "polygon", "", tuple(_flat(shape.points))
        case Trail():
            return "trail", shape.name, (*shape.point, shape.width)
        case Text():
            return "text", shape.text, (*shape.corner, shape.height)
    raise TypeError(f"a scene cannot hold a {type(shape).__name__}")


def _flat(points: Sequence[Point]) -> Iterable[float]:
    return chain.from_iterable(points)


def _on_grid(lengths: Iterable[float], scale: float) -> list[int | None]:
    return [round(scale * float(length)) if math.isfinite(length) else None for length in lengths]
