"""The picture of a cart and its pole."""

import math

from envs_torch.scene import Box, Disc, Line, Polygon, Scene, Shape, Text, Trail
from envs_torch.swingup.state import MAX_FORCE, POLE_LENGTH, TIME_STEP, TRACK_END, SwingUpState

WIDTH, HEIGHT = 5.8, 2.2
MIDDLE, HINGE, RAIL = WIDTH / 2, 1.25, 1.43
CART = 0.22  # half its length


def draw(state: SwingUpState) -> Scene:
    x, angle = MIDDLE + float(state.position), float(state.angle)
    tip = x - POLE_LENGTH * math.sin(angle), HINGE - POLE_LENGTH * math.cos(angle)
    off_track = abs(float(state.position)) > TRACK_END
    shapes = [
        *_track(),
        Trail("tip", tip, 0.014, color="#ffd16655", overlay="trail"),
        Box((x - CART, HINGE - 0.08), (2 * CART, 0.19), 0.05, color=_cart_color(off_track)),
        *(Disc((x + side, RAIL - 0.065), 0.055, color="#e6edf7") for side in (-0.13, 0.13)),
        *(Disc((x + side, RAIL - 0.065), 0.02, color="#10151f") for side in (-0.13, 0.13)),
        *_arrow(x, float(state.force) / MAX_FORCE),
        Line([(x, HINGE), tip], 0.06, color="#ffd166"),
        Disc((x, HINGE), 0.018, color="#10151f"),
        Text((0.25, 0.16), f"score {float(state.score):.0f}", 0.17, color="#e6edf7"),
    ]
    return Scene((WIDTH, HEIGHT), "#10151f", shapes, 1 / TIME_STEP)


def _cart_color(off_track: bool) -> str:
    return "#ff6b6b" if off_track else "#4cc9f0"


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
        Disc((MIDDLE, HINGE - POLE_LENGTH), 0.08, color="#3ecf8e44"),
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
