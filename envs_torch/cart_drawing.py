"""The picture of a cart on a track, for the worlds that balance poles on one. In metres."""

import math
from collections.abc import Sequence

from envs_torch.scene import Box, Disc, Line, Point, Polygon, Scene, Shape, Text

TRACK_END = 2.4  # on either side of the middle
WIDTH, HEIGHT = 5.8, 2.2
MIDDLE, HINGE, RAIL = WIDTH / 2, 1.25, 1.43
CART = 0.22  # half its length
BACKGROUND = "#10151f"


def hinge(position: float) -> Point:
    return MIDDLE + position, HINGE


def tip(base: Point, lean: float, length: float) -> Point:
    """`lean` is clockwise from upright."""
    return base[0] + length * math.sin(lean), base[1] - length * math.cos(lean)


def pole(base: Point, lean: float, length: float, color: str, width: float = 0.06) -> list[Shape]:
    return [
        Line([base, tip(base, lean, length)], width, color=color),
        Disc(base, 0.3 * width, color=BACKGROUND),
    ]


def lean_limits(base: Point, limit: float, length: float) -> Shape:
    """The wedge that a pole must stay in."""
    arc = [tip(base, limit * n / 6, length) for n in range(-6, 7)]
    return Polygon([base, *arc], color="#3ecf8e1c", overlay="limits")


def cart_scene(
    position: float,
    push: float,
    failed: bool,
    behind: Sequence[Shape],
    poles: Sequence[Shape],
    caption: str,
    steps_per_second: float,
) -> Scene:
    """`push` is from -1 to 1."""
    x, color = MIDDLE + position, "#ff6b6b" if failed else "#4cc9f0"
    shapes = [
        *_track(),
        *behind,
        Box((x - CART, HINGE - 0.08), (2 * CART, 0.19), 0.05, color=color),
        *(Disc((x + side, RAIL - 0.065), 0.055, color="#e6edf7") for side in (-0.13, 0.13)),
        *(Disc((x + side, RAIL - 0.065), 0.02, color=BACKGROUND) for side in (-0.13, 0.13)),
        *_arrow(x, push),
        *poles,
        Text((0.25, 0.16), caption, 0.17, color="#e6edf7"),
    ]
    return Scene((WIDTH, HEIGHT), BACKGROUND, shapes, steps_per_second)


def _track() -> list[Shape]:
    end = TRACK_END + CART
    ticks = [MIDDLE + TRACK_END * n / 6 for n in range(-6, 7)]
    return [
        Box((0, RAIL), (WIDTH, HEIGHT - RAIL), color="#161d2a"),
        *(Line([(x, RAIL), (x, RAIL + 0.08)], 0.014, color="#2a374d") for x in ticks),
        Line([(MIDDLE - end, RAIL), (MIDDLE + end, RAIL)], 0.03, color="#52617a"),
        *(
            Line([(x, RAIL), (x, HINGE - 0.08)], 0.05, color="#ff6b6b")
            for x in (MIDDLE - end - 0.025, MIDDLE + end + 0.025)
        ),
    ]


def _arrow(x: float, push: float) -> list[Shape]:
    if not abs(push) > 0.05:
        return []
    side = math.copysign(1, push)
    start, y = x + side * (CART + 0.05), HINGE + 0.015
    end = start + 0.4 * push
    head = [(end + side * 0.09, y), (end, y - 0.055), (end, y + 0.055)]
    return [
        Line([(start, y), (end, y)], 0.03, color="#3ecf8e", overlay="force"),
        Polygon(head, color="#3ecf8e", overlay="force"),
    ]
