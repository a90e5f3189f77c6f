"""The batched engine: a game under `torch.vmap`, one torch op at a time. It is the reference."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch.control import select
from neuroevo.engines.game import Game, Progress, Scores

CHUNK_BYTES = 2**27  # of genes and state; a step's temporaries take several times as much
DROP_BELOW = 0.7  # finished episodes leave the batch once this share of it is still running


class BatchedRunner:
    """Steps `[teams, episodes]` at once, then only the episodes that are still running.

    With `compile`, the batch keeps its shape to the end, as CUDA graphs need.
    """

    def __init__(self, game: Game, compile: bool = False) -> None:
        self._game = game
        self._compile = compile
        self._step_grid: Callable[..., tuple[Progress, Tensor]] = _step_grid
        if compile:
            self._step_grid = torch.compile(_step_grid, mode="reduce-overhead", dynamic=False)

    def advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        with teams.device:
            return self._advance(teams, progress, steps)

    def finish(self, teams: Tensor, progress: Progress) -> Scores:
        team_bytes = sum(leaf[0].nbytes for leaf in tree_leaves(progress))
        team_bytes += teams[0].nbytes * progress.key.shape[1]
        size = max(1, CHUNK_BYTES // team_bytes)
        chunks = []
        for first in range(0, len(teams), size):
            own_teams, start = _index((teams, progress), slice(first, first + size))
            ended = self.advance(own_teams, start, self._game.world.max_steps)
            with teams.device:
                chunks.append(torch.vmap(torch.vmap(self._game.score))(ended))
        return tree_map(lambda *parts: torch.cat(parts), *chunks)

    def _advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        running = torch.vmap(torch.vmap(self._game.running))(progress)
        while steps and (live := int(running.sum())):
            if live < DROP_BELOW * running.numel() and not self._compile:
                return self._advance_survivors(teams, progress, running, steps)
            # What all teams share stays one tensor, for as long as no step changes it.
            shared = tree_map(lambda leaf: leaf.stride(0) == 0 and not self._compile, progress)
            progress, running = self._step_grid(self._game, teams, progress, running, shared)
            if self._compile:  # a CUDA graph overwrites its outputs on the next call
                progress, running = tree_map(torch.clone, (progress, running))
            steps -= 1
        return progress

    def _advance_survivors(
        self, teams: Tensor, progress: Progress, running: Tensor, steps: int
    ) -> Progress:
        where = running.nonzero(as_tuple=True)
        survivors = tree_map(lambda leaf: leaf[where][:, None], progress)
        ended = self._advance(teams[where[0]], survivors, steps)
        return tree_map(lambda old, new: old.index_put(where, new[:, 0]), progress, ended)


def _step_grid(
    game: Game, teams: Tensor, progress: Progress, running: Tensor, shared: Progress
) -> tuple[Progress, Tensor]:
    def step(team: Tensor, before: Progress, live: Tensor) -> tuple[Progress, Tensor]:
        after = select(live, game.step(team, before), before)
        return after, game.running(after)

    progress = tree_map(lambda leaf, once: leaf[0] if once else leaf, progress, shared)
    team_axes = tree_map(lambda once: None if once else 0, shared)
    over_episodes = torch.vmap(step, in_dims=(None, 0, 0))
    return torch.vmap(over_episodes, in_dims=(0, team_axes, 0))(teams, progress, running)


def _index(tree: Any, index: slice) -> Any:
    return tree_map(lambda leaf: leaf[index], tree)
