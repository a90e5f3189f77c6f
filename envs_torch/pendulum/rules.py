"""The rules of the inverted pendulum."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.geometry import wrap_angle
from envs_torch.keyboard import Controls
from envs_torch.pendulum.drawing import draw
from envs_torch.pendulum.state import MAX_TORQUE, TIME_STEP, PendulumState
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.world import Observation, World, batch_invariant

MAX_SPIN = 8.0


@dataclass(frozen=True)
class Pendulum(World[PendulumState]):
    """Swing a rod of 1 kg and 1 m upright and hold it there, as in Gymnasium's Pendulum-v1.

    Observation: the cosine and sine of its angle, and its spin. Action: the torque, from -2 to 2.
    Score: a cost each step for angle, spin and torque. End: time is up.
    """

    gravity: float = 10.0
    steps: int = 200

    TWIN: ClassVar[str] = "Pendulum-v1"

    def __post_init__(self) -> None:
        require_range(self, "gravity", low=0, high=1000)
        require_range(self, "steps", low=1, high=1_000_000)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {"angle": ("cos", "sin"), "motion": ("spin",)}

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("torque",)

    @property
    def max_steps(self) -> int:
        return self.steps

    @property
    def controls(self) -> Controls:
        return Controls({"ArrowLeft": "anticlockwise", "ArrowRight": "clockwise"}, _turn_by_keys)

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> PendulumState:
        spread = torch.tensor([math.pi, 1.0])
        angle, spin = random.uniform(keys, (2,), -spread, spread).unbind(-1)
        zero = torch.zeros(len(keys))
        return PendulumState(angle, spin, torque=zero, score=zero)

    def observe(self, state: PendulumState) -> Observation:
        direction = torch.stack([state.angle.cos(), state.angle.sin()])
        return {"angle": direction, "motion": state.spin[None]}

    def step(self, state: PendulumState, action: Tensor, key: Tensor) -> PendulumState:
        torque = action[0].clamp(-MAX_TORQUE, MAX_TORQUE)
        cost = state.angle**2 + 0.1 * state.spin**2 + 0.001 * torque**2
        acceleration = 1.5 * self.gravity * state.angle.sin() + 3 * torque
        spin = (state.spin + TIME_STEP * acceleration).clamp(-MAX_SPIN, MAX_SPIN)
        return PendulumState(
            wrap_angle(state.angle + TIME_STEP * spin), spin, torque, state.score - cost
        )

    def done(self, state: PendulumState) -> Tensor:
        return torch.zeros_like(state.angle, dtype=torch.bool)

    def fitness(self, state: PendulumState) -> Tensor:
        return state.score

    def metrics(self, state: PendulumState) -> dict[str, Tensor]:
        return {"upright": (state.angle.abs() < 0.3) & (state.spin.abs() < 1)}

    def scene(self, state: PendulumState) -> Scene:
        return draw(state)


def _turn_by_keys(state: PendulumState, keys: Collection[str]) -> Tensor:
    return torch.tensor([MAX_TORQUE * (("ArrowLeft" in keys) - ("ArrowRight" in keys))])
