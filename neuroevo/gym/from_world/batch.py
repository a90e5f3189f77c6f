"""A world's episodes, stepped from outside as one batch of torch ops."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import World, random
from neuroevo.plain import playable
from neuroevo.rendering.painter import Painter

PIXELS = 400


class EpisodeBatch:
    """Episodes of one of a world's variants, stepped together."""

    def __init__(self, world: World, keys: Tensor, limit: int | None = None) -> None:
        self.world = playable(world)
        self._limit = min(world.max_steps, limit or world.max_steps)
        self._state, self._keys = self._start(keys)
        self._steps = torch.zeros(len(keys), dtype=torch.int32)
        self._score = torch.zeros(len(keys), dtype=torch.float64)
        self._painters: dict[int, Painter] = {}

    def restart(self, rows: Tensor, keys: Tensor) -> None:
        old = self._state, self._keys
        new = tree_map(lambda a, b: a.index_put((rows,), b), old, self._start(keys))
        self._state, self._keys = new
        self._steps[rows], self._score[rows] = 0, 0
        for row in rows.tolist():
            self._painters.pop(row, None)

    def observe(self) -> Tensor:
        seen = torch.vmap(self.world.observe)(self._state)
        blank = torch.zeros(len(self._keys), *agent_axis(self.world), 0)
        return torch.cat([blank, *(seen[group] for group in self.world.inputs)], -1)

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The rewards, which add up to the fitness; who has terminated; and who is truncated."""
        keys = random.fold(self._keys, 2 * self._steps)  # the engines' keys for the world
        self._state = torch.vmap(self.world.step)(self._state, actions, keys)
        self._steps += 1
        fitness = torch.vmap(self.world.fitness)(self._state).double()
        before, self._score = self._score, fitness.reshape(len(keys), -1).mean(1)
        terminated = torch.vmap(self.world.done)(self._state)
        return self._score - before, terminated, ~terminated & (self._steps >= self._limit)

    def metrics(self, row: int) -> dict[str, float]:
        return {name: float(x) for name, x in self.world.metrics(self.state(row)).items()}

    def render(self, row: int) -> np.ndarray:
        scene = self.world.scene(self.state(row))
        painter = self._painters.setdefault(row, Painter(scene.size, PIXELS))
        return np.array(painter.paint(scene))

    def state(self, row: int) -> Any:
        return tree_map(lambda leaf: leaf[row], self._state)

    def _start(self, keys: Tensor) -> tuple[Any, Tensor]:
        reset_keys, play_keys = random.split(keys, 2)
        return self.world.reset(reset_keys, 1), play_keys


def agent_axis(world: World) -> tuple[int, ...]:
    return (world.agents,) if world.agents else ()
