"""The picture of a bird among pipes."""

import math

from envs_torch.flappy.state import (
    BIRD_HEIGHT,
    BIRD_WIDTH,
    BIRD_X,
    GROUND,
    PIPE_SPACING,
    PIPE_WIDTH,
    WIDTH,
    FlappyState,
)
from envs_torch.scene import Box, Disc, Polygon, Scene, Shape, Text

SHOWN = GROUND + 36
LIP = 14
BODY = [(15 * math.cos(n * math.tau / 14) - 2, 12 * math.sin(n * math.tau / 14)) for n in range(14)]
BEAK = [(10, -2), (17, 2), (10, 6)]
WING_UP, WING_DOWN = [(-13, 1), (-1, 1), (-11, -9)], [(-13, 0), (-1, 0), (-10, 9)]


def draw(state: FlappyState, gap: int) -> Scene:
    x, y = BIRD_X + BIRD_WIDTH / 2, float(state.y) + BIRD_HEIGHT / 2
    velocity = float(state.velocity)
    cos, sin = math.cos(velocity / 20), math.sin(velocity / 20)

    def placed(outline: list) -> list[tuple[float, float]]:
        return [(x + a * cos - b * sin, y + a * sin + b * cos) for a, b in outline]

    shapes: list[Shape] = []
    for number, top in enumerate(state.gaps.tolist()):
        shapes += _pipe(float(state.pipe_x) + number * PIPE_SPACING, top, top + gap)
    shapes += [
        Box((0, GROUND), (WIDTH, SHOWN - GROUND), color="#2a374d"),
        Polygon(placed(BODY), color="#ffd166"),
        Polygon(placed(BEAK), color="#ff6b6b"),
        Polygon(placed(WING_DOWN if velocity < -4 else WING_UP), color="#e09f3e"),
        Disc(placed([(6, -4)])[0], 2.2, color="#10151f"),
        Text((10, GROUND + 5), f"pipes {int(state.pipes)}", 20, color="#e6edf7"),
    ]
    return Scene((WIDTH, SHOWN), "#182740", shapes, 30)


def _pipe(x: float, top: float, bottom: float) -> list[Shape]:
    return [
        Box((x + 2, 0), (PIPE_WIDTH - 4, top), color="#2c9c6a"),
        Box((x + 2, bottom), (PIPE_WIDTH - 4, GROUND - bottom), color="#2c9c6a"),
        *(Box((x, y), (PIPE_WIDTH, LIP), 2, color="#3ecf8e") for y in (top - LIP, bottom)),
    ]
