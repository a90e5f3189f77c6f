"""The rules of pole balancing (Barto, Sutton and Anderson 1983)."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.cartpole.drawing import draw
from envs_torch.cartpole.state import HALF_LENGTH, TIME_STEP, CartPoleState
from envs_torch.keyboard import Controls
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.world import Observation, World, batch_invariant

GRAVITY = 9.8
POLE_MASS = 0.1
TOTAL_MASS = 1.1
FORCE = 10.0


@dataclass(frozen=True)
class CartPole(World[CartPoleState]):
    """Keep a pole upright by pushing its cart left or right, as in Gymnasium's CartPole-v1.

    Observation: the cart's position and velocity, and the pole's angle and spin.
    Action: the side with the higher score. Score: 1 a step.
    End: the pole leans 12 degrees, the cart leaves the track, or time is up.
    """

    steps: int = 500

    TWIN: ClassVar[str] = "CartPole-v1"

    def __post_init__(self) -> None:
        require_range(self, "steps", low=1, high=1_000_000)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {"cart": ("position", "velocity"), "pole": ("angle", "spin")}

    @property
    def outputs(self) -> tuple[str, ...]:
        return "left", "right"

    @property
    def max_steps(self) -> int:
        return self.steps

    @property
    def controls(self) -> Controls:
        keys = {"ArrowLeft": "push left", "ArrowRight": "push right"}
        return Controls(keys, _push_by_keys, steps_per_second=12)

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> CartPoleState:
        position, velocity, angle, spin = random.uniform(keys, (4,), -0.05, 0.05).unbind(-1)
        zero = torch.zeros(len(keys))
        return CartPoleState(position, velocity, angle, spin, push=zero, score=zero)

    def observe(self, state: CartPoleState) -> Observation:
        return {
            "cart": torch.stack([state.position, state.velocity]),
            "pole": torch.stack([state.angle, state.spin]),
        }

    def step(self, state: CartPoleState, action: Tensor, key: Tensor) -> CartPoleState:
        push = torch.where(action[1] > action[0], 1.0, -1.0)
        sin, cos = state.angle.sin(), state.angle.cos()
        share = POLE_MASS / TOTAL_MASS
        free = FORCE / TOTAL_MASS * push + share * HALF_LENGTH * state.spin**2 * sin
        spin_acceleration = (GRAVITY * sin - cos * free) / (HALF_LENGTH * (4 / 3 - share * cos**2))
        acceleration = free - share * HALF_LENGTH * spin_acceleration * cos
        return CartPoleState(
            position=state.position + TIME_STEP * state.velocity,
            velocity=state.velocity + TIME_STEP * acceleration,
            angle=state.angle + TIME_STEP * state.spin,
            spin=state.spin + TIME_STEP * spin_acceleration,
            push=push,
            score=state.score + 1,
        )

    def done(self, state: CartPoleState) -> Tensor:
        return state.failed

    def fitness(self, state: CartPoleState) -> Tensor:
        return state.score

    def metrics(self, state: CartPoleState) -> dict[str, Tensor]:
        return {"balanced": ~state.failed}

    def scene(self, state: CartPoleState) -> Scene:
        return draw(state)


def _push_by_keys(state: CartPoleState, keys: Collection[str]) -> Tensor:
    """The cart cannot coast, so with no key it is pushed each way in turn."""
    side = ("ArrowRight" in keys) - ("ArrowLeft" in keys) or -float(state.push)
    return torch.tensor([0.0, side])
