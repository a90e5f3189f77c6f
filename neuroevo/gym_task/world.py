"""A Gymnasium environment behind the World interface."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import flatdim
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import Observation, put
from envs_torch.scene import Box, Scene, Shape, Text
from envs_torch.settings import SettingError, require_range
from neuroevo.engines.game import Game, Runner
from neuroevo.engines.hosted import HostedWorld
from neuroevo.gym_task.actions import to_action
from neuroevo.gym_task.copy import Copy, GymState
from neuroevo.gym_task.runner import GymRunner

DEFAULT_STEPS = 1000
BARS = 32


@dataclass(frozen=True)
class GymTask(HostedWorld[GymState]):
    """Any registered Gymnasium environment.

    Observation: its own, flattened. Action: see `to_action`. Score: the sum of its rewards.
    End: it terminates or is truncated.
    """

    id: str = "CartPole-v1"
    options: dict[str, Any] = field(default_factory=dict, hash=False)  # for `gymnasium.make`
    steps: int | None = None  # by default its own time limit
    copies: int = 256  # that are alive at once

    def __post_init__(self) -> None:
        require_range(self, "copies", low=1, high=100_000)
        if self.steps is not None:
            require_range(self, "steps", low=1, high=1_000_000)
        if ":" in self.id:  # Gymnasium would import that module, also for a stored run
            raise SettingError("id", "must name no module. Register it first: docs/gymnasium.md")
        try:
            _ = self._sizes
        except Exception as error:  # an environment's constructor can raise anything
            cause = " ".join(str(error).split())
            raise SettingError("id", f"is {self.id}, which cannot be played: {cause}") from error

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {"observation": tuple(map(str, range(self._sizes[0])))}

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"action_{n}" for n in range(self._sizes[1]))

    @cached_property
    def max_steps(self) -> int:
        return self.steps or gymnasium.spec(self.id).max_episode_steps or DEFAULT_STEPS

    def runner(self, game: Game) -> Runner:
        return GymRunner(game, lambda: Copy(self._make()), self.copies)

    def reset(self, keys: Tensor, generation: int) -> GymState:
        seeds, starts = keys & (2**31 - 1), []
        for seed in seeds.tolist():
            self._copy.reach(seed, np.empty(0))
            starts.append(self._copy.figures())
        actions = torch.zeros(()).expand(len(keys), self.max_steps, len(self.outputs))
        return GymState(seeds, actions, **tree_map(lambda *rows: torch.stack(rows), *starts))

    def observe(self, state: GymState) -> Observation:
        return {"observation": state.observation}

    def step(self, state: GymState, action: Tensor, key: Tensor) -> GymState:
        self._copy.reach(int(state.seed), state.actions[: int(state.steps)].numpy(force=True))
        self._copy.step(action.numpy(force=True))
        figures = {name: x.to(action.device) for name, x in self._copy.figures().items()}
        return GymState(state.seed, put(state.actions, state.steps, action), **figures)

    def done(self, state: GymState) -> Tensor:
        return state.over

    def fitness(self, state: GymState) -> Tensor:
        return state.score

    def metrics(self, state: GymState) -> dict[str, Tensor]:
        return {"steps": state.steps, "terminated": state.terminated}

    def scene(self, state: GymState) -> Scene:
        """The first observations as bars, each squashed by tanh."""
        caption = f"{self.id}   step {int(state.steps)}   score {float(state.score):.1f}"
        shapes: list[Shape] = [Text((2, 2), caption, 4, color="#e8e8e8")]
        levels = state.observation[:BARS].nan_to_num().tanh().tolist()
        width = 96 / len(levels)
        for n, level in enumerate(levels):
            corner, size = (2 + n * width, 34 - 24 * max(level, 0)), (0.9 * width, 24 * abs(level))
            shapes.append(Box(corner, size, color="#5ab0f0" if level > 0 else "#f0925a"))
        return Scene((100, 60), "#14181f", shapes)

    @cached_property
    def _copy(self) -> Copy:
        return Copy(self._make())

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        with self._make() as env:
            inputs, outputs = flatdim(env.observation_space), flatdim(env.action_space)
            to_action(env.action_space, np.zeros(outputs))
        return inputs, outputs

    def _make(self) -> gymnasium.Env:
        return gymnasium.make(self.id, self.max_steps, disable_env_checker=True, **self.options)
