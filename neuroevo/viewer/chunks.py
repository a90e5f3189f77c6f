"""Packs scenes for the page. A shape that several scenes of a chunk share is sent once."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any

from envs_torch.scene import Box, Disc, Line, Polygon, Scene, Shape, Text, Trail

GRID = 10_000  # lengths are whole numbers, of which this many make a scene's longer side


class ScenePacker:
    """A shape is `[style, text, *lengths]`, and a style is `[kind, color, overlay]`."""

    def __init__(self) -> None:
        self._styles: dict[tuple[Any, ...], int] = {}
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
        parts = _parts(shape)
        number = self._numbers.setdefault(parts, len(self._shapes))
        if number == len(self._shapes):
            style = self._styles.setdefault(parts[:3], len(self._styles))
            self._shapes.append([style, parts[3], *_on_grid(parts[4:], scale)])
        return number


def _parts(shape: Shape) -> tuple[Any, ...]:
    """The style, the text and the lengths in one flat tuple, which is quick to look up."""
    color, overlay = shape.color, shape.overlay
    if isinstance(shape, Disc):
        return "disc", color, overlay, "", *shape.centre, shape.radius
    if isinstance(shape, Line):
        return "line", color, overlay, "", shape.width, *chain(*shape.points)
    if isinstance(shape, Box):
        return "box", color, overlay, "", *shape.corner, *shape.size, shape.rounding
    if isinstance(shape, Polygon):
        return "polygon", color, overlay, "", *chain(*shape.points)
    if isinstance(shape, Trail):
        return "trail", color, overlay, shape.name, *shape.point, shape.width
    if isinstance(shape, Text):
        return "text", color, overlay, shape.text, *shape.corner, shape.height
    raise TypeError(f"a scene cannot hold a {type(shape).__name__}")


def _on_grid(lengths: Iterable[float], scale: float) -> list[int | None]:
    return [round(scale * float(length)) if math.isfinite(length) else None for length in lengths]
