"""How the slimes and the ball move in one step."""

import torch
from torch import Tensor

from envs_torch import branch, random
from envs_torch.volley.state import (
    BALL_RADIUS,
    CEILING,
    FENCE_HEIGHT,
    FENCE_RADIUS,
    GROUND,
    SLIME_RADIUS,
    STEPS_PER_SECOND,
    WALL,
    Body,
)

DT = 1 / STEPS_PER_SECOND
GRAVITY, RUN, JUMP, TOP_SPEED = 29.4, 17.5, 13.5, 22.5
START_X, SERVE_Y = 12.0, 12.0
PUSH = 0.1  # a ball that is hit is pushed clear in whole multiples of this
CLEARANCE = PUSH * DT  # that a ball is given from a wall, and within which a slime is on the ground


def standing(count: int) -> Body:
    """Whether a slime that runs back to a wall is stopped hangs on the last bit of x, and the
    players see that in vx. So x has 64 bits, as in the original."""
    zero = torch.zeros(count)
    return Body(zero.double() + START_X, zero + GROUND, zero, zero)


def served(key: Tensor) -> Body:
    across, up = random.split(key, 2)
    vx, vy = random.uniform(across, (), -20, 20), random.uniform(up, (), 10, 25)
    return Body(torch.zeros_like(vx), torch.full_like(vx, SERVE_Y), vx, vy)


def moved(slime: Body, buttons: Tensor) -> Body:
    forward, back, jump = (buttons > 0).float()
    vx = RUN * (back - forward)
    vy = JUMP * jump if slime.y <= GROUND + CLEARANCE else slime.vy - GRAVITY * DT
    x, y = slime.x + vx.double() * DT, slime.y + vy * DT
    nearest, farthest = FENCE_RADIUS + SLIME_RADIUS, WALL - SLIME_RADIUS
    return Body(
        x.clamp(nearest, farthest),
        y.clamp(min=GROUND),
        vx * ((nearest < x) & (x < farthest)),
        vy * (y > GROUND),
    )


def flown(ball: Body) -> Body:
    vx, vy = ball.vx, ball.vy - GRAVITY * DT
    slowing = (TOP_SPEED / (vx * vx + vy * vy).sqrt()).clamp(max=1)
    vx, vy = vx * slowing, vy * slowing
    return Body(ball.x + vx * DT, ball.y + vy * DT, vx, vy)


def off_disc(ball: Body, disc: Body, radius: float) -> Body:
    """If they overlap, the ball is pushed clear, and its velocity past the disc is reflected."""
    dx, dy, reach = ball.x - disc.x.float(), ball.y - disc.y, radius + BALL_RADIUS
    squared = dx * dx + dy * dy

    def bounced() -> Body:
        distance = squared.sqrt().clamp(min=1e-9)
        nx, ny = dx / distance, dy / distance
        push = PUSH * ((reach - distance) / PUSH).ceil()
        kick = -2 * ((ball.vx - disc.vx) * nx + (ball.vy - disc.vy) * ny)
        x, y, vx, vy = ball
        return Body(x + push * nx, y + push * ny, vx + kick * nx, vy + kick * ny)

    return branch(squared < reach * reach, bounced, lambda: ball)


def off_fence_top(ball: Body) -> Body:
    zero = torch.zeros_like(ball.x)
    return off_disc(ball, Body(zero, zero + FENCE_HEIGHT, zero, zero), FENCE_RADIUS)


def off_walls(ball: Body, last_x: Tensor) -> Body:
    """The side walls, the ceiling and the fence, which stops only a ball that comes from aside."""
    x, y, vx, vy = ball
    wall, ceiling, fence = WALL - BALL_RADIUS, CEILING - BALL_RADIUS, FENCE_RADIUS + BALL_RADIUS
    if x.abs() >= wall:
        x, vx = x.sign() * (wall - CLEARANCE), -vx
    if y >= ceiling:
        y, vy = torch.full_like(y, ceiling - CLEARANCE), -vy
    if y <= FENCE_HEIGHT and x * last_x.sign() <= fence < last_x.abs():
        x, vx = last_x.sign() * (fence + CLEARANCE), -vx
    return Body(x, y, vx, vy)
