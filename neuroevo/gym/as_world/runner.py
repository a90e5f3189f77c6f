"""Plays a population in copies of a Gymnasium environment."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import random
from neuroevo.engines.game import Game, Progress, Scores
from neuroevo.gym.as_world.copy import Copy, Figures, as_tensors

CPU = torch.device("cpu")
# A smaller network acts on the CPU, beside the environments: on a GPU, each step would wait for
# a copy there and a copy back.
MIN_GPU_GENES = 100_000
KEY_STEPS = 64  # the policy's keys are made for this many steps at a time
KEPT_EPISODES = 4  # the viewer may step through several side by side

Borrow = Callable[[int], AbstractContextManager[list[Copy]]]


class _Episode(NamedTuple):
    """An episode from some step to its end."""

    actions: Tensor
    moments: dict[int, tuple[Figures, Any]]  # with the memory, by step


class GymRunner:
    """The policy acts for all copies at once; they then step in turn."""

    def __init__(self, game: Game, borrow: Borrow, copies: int) -> None:
        self._game, self._borrow, self._size = game, borrow, copies
        self._episodes: dict[Any, _Episode] = {}

    def advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        """One episode after another, since only replays ask for this.

        Each is played to its end at once, so that no environment stays open while a viewer rests.
        """
        grid = progress.key.shape
        ends = [self._later(teams[at[0]], _rows(progress, at), steps) for at in np.ndindex(*grid)]
        return tree_map(lambda *leaves: _stack(leaves).unflatten(0, grid), *ends)

    def finish(self, teams: Tensor, progress: Progress) -> Scores:
        grid, home, chunks = progress.key.shape, teams.device, []
        # Only the actions that were taken are needed: the rest would be copied for each episode.
        taken = progress.state.actions[:, :, : int(progress.steps.max())]
        progress = progress._replace(state=progress.state._replace(actions=taken))
        teams, progress = _moved((teams, progress), self._device(teams))
        with self._borrow(min(self._size, grid.numel())) as copies:
            for places in torch.arange(grid.numel()).split(self._size):
                at = places // grid[1], places % grid[1]
                chunks.append(
                    self._finish(copies[: len(places)], teams[at[0]], _rows(progress, at))
                )
        return tree_map(lambda *parts: torch.cat(parts).unflatten(0, grid).to(home), *chunks)

    def _finish(self, copies: list[Copy], genomes: Tensor, progress: Progress) -> Scores:
        for _ in self._play(copies, genomes, progress):
            pass
        state = progress.state._replace(**as_tensors([one.now for one in copies], genomes.device))
        return torch.vmap(self._game.score)(progress._replace(state=state, steps=state.steps))

    def _later(self, team: Tensor, now: Progress, steps: int) -> Progress:
        if not (steps and self._game.running(now)):
            return now
        taken, name = int(now.steps), (team.numpy(force=True).tobytes(), int(now.key))
        episode = self._episodes.pop(name, None)
        if not (
            episode
            and taken + 1 in episode.moments
            and torch.equal(episode.actions[:taken], now.state.actions[:taken])
        ):
            episode = self._record(team, now)
        self._episodes = dict([*self._episodes.items(), (name, episode)][-KEPT_EPISODES:])
        figures, memory = episode.moments[min(taken + steps, next(reversed(episode.moments)))]
        changed = _rows(as_tensors([figures], team.device), 0)
        state = now.state._replace(actions=episode.actions, **changed)
        return Progress(state, _moved(memory, team.device), now.key, state.steps)

    def _record(self, team: Tensor, start: Progress) -> _Episode:
        genomes, progress = _moved(_rows((team, start), None), self._device(team))
        actions, moments = start.state.actions.numpy(force=True).copy(), {}
        with self._borrow(1) as [copy]:
            for outputs, memory in self._play([copy], genomes, progress):
                actions[copy.now.steps - 1] = outputs[0]
                moments[copy.now.steps] = copy.now, _rows(memory, 0)
        return _Episode(torch.from_numpy(actions).to(team.device), moments)

    def _play(
        self, copies: list[Copy], genomes: Tensor, progress: Progress
    ) -> Iterator[tuple[np.ndarray, Any]]:
        """Plays to the end, and gives the outputs and the memory after each step."""
        game, device, (state, memory, keys, steps) = self._game, genomes.device, progress
        starts = copies, state.seed.tolist(), state.actions.numpy(force=True), steps.tolist()
        seen = np.stack(
            [
                copy.reach(seed, actions[:taken]).observation
                for copy, seed, actions, taken in zip(*starts, strict=True)
            ]
        )

        @torch.vmap
        def act(genome: Tensor, state: Any, memory: Any, key: Tensor) -> Any:
            return game.policy.act(genome, game.world.observe(state), memory, key)

        live, fresh_keys = list(range(len(copies))), _policy_keys(keys, steps)
        while live := [row for row in live if not copies[row].now.over]:
            state = state._replace(observation=torch.tensor(seen, device=device))
            with nullcontext() if device == CPU else device:  # which slows every op
                actions, memory = act(genomes, state, memory, next(fresh_keys))
            outputs = actions.numpy(force=True)
            has_nan = np.isnan(outputs).reshape(len(copies), -1).any(1).tolist()
            for row in live:
                seen[row] = copies[row].step(outputs[row], has_nan[row]).observation
            yield outputs, memory

    def _device(self, teams: Tensor) -> torch.device:
        return teams.device if self._game.policy.genes >= MIN_GPU_GENES else CPU


def _policy_keys(keys: Tensor, steps: Tensor) -> Iterator[Tensor]:
    """Those of `Game.step`, from these steps on."""
    ahead = steps + torch.arange(KEY_STEPS, device=steps.device)[:, None]
    while True:
        yield from random.fold(keys, 2 * ahead + 1)
        ahead = ahead + KEY_STEPS


def _stack(leaves: tuple[Tensor, ...]) -> Tensor:
    """A lone episode's moments share its actions, of which a copy each would be quadratic."""
    return leaves[0][None] if len(leaves) == 1 else torch.stack(leaves)


def _moved(tree: Any, device: torch.device) -> Any:
    return tree_map(lambda leaf: leaf.to(device), tree)


def _rows(tree: Any, at: Any) -> Any:
    return tree_map(lambda leaf: leaf[at], tree)
