"""The rules of the walker."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.keyboard import Controls
from envs_torch.rigid import Bodies, Terrain
from envs_torch.rigid.frames import constant
from envs_torch.rigid.twins import POSITION_ITERATIONS, VELOCITY_ITERATIONS, Feet
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.walker import ground
from envs_torch.walker.body import (
    FEET,
    RAYS,
    REACH,
    SPEEDS,
    WALKER,
    ZERO_ANGLES,
    driven,
    first_bodies,
    joints,
    origin,
    system,
)
from envs_torch.walker.drawing import draw
from envs_torch.walker.state import WalkerState
from envs_torch.world import Observation, World, batch_invariant

HULL = WALKER.index("hull")
PER_METRE, PER_RADIAN, PER_EFFORT, FALL = 130 / 30, 5.0, 0.028, 100.0
SHORTEST = 300  # steps, at the start of the warm-up
KEYS = {"q": "far hip", "w": "far knee", "o": "near hip", "p": "near knee"}


@dataclass(frozen=True)
class Walker(World[WalkerState]):
    """Walk to the far end of rolling ground, upright and with little effort.

    Observation: the hull's tilt and motion, each leg's joints and contact, and ten rays.
    Action: for each hip and knee, a direction and a share of its torque, from -1 to 1.
    Score: about 360 for the whole way, less the effort, and 100 less for a fall.
    End: the hull touches the ground, the walker leaves either end, or time is up.
    """

    TWIN: ClassVar[str] = "BipedalWalker-v3"

    steps: int = 1600
    # These apply in training only. A champion is judged with Gymnasium's iterations, unvaried.
    velocity_iterations: int = VELOCITY_ITERATIONS
    position_iterations: int = POSITION_ITERATIONS
    warm_up: int = 0  # generations, over which episodes lengthen and a fall's cost grows from 0
    variation: float = 0.0  # of the friction, the motors and the first motion

    def __post_init__(self) -> None:
        require_range(self, "steps", low=1, high=1_000_000)
        require_range(self, "velocity_iterations", "position_iterations", low=1, high=1000)
        require_range(self, "warm_up", low=0)
        require_range(self, "variation", low=0, high=0.9)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        leg = ("hip", "hip_speed", "knee", "knee_speed", "contact")
        return {
            "hull": ("angle", "spin", "velocity_x", "velocity_y"),
            "far_leg": leg,
            "near_leg": leg,
            "lidar": tuple(f"ray_{ray}" for ray in range(len(RAYS))),
        }

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("far_hip", "far_knee", "near_hip", "near_knee")

    @property
    def max_steps(self) -> int:
        return self.steps

    @property
    def controls(self) -> Controls:
        keys = {key: f"bend {joint}" for key, joint in KEYS.items()}
        return Controls(keys, _bend_by_keys, fused=True)

    def for_evaluation(self) -> Self:
        return replace(
            self,
            velocity_iterations=VELOCITY_ITERATIONS,
            position_iterations=POSITION_ITERATIONS,
            warm_up=0,
            variation=0.0,
        )

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> WalkerState:
        ground_keys, push_keys, friction_keys, motor_keys, motion_keys = random.split(keys, 5)
        spread = self.variation
        grown = (generation / self.warm_up) ** 2 if generation < self.warm_up else 1.0
        steps = round(SHORTEST + grown * (self.steps - SHORTEST))
        bodies = first_bodies(random.uniform(push_keys, (), -1, 1))
        motion = random.uniform(motion_keys, (len(WALKER.names), 3), -spread, spread)
        bodies = bodies._replace(
            velocity=bodies.velocity + motion[..., :2], spin=bodies.spin + motion[..., 2]
        )
        heights = ground.heights(ground_keys)
        level = Terrain(None, ground.SPACING)
        feet = torch.vmap(lambda one: Feet.in_the_air(2).after(WALKER, one, FEET, level))(bodies)
        return WalkerState(
            bodies,
            feet,
            heights,
            ground.FRICTION * random.uniform(friction_keys, (), 1 - spread, 1 + spread) ** 2,
            random.uniform(motor_keys, (4,), 1 - spread / 2, 1 + spread / 2),
            torch.full((len(keys),), FALL * grown),
            torch.full((len(keys),), steps, dtype=torch.int32),
            torch.zeros(len(keys)),
        )

    def observe(self, state: WalkerState) -> Observation:
        bodies = state.bodies
        (x, y), spin = bodies.velocity[HULL], bodies.spin[HULL]
        angles, speeds = joints(bodies)
        angles, speeds = angles - constant(ZERO_ANGLES, spin), speeds / constant(SPEEDS, spin)
        far, near = torch.stack([angles, speeds], -1).view(2, 4)
        flags = state.feet.flags.float()
        return {
            "hull": torch.stack([bodies.angle[HULL], 0.04 * spin, 0.12 * x, 0.08 * y]),
            "far_leg": torch.cat([far, flags[:1]]),
            "near_leg": torch.cat([near, flags[1:]]),
            "lidar": _rays(state) * (1 / REACH),
        }

    def step(self, state: WalkerState, action: Tensor, key: Tensor) -> WalkerState:
        terrain, efforts = _terrain(state), action.abs().clamp(max=1)
        walker = system(self.velocity_iterations, self.position_iterations)
        bodies = driven(walker, state.bodies, action.sign(), efforts * state.strengths, terrain)
        reward = _progress(bodies) - _progress(state.bodies) - PER_EFFORT * efforts.sum()
        return state._replace(
            bodies=bodies,
            feet=state.feet.after(WALKER, bodies, FEET, terrain),
            steps_left=state.steps_left - 1,
            score=state.score + torch.where(_fell(bodies), -state.fall_cost, reward),
        )

    def done(self, state: WalkerState) -> Tensor:
        return _fell(state.bodies) | _finished(state.bodies) | (state.steps_left <= 0)

    def fitness(self, state: WalkerState) -> Tensor:
        return state.score

    def metrics(self, state: WalkerState) -> dict[str, Tensor]:
        bodies = state.bodies
        distance = origin(bodies)[0] - ground.START
        return {"distance": distance, "fell": _fell(bodies), "finished": _finished(bodies)}

    def scene(self, state: WalkerState) -> Scene:
        return draw(state, _terrain(state), _rays(state))


def _terrain(state: WalkerState) -> Terrain:
    return Terrain(state.heights, ground.SPACING, friction=state.friction)


def _rays(state: WalkerState) -> Tensor:
    eye = origin(state.bodies)
    return _terrain(state).ray_distances(eye, constant(RAYS, eye), REACH).clamp(max=REACH)


def _progress(bodies: Bodies) -> Tensor:
    return PER_METRE * origin(bodies)[0] - PER_RADIAN * bodies.angle[HULL].abs()


def _fell(bodies: Bodies) -> Tensor:
    return WALKER.touching(bodies, "hull") | (origin(bodies)[0] < 0)


def _finished(bodies: Bodies) -> Tensor:
    return origin(bodies)[0] > ground.FINISH


def _bend_by_keys(state: WalkerState, keys: Collection[str]) -> Tensor:
    """A held key swings a hip forwards or bends a knee. Let go, the joint straightens."""
    held = torch.tensor([key in keys for key in KEYS])
    goals = torch.where(held, torch.tensor([0.9, -1.3] * 2), torch.tensor([-0.1, -0.1] * 2))
    return (3 * (goals - joints(state.bodies)[0])).clamp(-1, 1)
