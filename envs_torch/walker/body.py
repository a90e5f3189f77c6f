"""The walker's hull and legs. Gymnasium gives their sizes in pixels, 30 to the metre."""

import math
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from envs_torch.rigid import Bodies, Body, Revolute, System, Terrain, box, polygon
from envs_torch.rigid.twins import blended, placed_apart
from envs_torch.walker.ground import FRICTION, LEVEL, START

HULL = [(x / 30, y / 30) for x, y in [(-30, 9), (6, 9), (34, 1), (34, -8), (-30, -8)]]
HIP, LEG_WIDTH, LEG_LENGTH = -8 / 30, 8 / 30, 34 / 30
THIGH, KNEE, SHIN = (HIP - LEG_LENGTH * share for share in (0.5, 1, 1.5))
SPLAY = 0.05  # each leg's first angle, from which Gymnasium measures its hip's
ZERO_ANGLES = (-SPLAY, -1.0, SPLAY, -1.0)  # of the joints, where Gymnasium observes 0
SPEEDS, TORQUE = (4.0, 6.0, 4.0, 6.0), 80.0
SOLVING_ORDER = (3, 2, 0, 1)  # of Gymnasium's joints, in Box2D
FEET = ("far_shin", "near_shin")
MAX_PUSH = 5.0  # in newtons, during the first step
RAYS = [(math.sin(0.15 * ray), -math.cos(0.15 * ray)) for ray in range(10)]
REACH = 160 / 30


def _leg(side: str, splay: float, color: str) -> tuple[list[Body], list[Revolute]]:
    thigh, shin = f"{side}_thigh", f"{side}_shin"
    hip_limits = -0.8 + splay, 1.1 + splay
    return [
        Body(thigh, box(LEG_WIDTH, LEG_LENGTH), (0, THIGH), friction=0.2, color=color),
        Body(shin, box(0.8 * LEG_WIDTH, LEG_LENGTH), (0, SHIN), friction=0.2, color=color),
    ], [
        Revolute("hull", thigh, (0, HIP), limits=hip_limits, torque=TORQUE, speed=SPEEDS[0]),
        Revolute(thigh, shin, (0, KNEE), limits=(-1.6, -0.1), torque=TORQUE, speed=SPEEDS[1]),
    ]


@cache
def system(velocity_iterations: int, position_iterations: int) -> System:
    far, far_joints = _leg("far", -SPLAY, "#3a78b5")
    near, near_joints = _leg("near", SPLAY, "#5ab0ff")
    return System(
        [*far, Body("hull", polygon(HULL), density=5, friction=0.1, color="#ffd166"), *near],
        [[*far_joints, *near_joints][joint] for joint in SOLVING_ORDER],
        velocity_iterations=velocity_iterations,
        position_iterations=position_iterations,
    )


WALKER = system(40, 60)  # for the first step, and to read and draw bodies


def origin(bodies: Bodies) -> Tensor:
    """The hull's point by which Gymnasium places it."""
    return WALKER.point(bodies, "hull", (0, 0))


def joints(bodies: Bodies) -> tuple[Tensor, Tensor]:
    """The joints' angles and speeds, in Gymnasium's order."""
    order = [SOLVING_ORDER.index(joint) for joint in range(4)]
    return _picked(WALKER.joint_angles(bodies), order), _picked(WALKER.joint_speeds(bodies), order)


def driven(
    walker: System, bodies: Bodies, directions: Tensor, efforts: Tensor, terrain: Terrain
) -> Bodies:
    """A step later, for motors in Gymnasium's order."""
    throttles, efforts = (_picked(values, SOLVING_ORDER) for values in (directions, efforts))
    return walker.step(bodies, throttles, terrain, efforts=efforts)


def _picked(values: Tensor, order: Sequence[int]) -> Tensor:
    return torch.stack([values[n] for n in order])


def first_bodies(pushes: Tensor) -> Bodies:
    """After the step that Gymnasium's `reset` takes, for pushes from -1 to 1."""
    return blended(_first_step(0.0), [_first_step(MAX_PUSH)], pushes[:, None])


@cache
def _first_step(push: float) -> Bodies:
    """Gymnasium makes the legs half a metre too high, and the solver pulls them into place."""
    y = LEVEL + 2 * LEG_LENGTH
    far, near = ([(START, y + at - 2 * HIP, a) for at in (THIGH, SHIN)] for a in (-SPLAY, SPLAY))
    origins = [(0, THIGH), (0, SHIN), (0, 0), (0, THIGH), (0, SHIN)]
    bodies = placed_apart(WALKER, origins, [*far, (START, y, 0), *near])
    bodies = WALKER.push(bodies, "hull", (push * WALKER.settings.dt, 0))
    level = Terrain(torch.tensor([LEVEL]), friction=FRICTION)
    return WALKER.step(bodies, terrain=level, efforts=torch.zeros(4))
