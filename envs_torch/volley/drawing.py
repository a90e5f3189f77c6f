"""The picture of two slimes on a court."""

import math

from envs_torch.scene import Box, Disc, Polygon, Scene, Shape
from envs_torch.volley.state import (
    BALL_RADIUS,
    FENCE_HEIGHT,
    FENCE_RADIUS,
    GROUND,
    LIVES,
    SLIME_RADIUS,
    STEPS_PER_SECOND,
    WALL,
    Body,
    VolleyState,
)

SHOWN = 22.0  # a serve peaks just under this
COLORS = "#ffd166", "#5aa9ff"  # of the right slime and the left
DOME = [(math.cos(n * math.pi / 16), -math.sin(n * math.pi / 16)) for n in range(17)]
Point = tuple[float, float]


def draw(state: VolleyState, agents: int) -> Scene:
    court = state.court
    ball, spots = _spot(court.ball), [_spot(court.right), _spot(court.left.mirrored())]
    fence = WALL - FENCE_RADIUS, SHOWN - FENCE_HEIGHT - FENCE_RADIUS
    shapes: list[Shape] = [
        Box(fence, (2 * FENCE_RADIUS, FENCE_HEIGHT + FENCE_RADIUS), FENCE_RADIUS, color="#8b98ad"),
        Box((0, SHOWN - GROUND), (2 * WALL, GROUND), color="#2a374d"),
    ]
    sides = zip((1, -1), spots, (state.lost, state.won), COLORS, strict=True)
    for side, spot, lost, color in sides:
        shapes += _slime(spot, side, ball, color)
        for life in range(LIVES):
            centre = WALL + side * (WALL - 1 - 1.2 * life), SHOWN - GROUND / 2
            shapes.append(Disc(centre, 0.4, color=color if life < LIVES - lost else "#182740"))
    shapes.append(Disc(ball, BALL_RADIUS, color="#ff6b6b"))
    return Scene((2 * WALL, SHOWN), "#182740", shapes, STEPS_PER_SECOND, spots[:agents])


def _spot(body: Body) -> Point:
    return WALL + float(body.x), SHOWN - float(body.y)


def _slime(spot: Point, side: int, ball: Point, color: str) -> list[Shape]:
    """Its eye is on the fence's side, and follows the ball."""
    x, y = spot
    eye = x - side * 0.45 * SLIME_RADIUS, y - 0.55 * SLIME_RADIUS
    gaze = math.atan2(ball[1] - eye[1], ball[0] - eye[0])
    return [
        Polygon([(x + SLIME_RADIUS * a, y + SLIME_RADIUS * b) for a, b in DOME], color=color),
        Disc(eye, 0.36, color="#ffffff"),
        Disc(
            (eye[0] + 0.16 * math.cos(gaze), eye[1] + 0.16 * math.sin(gaze)), 0.18, color="#10151f"
        ),
    ]
