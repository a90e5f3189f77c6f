"""Scenes as flat tuples, which are quick to compare, to look up and to move."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from envs_torch.scene import Box, Disc, Image, Line, Point, Polygon, Scene, Shape, Text, Trail

# `(kind, color, overlay, content, *lengths)`, with these contents and lengths:
#   disc     ""            x, y, radius
#   box      ""            x, y, width, height, rounding
#   polygon  ""            x, y, x, y, ...
#   line     ""            width, x, y, x, y, ...
#   trail    its name      x, y, width
#   text     the text      x, y, height
#   image    a PNG         x, y, width, height
#   tile     flat shapes   x, y, width, height: they are moved to its corner and cut at its edges
FlatShape = tuple[Any, ...]


class FlatScene(NamedTuple):
    size: tuple[float, ...]
    background: str
    shapes: Sequence[FlatShape]
    steps_per_second: float
    agent_spots: Sequence[Point] = ()


def flat_scene(scene: Scene) -> FlatScene:
    size = tuple(map(float, scene.size))
    shapes = [flat_shape(shape, size[1] / 20) for shape in scene.shapes]
    return FlatScene(
        size, scene.background, shapes, float(scene.steps_per_second), scene.agent_spots
    )


def flat_shape(shape: Shape, text_height: float) -> FlatShape:
    lengths: Any
    content: str | bytes = ""
    if isinstance(shape, Line):
        kind, lengths = "line", chain((shape.width,), *shape.points)
    elif isinstance(shape, Disc):
        kind, lengths = "disc", (*shape.centre, shape.radius)
    elif isinstance(shape, Box):
        kind, lengths = "box", (*shape.corner, *shape.size, shape.rounding)
    elif isinstance(shape, Polygon):
        kind, lengths = "polygon", chain(*shape.points)
    elif isinstance(shape, Trail):
        kind, content, lengths = "trail", shape.name, (*shape.point, shape.width)
    elif isinstance(shape, Text):
        height = text_height if shape.height is None else shape.height
        kind, content, lengths = "text", shape.text, (*shape.corner, height)
    elif isinstance(shape, Image):
        kind, content, lengths = "image", shape.pixels, (*shape.corner, *shape.size)
    else:
        raise TypeError(f"a scene cannot hold a {type(shape).__name__}")
    return kind, shape.color, shape.overlay, content, *map(float, lengths)
