"""The lander's hull, legs and engines. Gymnasium gives their sizes in pixels, 30 to the metre."""

from functools import cache

import torch
from torch import Tensor

from envs_torch.geometry import direction, to_world
from envs_torch.lander.state import HEIGHT, WIDTH
from envs_torch.rigid import Bodies, Body, Revolute, System, box, polygon
from envs_torch.rigid.frames import constant
from envs_torch.rigid.twins import blended, placed_apart

OUTLINE = [(-14, 17), (-17, 0), (-17, -10), (17, -10), (17, 0), (14, 17)]
LEG_AWAY, LEG_DOWN = 20 / 30, 18 / 30
SPLAY = 0.05  # each leg's first angle, from which Gymnasium measures its limits
FEET = ("right_leg", "left_leg")
SPREAD = (-1.0, 1.0)  # the legs' throttles, which never change: their motors act as springs
MAIN_POWER, SIDE_POWER = 13.0, 0.6
MAX_PUSH = 1000.0  # in newtons along each axis, during the first step


def _leg(name: str, side: int) -> tuple[Body, Revolute]:
    limits = sorted(side * (angle - SPLAY) for angle in (0.4, 0.9))
    shape = box(4 / 30, 16 / 30, (side * LEG_AWAY, -LEG_DOWN))
    return (
        Body(name, shape, friction=0.2, color="#5ab0ff"),
        Revolute("hull", name, (0, 0), limits=limits, torque=40, speed=0.3),
    )


@cache
def system(velocity_iterations: int, position_iterations: int) -> System:
    hull = polygon((x / 30, y / 30) for x, y in OUTLINE)
    (right, right_joint), (left, left_joint) = _leg(FEET[0], 1), _leg(FEET[1], -1)
    return System(
        [Body("hull", hull, density=5, friction=0.1, color="#ffd166"), right, left],
        [right_joint, left_joint],
        velocity_iterations=velocity_iterations,
        position_iterations=position_iterations,
    )


LANDER = system(20, 20)  # for the first step, and to push, read and draw bodies


def origin(bodies: Bodies) -> Tensor:
    """The hull's point by which Gymnasium places it."""
    return LANDER.point(bodies, "hull", (0, 0))


def fired(bodies: Bodies, main: Tensor, side: Tensor, scatter: Tensor) -> Bodies:
    """After the engines' impulses, which two numbers from -1 to 1 `scatter`."""
    centre, right = origin(bodies), direction(bodies.angle[0])
    along, across = scatter * (1 / 30)
    nozzle = to_world(torch.stack([-across, -(4 / 30 + 2 * along)]), right)
    bodies = LANDER.push(bodies, "hull", -MAIN_POWER * main * nozzle, centre + nozzle)
    nozzle = to_world(torch.stack([-(3 * across + side.sign() * (12 / 30)), -along]), right)
    # Gymnasium's side engines are 17 pixels up the hull in x, and 14 in y.
    mount = right.flip(0) * constant((-17 / 30, 14 / 30), right)
    return LANDER.push(bodies, "hull", -SIDE_POWER * side.abs() * nozzle, centre + mount + nozzle)


def first_bodies(pushes: Tensor) -> Bodies:
    """After the step that Gymnasium's `reset` takes, for `[episodes, 2]` pushes from -1 to 1."""
    extremes = [_first_step(MAX_PUSH, 0.0), _first_step(0.0, MAX_PUSH)]
    return blended(_first_step(0.0, 0.0), extremes, pushes)


@cache
def _first_step(x: float, y: float) -> Bodies:
    """Gymnasium makes the legs level with the hull, and the solver pulls them into place."""
    origins = [(0, 0), (LEG_AWAY, -LEG_DOWN), (-LEG_AWAY, -LEG_DOWN)]
    places = [(WIDTH / 2 + side * LEG_AWAY, HEIGHT, -side * SPLAY) for side in (0, 1, -1)]
    bodies, dt = placed_apart(LANDER, origins, places), LANDER.settings.dt
    return LANDER.step(LANDER.push(bodies, "hull", (x * dt, y * dt)), SPREAD, None)
