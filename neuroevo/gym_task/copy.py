"""One live Gymnasium environment, and the state from which it can be made again."""

from typing import NamedTuple

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import flatten
from torch import Tensor

from neuroevo.gym_task.actions import to_action


class GymState(NamedTuple):
    """An environment's own state cannot be read, so its seed and its actions stand for it."""

    seed: Tensor
    actions: Tensor  # the network's outputs, `[max_steps, outputs]`
    steps: Tensor
    observation: Tensor
    score: Tensor
    terminated: Tensor
    over: Tensor


class Copy:
    def __init__(self, env: gymnasium.Env) -> None:
        self._env = env
        self._seed: int | None = None
        self._actions: list[np.ndarray] = []

    def reach(self, seed: int, actions: np.ndarray) -> None:
        """Plays these actions from this seed, unless it has just done so."""
        same = seed == self._seed and len(actions) == len(self._actions)
        if same and (not len(actions) or np.array_equal(actions, self._actions, equal_nan=True)):
            return
        self._seed, self._actions = seed, []
        self.score, self.terminated, self.over = 0.0, False, False
        self._see(self._env.reset(seed=seed)[0])
        for outputs in actions:
            self.step(outputs)

    def step(self, outputs: np.ndarray) -> None:
        self._actions.append(outputs.copy())
        if np.isnan(outputs).any():  # many simulators raise on it; the genome ranks last instead
            self.score, self.over = np.nan, True
            return
        action = to_action(self._env.action_space, outputs)
        observation, reward, terminated, truncated, _ = self._env.step(action)
        self._see(observation)
        self.score += float(reward)
        self.terminated, self.over = bool(terminated), bool(terminated or truncated)

    def figures(self) -> dict[str, Tensor]:
        """The fields of a `GymState` that follow from its seed and its actions."""
        return {
            "steps": torch.tensor(len(self._actions), dtype=torch.int32),
            "observation": torch.from_numpy(self.observation),
            "score": torch.tensor(self.score),
            "terminated": torch.tensor(self.terminated),
            "over": torch.tensor(self.over),
        }

    def _see(self, observation: object) -> None:
        self.observation = np.array(flatten(self._env.observation_space, observation), np.float32)
