"""Plays a population in copies of a Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import random
from neuroevo.engines.game import Game, Progress, Scores
from neuroevo.gym_task.copy import Copy


class GymRunner:
    """The policy acts for all copies at once, on its device; they then step in turn."""

    def __init__(self, game: Game, make: Callable[[], Copy], copies: int) -> None:
        self._game, self._make, self._size = game, make, copies
        self._copies: list[Copy] = []

    def advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        """One episode after another, since only replays ask for this."""

        def played(team: Tensor, now: Progress) -> Progress:
            with team.device:
                for _ in range(steps):
                    if not self._game.running(now):
                        break
                    now = self._game.step(team, now)
            return now

        grid = progress.key.shape
        ends = [played(teams[at[0]], _rows(progress, at)) for at in np.ndindex(*grid)]
        return tree_map(lambda *leaves: torch.stack(leaves).unflatten(0, grid), *ends)

    def finish(self, teams: Tensor, progress: Progress) -> Scores:
        grid, chunks = progress.key.shape, []
        for places in torch.arange(grid.numel()).split(self._size):
            at = places // grid[1], places % grid[1]
            chunks.append(self._finish(teams[at[0]], _rows(progress, at)))
        return tree_map(lambda *parts: torch.cat(parts).unflatten(0, grid), *chunks)

    def _finish(self, genomes: Tensor, progress: Progress) -> Scores:
        self._copies += [self._make() for _ in range(len(genomes) - len(self._copies))]
        copies, game = self._copies[: len(genomes)], self._game
        state, memory, keys, steps = progress
        histories = state.seed.tolist(), state.actions.numpy(force=True), steps.tolist()
        for copy, seed, actions, taken in zip(copies, *histories, strict=True):
            copy.reach(seed, actions[:taken])

        def act(genome: Tensor, state: Any, memory: Any, key: Tensor, steps: Tensor) -> Any:
            key = random.fold(key, 2 * steps + 1)  # as in `Game.step`
            return game.policy.act(genome, game.world.observe(state), memory, key)

        while live := [row for row, copy in enumerate(copies) if not copy.over]:
            seen = torch.from_numpy(np.stack([copy.observation for copy in copies]))
            state = state._replace(observation=seen.to(genomes.device))
            with genomes.device:
                actions, memory = torch.vmap(act)(genomes, state, memory, keys, steps)
            outputs, steps = actions.numpy(force=True), steps + 1
            for row in live:
                copies[row].step(outputs[row])
        ends = [copy.figures() for copy in copies]
        state = state._replace(**tree_map(lambda *x: torch.stack(x).to(genomes.device), *ends))
        return torch.vmap(game.score)(Progress(state, memory, keys, state.steps))


def _rows(progress: Progress, at: Any) -> Progress:
    return tree_map(lambda leaf: leaf[at], progress)
