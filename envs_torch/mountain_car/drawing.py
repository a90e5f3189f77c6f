"""The picture of a car in a valley."""

import math

from envs_torch.mountain_car.state import GOAL, LEFT_END, RIGHT_END, MountainCarState
from envs_torch.scene import Disc, Line, Point, Polygon, Scene, Shape, Text

MARGIN = 0.12
WIDTH, HEIGHT = RIGHT_END - LEFT_END + 2 * MARGIN, 1.25
BODY = (
    (-0.07, 0.02),
    (0.07, 0.02),
    (0.07, 0.045),
    (0.035, 0.052),
    (0.018, 0.08),
    (-0.045, 0.08),
    (-0.07, 0.05),
)


def draw(state: MountainCarState) -> Scene:
    position, push = float(state.position), float(state.push)
    x, y = _ground(position)
    slope = math.atan(1.35 * math.cos(3 * position))
    cos, sin = math.cos(slope), math.sin(slope)

    def on_car(ahead: float, up: float) -> Point:
        return x + ahead * cos - up * sin, y - ahead * sin - up * cos

    arrow = [on_car(0.09 * push, 0.065), on_car(0.09 * push, 0.025), on_car(0.125 * push, 0.045)]
    shapes = [
        *_valley(),
        Polygon([on_car(*point) for point in BODY], color="#4cc9f0"),
        *(Disc(on_car(side, 0.02), 0.018, color="#e6edf7") for side in (-0.04, 0.04)),
        *([Polygon(arrow, color="#3ecf8e", overlay="force")] if push else []),
        Text((0.3, 0.06), f"score {float(state.score):.0f}", 0.07, color="#e6edf7"),
    ]
    return Scene((WIDTH, HEIGHT), "#10151f", shapes)


def _ground(position: float) -> Point:
    return position - LEFT_END + MARGIN, HEIGHT - 0.55 - 0.45 * math.sin(3 * position)


def _valley() -> list[Shape]:
    road = [_ground(LEFT_END - MARGIN + WIDTH * n / 80) for n in range(81)]
    (x, y), (wall, foot) = _ground(GOAL), _ground(LEFT_END - 0.06)
    return [
        Polygon([*road, (WIDTH, HEIGHT), (0, HEIGHT)], color="#1f2939"),
        Line(road, 0.01, color="#52617a"),
        Line([(wall, foot), (wall + 0.07, foot - 0.06)], 0.018, color="#ff6b6b"),
        Line([(x, y), (x, y - 0.19)], 0.008, color="#e6edf7"),
        Polygon([(x, y - 0.19), (x + 0.1, y - 0.16), (x, y - 0.13)], color="#ffd166"),
    ]
