"""What slime volleyball's rules and picture share. x is 0 at the fence, and y points up."""

from typing import NamedTuple

from torch import Tensor

WALL, GROUND, CEILING = 24.0, 1.5, 48.0
FENCE_RADIUS, FENCE_HEIGHT = 0.5, 3.5  # half its width, and the height of the disc on its top
SLIME_RADIUS, BALL_RADIUS = 1.5, 0.5
LIVES = 5
STEPS_PER_SECOND = 30


class Body(NamedTuple):
    x: Tensor
    y: Tensor
    vx: Tensor
    vy: Tensor

    def mirrored(self) -> "Body":
        return Body(-self.x, self.y, -self.vx, self.vy)


class Court(NamedTuple):
    right: Body
    left: Body  # mirrored, so both slimes move by one rule
    ball: Body

    def mirrored(self) -> "Court":
        return Court(self.left, self.right, self.ball.mirrored())


class VolleyState(NamedTuple):
    court: Court
    seen: Court  # by the players: it lags a step behind when a point is scored
    wait: Tensor  # steps until the ball is served
    won: Tensor  # points, by the right slime
    lost: Tensor
    missed: Tensor  # the right slime's distances from the balls that it let drop, less the left's
    baseline_memory: Tensor  # unused unless the baseline is the opponent
