"""The rules of the acrobot, with the equations of Sutton and Barto's book."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.acrobot.drawing import draw
from envs_torch.acrobot.state import AcrobotState
from envs_torch.geometry import wrap_angle
from envs_torch.integration import Values, runge_kutta
from envs_torch.keyboard import Controls
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.three_way import chosen_push, scores_by_keys
from envs_torch.world import Observation, World, batch_invariant

GRAVITY = 9.8
TIME_STEP = 0.2
MAX_SHOULDER_SPIN, MAX_ELBOW_SPIN = 4 * math.pi, 9 * math.pi
# Each link has a mass of 1 at its middle, and an inertia of 1 about that. So about its joint:
LINK_INERTIA = 1.25


@dataclass(frozen=True)
class Acrobot(World[AcrobotState]):
    """Swing two links up by a motor at the elbow alone, as in Gymnasium's Acrobot-v1.

    Observation: the cosine and sine of both joints' angles, and their spins.
    Action: the torque with the highest score. Score: -1 for each step that falls short.
    End: the tip is a link's length above the shoulder, or time is up.
    """

    steps: int = 500

    TWIN: ClassVar[str] = "Acrobot-v1"

    def __post_init__(self) -> None:
        require_range(self, "steps", low=1, high=1_000_000)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {"shoulder": ("cos", "sin"), "elbow": ("cos", "sin"), "spin": ("shoulder", "elbow")}

    @property
    def outputs(self) -> tuple[str, ...]:
        return "clockwise", "coast", "anticlockwise"

    @property
    def max_steps(self) -> int:
        return self.steps

    @property
    def controls(self) -> Controls:
        keys = {"ArrowLeft": "clockwise", "ArrowRight": "anticlockwise"}
        return Controls(keys, scores_by_keys, steps_per_second=8)

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> AcrobotState:
        motion, zero = random.uniform(keys, (4,), -0.1, 0.1).unbind(-1), torch.zeros(len(keys))
        return AcrobotState._make([*motion, zero, zero])

    def observe(self, state: AcrobotState) -> Observation:
        return {
            "shoulder": torch.stack([state.shoulder.cos(), state.shoulder.sin()]),
            "elbow": torch.stack([state.elbow.cos(), state.elbow.sin()]),
            "spin": torch.stack([state.shoulder_spin, state.elbow_spin]),
        }

    def step(self, state: AcrobotState, action: Tensor, key: Tensor) -> AcrobotState:
        torque = chosen_push(action)
        motion = runge_kutta(partial(_rates, torque), state[:4], TIME_STEP)
        moved = AcrobotState(
            shoulder=wrap_angle(motion[0]),
            elbow=wrap_angle(motion[1]),
            shoulder_spin=motion[2].clamp(-MAX_SHOULDER_SPIN, MAX_SHOULDER_SPIN),
            elbow_spin=motion[3].clamp(-MAX_ELBOW_SPIN, MAX_ELBOW_SPIN),
            torque=torque,
            score=state.score,
        )
        return moved._replace(score=torch.where(moved.reached, state.score, state.score - 1))

    def done(self, state: AcrobotState) -> Tensor:
        return state.reached

    def fitness(self, state: AcrobotState) -> Tensor:
        return state.score

    def metrics(self, state: AcrobotState) -> dict[str, Tensor]:
        return {"reached": state.reached}

    def scene(self, state: AcrobotState) -> Scene:
        return draw(state)


def _rates(torque: Tensor, motion: Values) -> Values:
    """Of the first four fields of a state."""
    shoulder, elbow, shoulder_spin, elbow_spin = motion
    half_sin, cos = 0.5 * elbow.sin(), elbow.cos()
    inertia, coupling = 2 * LINK_INERTIA + 1 + cos, LINK_INERTIA + 0.5 * cos
    lower_weight = 0.5 * GRAVITY * torch.sin(shoulder + elbow)
    whirl = half_sin * elbow_spin * (elbow_spin + 2 * shoulder_spin)
    load = 1.5 * GRAVITY * shoulder.sin() + lower_weight - whirl
    drive = torque + coupling / inertia * load - half_sin * shoulder_spin**2 - lower_weight
    bend = drive / (LINK_INERTIA - coupling**2 / inertia)
    return shoulder_spin, elbow_spin, -(coupling * bend + load) / inertia, bend
