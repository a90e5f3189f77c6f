"""Plays a population in copies of a Gymnasium environment."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map, tree_structure

from neuroevo.engines.game import Game, Progress, Scores
from neuroevo.engines.hardware import torch_threads
from neuroevo.environment_pool import borrow
from neuroevo.gym.as_world.actors import CPU, MIN_LARGE_GENES, Actor, EagerActor, Starts, actor_for
from neuroevo.gym.as_world.copy import Copy, Figures, as_tensors
from neuroevo.gym.as_world.workers import Workers, can_start_workers
from neuroevo.rules import code_digest

KEPT_EPISODES = 4  # the viewer may step through several side by side
KEPT_WORKER_SETS = 4  # of a sweep's different worlds and policies

# Its arguments are the copies to lend, and the number that are alive elsewhere.
Borrow = Callable[[int, int], AbstractContextManager[list[Copy]]]


class _Episode(NamedTuple):
    """An episode from some step to its end."""

    actions: Tensor
    moments: dict[int, tuple[Figures, list[Tensor]]]  # with the memory, by step


@dataclass(frozen=True, eq=False)
class _Player:
    """Plays parts of a launch. They are cut alike however many processes share them."""

    actor: Actor
    borrow: Borrow
    elsewhere: int = 0

    def count(self, starts: Starts) -> int:
        return -(-starts.seeds.size // self.actor.width)

    def prepare(self) -> None:
        with self.borrow(1, 0):
            pass

    def __call__(self, starts: Starts, parts: Iterable[int]) -> dict[int, list[Figures]]:
        episodes, width, ends = range(starts.seeds.size), self.actor.width, {}
        with self.borrow(min(width, len(episodes)), self.elsewhere) as copies:
            for part in parts:
                own = episodes[part * width :][:width]
                self.actor.play(copies[: len(own)], starts, own)
                ends[part] = [copy.now for copy in copies[: len(own)]]
        return ends


class GymRunner:
    """It plays in as many processes as torch has threads, itself among them."""

    def __init__(self, game: Game, borrow: Borrow, copies: int, fuse: bool) -> None:
        self._game, self._borrow, self._copies = game, borrow, copies
        self._actor = actor_for(game, copies, fuse)
        self._episodes: dict[Any, _Episode] = {}
        self._alone = False  # once a worker has failed where this process did not

    def advance(self, teams: Tensor, progress: Progress, steps: int) -> Progress:
        """One episode after another, since only replays ask for this.

        Each is played to its end at once, so that no environment stays open while a viewer rests.
        """
        grid = progress.key.shape
        ends = [self._later(teams[at[0]], _rows(progress, at), steps) for at in np.ndindex(*grid)]
        return tree_map(lambda *leaves: _stack(leaves).unflatten(0, grid), *ends)

    def finish(self, teams: Tensor, progress: Progress) -> Scores:
        grid, starts = progress.key.shape, Starts.of(teams.to(self._device(teams)), progress)
        parts = self._play(starts)
        ends = as_tensors([end for part in sorted(parts) for end in parts[part]], teams.device)
        ends = {name: rows.unflatten(0, grid) for name, rows in ends.items()}
        ended = progress._replace(state=progress.state._replace(**ends), steps=ends["steps"])
        return torch.vmap(torch.vmap(self._game.score))(ended)

    def _play(self, starts: Starts) -> dict[int, list[Figures]]:
        if starts.genomes.device != CPU:
            player = _Player(EagerActor(self._game, self._copies), self._borrow)
            return player(starts, range(player.count(starts)))
        width = self._actor.width
        others = min(torch.get_num_threads(), self._copies // width) - 1
        others = 0 if self._alone or not can_start_workers() else others
        weight = max(others * width, self._copies // (KEPT_WORKER_SETS + 1)) if others else 0
        player = _Player(self._actor, self._borrow, weight)
        count = player.count(starts)
        with torch_threads(1):
            if not others:
                return player(starts, range(count))
            # A script may change the environment's class between generations.
            kind = self, others, code_digest(self._game.world)
            with borrow(kind, lambda _: Workers(player, others), 1, self._copies, weight) as [own]:
                parts, failure = own.play(starts, count)
            # What a worker failed to play is played here. A fault of the environment then recurs.
            if missing := [part for part in range(count) if part not in parts]:
                parts |= player(starts, missing)
        if failure:
            self._alone = True
            warnings.warn(f"env=gym goes on in one process, since {failure}", stacklevel=1)
        return parts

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
        figures, leaves = episode.moments[min(taken + steps, next(reversed(episode.moments)))]
        changed = _rows(as_tensors([figures], team.device), 0)
        state = now.state._replace(actions=episode.actions, **changed)
        memory = tree_structure(now.memory).unflatten([leaf.to(team.device) for leaf in leaves])
        return Progress(state, memory, now.key, state.steps)

    def _record(self, team: Tensor, start: Progress) -> _Episode:
        starts = Starts.of(team[None].to(self._device(team)), _rows(start, (None, None)))
        actions, moments = start.state.actions.numpy(force=True).copy(), {}
        with self._borrow(1, 0) as [copy], torch_threads(1):

            def watch(outputs: np.ndarray, memory: list[Tensor]) -> None:
                actions[copy.steps - 1] = outputs
                moments[copy.steps] = copy.now, memory

            self._actor.play([copy], starts, range(1), watch)
        return _Episode(torch.from_numpy(actions).to(team.device), moments)

    def _device(self, teams: Tensor) -> torch.device:
        return teams.device if self._game.policy.genes >= MIN_LARGE_GENES else CPU


def _stack(leaves: tuple[Tensor, ...]) -> Tensor:
    """A lone episode's moments share its actions, of which a copy each would be quadratic."""
    return leaves[0][None] if len(leaves) == 1 else torch.stack(leaves)


def _rows(tree: Any, at: Any) -> Any:
    return tree_map(lambda leaf: leaf[at], tree)
