"""The rules of cart-pole swing-up."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.keyboard import Controls
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.swingup.drawing import draw
from envs_torch.swingup.state import MAX_FORCE, POLE_LENGTH, TIME_STEP, TRACK_END, SwingUpState
from envs_torch.world import Observation, World, batch_invariant

GRAVITY = 9.82
POLE_MASS = 0.5
TOTAL_MASS = 1.0
FRICTION = 0.1


@dataclass(frozen=True)
class SwingUp(World[SwingUpState]):
    """Swing a hanging pole upright by pushing its cart, and balance it in the middle of the track.

    Observation: the cart's position and velocity, and the pole's direction and spin.
    Action: the push, from -1 to 1. Score: up to 1 a step, for a high pole and a centred cart.
    End: the cart leaves the track, or time is up.
    """

    hard: bool = False  # start anywhere on the track, moving and spinning fast
    steps: int = 1000

    def __post_init__(self) -> None:
        require_range(self, "steps", low=1, high=1_000_000)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {"cart": ("position", "velocity"), "pole": ("cos", "sin", "spin")}

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("push",)

    @property
    def max_steps(self) -> int:
        return self.steps

    @property
    def controls(self) -> Controls:
        keys = {"ArrowLeft": "push left", "ArrowRight": "push right"}
        return Controls(keys, _push_by_keys, steps_per_second=40)

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> SwingUpState:
        if self.hard:
            spread = torch.tensor([TRACK_END, 10.0, math.pi / 2, 10.0])
            offsets = random.uniform(keys, (4,), -spread, spread)
        else:
            offsets = 0.2 * random.normal(keys, (4,))
        position, velocity, tilt, spin = offsets.unbind(-1)
        zero = torch.zeros(len(keys))
        return SwingUpState(position, velocity, math.pi + tilt, spin, force=zero, score=zero)

    def observe(self, state: SwingUpState) -> Observation:
        return {
            "cart": torch.stack([state.position, state.velocity]),
            "pole": torch.stack([state.angle.cos(), state.angle.sin(), state.spin]),
        }

    def step(self, state: SwingUpState, action: Tensor, key: Tensor) -> SwingUpState:
        force = MAX_FORCE * action[0].clamp(-1, 1)
        acceleration, spin_acceleration = _accelerations(state, force)
        position = state.position + TIME_STEP * state.velocity
        angle = state.angle + TIME_STEP * state.spin
        reward = (1 + angle.cos()) / 2 * torch.cos(position * (math.pi / 2 / TRACK_END))
        return SwingUpState(
            position=position,
            velocity=state.velocity + TIME_STEP * acceleration,
            angle=angle,
            spin=state.spin + TIME_STEP * spin_acceleration,
            force=force,
            score=state.score + reward,
        )

    def done(self, state: SwingUpState) -> Tensor:
        return state.position.abs() > TRACK_END

    def fitness(self, state: SwingUpState) -> Tensor:
        return state.score

    def metrics(self, state: SwingUpState) -> dict[str, Tensor]:
        off_track = self.done(state)
        return {"off_track": off_track, "upright": ~off_track & (state.angle.cos() > 0.95)}

    def scene(self, state: SwingUpState) -> Scene:
        return draw(state)


def _accelerations(state: SwingUpState, force: Tensor) -> tuple[Tensor, Tensor]:
    """Of the cart and of the angle, for a uniform rod hinged on the cart."""
    sin, cos = state.angle.sin(), state.angle.cos()
    push = force - FRICTION * state.velocity
    whirl = POLE_MASS * POLE_LENGTH * state.spin**2 * sin
    inertia = 4 * TOTAL_MASS - 3 * POLE_MASS * cos**2
    cart = 4 * push + (3 * POLE_MASS * GRAVITY * sin * cos - 2 * whirl)
    pole = 6 * cos * push + (6 * TOTAL_MASS * GRAVITY * sin - 3 * whirl * cos)
    return cart / inertia, pole / (POLE_LENGTH * inertia)


def _push_by_keys(state: SwingUpState, keys: Collection[str]) -> Tensor:
    return torch.tensor([float("ArrowRight" in keys) - float("ArrowLeft" in keys)])
