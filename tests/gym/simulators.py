"""Environments as strangers write them."""

from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

ONES = np.ones(2, np.float32)


class Simulator(gymnasium.Env):
    """It counts its live instances, logs its actions, and returns what the test asks for."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Box(-1, 1, (1,))
    capacity, alive, most, made = 1000, 0, 0, 0
    actions: ClassVar[list]

    def __init__(self, level=0):
        kind = type(self)
        if kind.alive >= kind.capacity:
            raise RuntimeError("the port is taken")
        kind.alive, kind.made = kind.alive + 1, kind.made + 1
        kind.most = max(kind.most, kind.alive)

    def close(self):
        type(self).alive -= 1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.start()

    def step(self, action):
        self.actions.append(action)
        return self.answer(action)

    def start(self):
        return ONES, {}

    def answer(self, action):
        return ONES, -abs(float(action[0]) - 0.5), False, False, {}


def register(monkeypatch, **attributes):
    """A Simulator with these attributes, as Sim-v0."""
    kind = type("Sim", (Simulator,), {"actions": [], **attributes})
    spec = gymnasium.envs.registration.EnvSpec("Sim-v0", kind, max_episode_steps=3)
    monkeypatch.setitem(gymnasium.registry, "Sim-v0", spec)
    return kind
