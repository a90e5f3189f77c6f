"""The batched engine: a game under `torch.vmap`, one torch op at a time. It is the reference."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch.control import select
from neuroevo.blame import AuthorError, blaming
from neuroevo.engines.game import Game, Progress, Scores
from neuroevo.engines.step_cost import MAX_OPS, StepCost
from neuroevo.errors import UserError
from neuroevo.plain import playing

CHUNK_BYTES = 2**30  # of genes, state and a step's temporaries
FEW_EPISODES = 16  # whose temporaries are not worth measuring
LARGE_TEAM_BYTES = 2**17
DROP_BELOW = 0.7  # finished episodes leave the batch once this share of it is still running
COMPILED_STEP = "a step under compile=true, where Python cannot read a tensor's value,"
WRITES_IN_PLACE = (
    "A step writes to its state in place, as by `+=`. Make a new tensor, with `x = x + y`, put or "
    "torch.where. `neuroevo check` names the line."
)


class BatchedRunner:
    """Steps `[teams, episodes]` at once, then only the episodes that are still running.

    With `compile`, the batch keeps its shape to the end, as CUDA graphs need.
    """

    def __init__(self, game: Game, compile: bool = False) -> None:
        self._game = game
        self._compile = compile
        self._cost: StepCost | None = None

    @cached_property
    def _step_grid(self) -> Callable[..., tuple[Progress, Tensor]]:
        if self._compile:
            return torch.compile(_step_grid, mode="reduce-overhead", dynamic=False)
        return _step_grid

    def advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        if self._compile and not self._costed(teams, progress).complete:
            raise UserError(
                f"compile=true unrolls every loop, which makes a step of over {MAX_OPS:,} ops "
                "here: too many for torch.compile. Leave compile out."
            )
        if self._compile:  # as every later step finds it, so that one graph serves all
            progress = tree_map(Tensor.contiguous, progress)
        with teams.device, blaming(COMPILED_STEP if self._compile else "a batched step"):
            return self._advance(teams, progress, steps)

    def finish(self, teams: Tensor, progress: Progress) -> Scores:
        def play(rows: slice, columns: slice) -> Scores:
            start = tree_map(lambda leaf: leaf[rows, columns], progress)
            ended = self.advance(teams[rows], start, self._game.world.max_steps)
            with teams.device, blaming("batched scoring"):
                return torch.vmap(torch.vmap(self._game.score))(ended)

        height, width = self._chunk_shape(teams, progress)
        bands = [
            _joined([play(rows, columns) for columns in _slices(progress.key.shape[1], width)], 1)
            for rows in _slices(len(teams), height)
        ]
        return _joined(bands, 0)

    def _chunk_shape(self, teams: Tensor, progress: Progress) -> tuple[int, int]:
        """How many teams, and how many of their episodes, fit in memory at once."""
        # The state stands before a step, after it, and among the survivors.
        episode = 4 * sum(leaf[0, 0].nbytes for leaf in tree_leaves(progress))
        if progress.key.numel() > FEW_EPISODES:
            episode += self._costed(teams, progress).peak_bytes
        episode += 0 if _stay_together(teams) else teams[0].nbytes
        width = min(progress.key.shape[1], max(1, CHUNK_BYTES // episode))
        return max(1, CHUNK_BYTES // (width * episode + teams[0].nbytes)), width

    def _costed(self, teams: Tensor, progress: Progress) -> StepCost:
        with blaming("a batched step"):
            self._cost = self._cost or StepCost(self._game, teams, progress)
        return self._cost

    def _advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        running = torch.vmap(torch.vmap(self._game.running))(progress)
        together = _stay_together(teams)
        while steps:
            kept = running.any(1) if together else running
            if not (live := int(kept.sum())):
                break
            if live < DROP_BELOW * kept.numel() and not self._compile:
                return self._advance_survivors(teams, progress, kept, steps)
            # What all teams share stays one tensor, for as long as no step changes it.
            shared = tree_map(lambda leaf: leaf.stride(0) == 0 and not self._compile, progress)
            given = tree_leaves((teams, progress))
            writes = _writes(given)
            progress, running = self._step_grid(self._game, teams, progress, running, shared)
            if _writes(given) != writes:  # which episodes that have ended would get too
                raise AuthorError(WRITES_IN_PLACE)
            if self._compile:  # a CUDA graph overwrites its outputs on the next call
                progress, running = tree_map(torch.clone, (progress, running))
            steps -= 1
        return progress

    def _advance_survivors(
        self, teams: Tensor, progress: Progress, kept: Tensor, steps: int
    ) -> Progress:
        """`kept` marks whole teams, or single episodes, which then get a row each."""
        where = kept.nonzero(as_tuple=True)
        where = where if kept.dim() == 1 else tuple(index[:, None] for index in where)
        survivors = tree_map(lambda leaf: leaf[where], progress)
        ended = self._advance(teams[where[0].flatten()], survivors, steps)
        return tree_map(lambda old, new: old.index_put(where, new), progress, ended)


def _step_grid(
    game: Game, teams: Tensor, progress: Progress, running: Tensor, shared: Progress
) -> tuple[Progress, Tensor]:
    def step(team: Tensor, before: Progress, live: Tensor) -> tuple[Progress, Tensor]:
        with nullcontext() if torch.compiler.is_compiling() else playing(live):
            after = select(live, game.step(team, before), before)
        return after, game.running(after)

    progress = tree_map(lambda leaf, once: leaf[0] if once else leaf, progress, shared)
    team_axes = tree_map(lambda once: None if once else 0, shared)
    over_episodes = torch.vmap(step, in_dims=(None, 0, 0))
    return torch.vmap(over_episodes, in_dims=(0, team_axes, 0))(teams, progress, running)


def _writes(tensors: list[Tensor]) -> int:
    return sum(tensor._version for tensor in tensors if not tensor.is_inference())


def _stay_together(teams: Tensor) -> bool:
    """A large network is far quicker on all its episodes at once than on each survivor alone."""
    return teams[0].nbytes > LARGE_TEAM_BYTES


def _slices(length: int, size: int) -> list[slice]:
    return [slice(first, first + size) for first in range(0, length, size)]


def _joined(scores: list[Scores], axis: int) -> Scores:
    return tree_map(lambda *parts: torch.cat(parts, axis), *scores)
