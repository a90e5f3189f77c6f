"""The picture of a pendulum."""

import math

from envs_torch.pendulum.state import MAX_TORQUE, TIME_STEP, PendulumState
from envs_torch.scene import Disc, Line, Point, Scene, Text, Trail

SIZE = 2.8
PIVOT = SIZE / 2, SIZE / 2 + 0.1


def draw(state: PendulumState) -> Scene:
    angle, effort = float(state.angle), float(state.torque) / MAX_TORQUE
    tip = _around(angle, 1)
    arc = [_around(angle + 2.4 * effort * n / 12, 0.28) for n in range(13)]
    shapes = [
        Disc(PIVOT, 1.14, color="#161d2a"),
        Disc(_around(0, 1), 0.13, color="#3ecf8e44"),
        Trail("tip", tip, 0.014, color="#ffd16633", overlay="trail"),
        Line(arc, 0.05, color="#3ecf8e", overlay="torque"),
        Line([PIVOT, tip], 0.12, color="#ffd166"),
        Disc(PIVOT, 0.035, color="#10151f"),
        Text((0.12, 0.1), f"score {float(state.score):.0f}", 0.15, color="#e6edf7"),
    ]
    return Scene((SIZE, SIZE), "#10151f", shapes, 1 / TIME_STEP)


def _around(angle: float, radius: float) -> Point:
    return PIVOT[0] - radius * math.sin(angle), PIVOT[1] - radius * math.cos(angle)
