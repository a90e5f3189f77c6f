"""The rules of the mountain car (Moore 1990)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.keyboard import Controls
from envs_torch.mountain_car.drawing import draw
from envs_torch.mountain_car.state import GOAL, LEFT_END, RIGHT_END, MountainCarState
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.three_way import chosen_push, scores_by_keys
from envs_torch.world import Observation, World, batch_invariant

FORCE = 0.001
GRAVITY = 0.0025
MAX_SPEED = 0.07


@dataclass(frozen=True)
class MountainCar(World[MountainCarState]):
    """Rock a car out of a valley that it is too weak to climb, as in Gymnasium's MountainCar-v0.

    Observation: its position and velocity. Action: the push with the highest score.
    Score: -1 a step. End: it reaches the flag, or time is up.
    """

    steps: int = 200

    TWIN: ClassVar[str] = "MountainCar-v0"

    def __post_init__(self) -> None:
        require_range(self, "steps", low=1, high=1_000_000)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {"car": ("position", "velocity")}

    @property
    def outputs(self) -> tuple[str, ...]:
        return "left", "coast", "right"

    @property
    def max_steps(self) -> int:
        return self.steps

    @property
    def controls(self) -> Controls:
        return Controls({"ArrowLeft": "push left", "ArrowRight": "push right"}, scores_by_keys)

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> MountainCarState:
        zero = torch.zeros(len(keys))
        return MountainCarState(random.uniform(keys, (), -0.6, -0.4), zero, push=zero, score=zero)

    def observe(self, state: MountainCarState) -> Observation:
        return {"car": torch.stack([state.position, state.velocity])}

    def step(self, state: MountainCarState, action: Tensor, key: Tensor) -> MountainCarState:
        push = chosen_push(action)
        acceleration = FORCE * push - GRAVITY * torch.cos(3 * state.position)
        velocity = (state.velocity + acceleration).clamp(-MAX_SPEED, MAX_SPEED)
        position = (state.position + velocity).clamp(LEFT_END, RIGHT_END)
        velocity = torch.where(position <= LEFT_END, velocity.clamp(min=0), velocity)
        return MountainCarState(position, velocity, push, state.score - 1)

    def done(self, state: MountainCarState) -> Tensor:
        return (state.position >= GOAL) & (state.velocity >= 0)

    def fitness(self, state: MountainCarState) -> Tensor:
        return state.score

    def metrics(self, state: MountainCarState) -> dict[str, Tensor]:
        return {"reached": self.done(state)}

    def scene(self, state: MountainCarState) -> Scene:
        return draw(state)
