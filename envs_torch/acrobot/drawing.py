"""The picture of an acrobot."""

import math

from envs_torch.acrobot.state import GOAL_HEIGHT, AcrobotState
from envs_torch.scene import Box, Disc, Line, Point, Scene, Text, Trail

SIZE = 4.6
SHOULDER = SIZE / 2, SIZE / 2


def draw(state: AcrobotState) -> Scene:
    upper, lower = float(state.shoulder), float(state.shoulder + state.elbow)
    elbow = _from(SHOULDER, upper, 1)
    tip, goal = _from(elbow, lower, 1), SHOULDER[1] - GOAL_HEIGHT
    arc = [_from(elbow, lower + 0.2 * float(state.torque) * n, 0.28) for n in range(9)]
    shapes = [
        Box((0, 0), (SIZE, goal), color="#3ecf8e44" if state.reached else "#3ecf8e14"),
        Line([(0, goal), (SIZE, goal)], 0.025, color="#3ecf8e"),
        Trail("tip", tip, 0.018, color="#ffd16633", overlay="trail"),
        Line(arc, 0.06, color="#3ecf8e", overlay="torque"),
        Line([SHOULDER, elbow], 0.16, color="#4cc9f0"),
        Line([elbow, tip], 0.16, color="#ffd166"),
        *(Disc(joint, 0.045, color="#10151f") for joint in (SHOULDER, elbow)),
        Text((0.2, 0.16), f"score {float(state.score):.0f}", 0.24, color="#e6edf7"),
    ]
    return Scene((SIZE, SIZE), "#10151f", shapes, steps_per_second=15)


def _from(start: Point, angle: float, length: float) -> Point:
    return start[0] + length * math.sin(angle), start[1] + length * math.cos(angle)
