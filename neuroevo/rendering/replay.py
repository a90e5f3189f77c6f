"""The states of one test episode."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import TreeSpec, tree_flatten, tree_map

from envs_torch import World
from envs_torch.scene import Scene
from neuroevo import text
from neuroevo.engines import Engine, Progress, Scores
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.hardware import Engines
from neuroevo.rendering.legend import with_lines_below
from neuroevo.subjects import Subject, inline
from neuroevo.subjects.evaluation import Trial
from neuroevo.subjects.lineup import Lineup, without_folders

FUSED_BOOKMARK_STEPS = 128
BATCHED_BOOKMARK_STEPS = 8
SMALL_FIELD = 32  # numbers
RECENT_STEPS = 8  # that are kept besides, so that the next one costs little


@dataclass(frozen=True)
class Replay:
    """The `states` of one episode. A notebook shows its `gif`."""

    world: World
    states: Sequence[Any]
    gif: bytes | None = None
    lineup: Lineup | None = None  # of a subject that meets others
    scores: tuple[float, ...] = ()  # of each of its seats

    @classmethod
    def of(cls, recording: "Recording", lineup: Lineup) -> Self:
        recording.run_on()
        if not lineup.seating:
            return cls(recording.game.world, recording)
        scores = tuple(recording.scores().fitness.flatten().tolist())
        return cls(recording.game.world, recording, None, lineup, scores)

    def __repr__(self) -> str:
        return f"<Replay of {self._caption()}>"

    def _repr_html_(self) -> str:
        picture = inline.image(self.gif, "image/gif", "The episode") if self.gif else ""
        return inline.block(picture, inline.line(self._caption()))

    def _caption(self) -> str:
        name = type(getattr(self.world, "written", self.world)).__name__
        return f"{name}: {self.outcome()}"

    def outcome(self) -> str:
        seats = zip(self.lineup.seats if self.lineup else (), self.scores, strict=True)
        each = ", ".join(f"{text.number(own)} for {who} as {side}" for (side, who), own in seats)
        steps = text.plural(len(self.states) - 1, "step")
        return f"{steps}, fitness {each or text.number(self.fitness)}"

    def scene(self, step: int) -> Scene:
        scene = self.world.scene(self.states[step])
        seats = without_folders(self.lineup.seats) if self.lineup else []
        if len({seat.label for seat in seats}) < 2:
            return scene
        return with_lines_below(scene, [f"{side}: {label}" for side, label in seats])

    @property
    def fitness(self) -> float:
        if self.lineup and self.lineup.seat is not None:
            return self.scores[self.lineup.seat]
        return float(self.world.fitness(self.states[-1]).float().mean())


class Recording(Sequence[Any]):
    """The states of the last episode of `keys`, on the CPU, as far as `run_on` has played it.

    Given rows of genomes, each is a member that plays the episode by itself. A fused kernel replays
    a hundred steps faster than Python can store them, so only bookmarks are kept. Of a lone genome
    on the batched engine, all states are.
    """

    def __init__(self, engine: Engine, genomes: Tensor, keys: Tensor) -> None:
        turn = (len(keys) - 1) % len(engine.games)
        self.game, self._runner = engine.games[turn], engine.runners[turn]
        rows = torch.atleast_2d(genomes).to(engine.device)
        *agents, _ = self.game.team_shape
        self._teams = rows[:, None].expand(-1, *agents, -1) if agents else rows
        batched = 1 if len(rows) == 1 else BATCHED_BOOKMARK_STEPS
        self._spacing = FUSED_BOOKMARK_STEPS if engine.name == "fused" else batched
        start = engine.reset(keys[-1 - turn :]).starts[turn]
        self._bookmarks = [self.game.begin(self._teams, *start)]
        self._recent: dict[int, Progress] = {}  # by step
        self._leaves = lru_cache(RECENT_STEPS)(self._state_leaves)
        self.steps = 0
        self.ended = False

    def run_on(self, seconds: float = math.inf) -> None:
        """Plays further, to the end or for about this long."""
        deadline = time.perf_counter() + seconds
        while not self.ended and time.perf_counter() < deadline:
            mark = self._runner.advance(self._teams, self._bookmarks[-1], self._spacing)
            self._bookmarks.append(mark)
            reached = int(mark.steps.max())
            self.steps, self.ended = reached, reached < self.steps + self._spacing

    def scores(self) -> Scores:
        """`[members, 1]`, once it has ended."""
        return tree_map(Tensor.cpu, self._runner.finish(self._teams, self._bookmarks[-1]))

    def moment(self, step: int) -> Progress:
        """The first member's."""
        return tree_map(lambda leaf: leaf[0, 0].cpu(), self._progress(step))

    def moments(self, steps: Sequence[int]) -> Progress | None:
        """The first member's, stacked, if one launch of a kernel can give them."""
        if not isinstance(self._runner, FusedRunner):
            return None
        wanted, device = torch.tensor(steps, dtype=torch.int32), self._teams.device
        marks, which = (wanted // self._spacing).unique(return_inverse=True)

        def stacked(*leaves: Tensor) -> Tensor:
            if all(leaf.data_ptr() == leaves[0].data_ptr() for leaf in leaves):  # it never changes
                return leaves[0][:1].expand(1, len(steps), *leaves[0].shape[2:])
            return torch.cat([leaf[:1] for leaf in leaves], 1)[:, which.to(device)]

        starts = tree_map(stacked, *(self._bookmarks[mark] for mark in marks.tolist()))
        beyond = (wanted % self._spacing).to(device)[None]
        reached = self._runner.play(self._teams[:1], starts, beyond)[1]
        return tree_map(lambda leaf: leaf[0].cpu(), reached)

    def state(self, step: int, member: int = 0) -> Any:
        leaves, structure = self._leaves(step)
        return structure.unflatten([leaf[member].cpu() for leaf in leaves])

    def numbers(self, step: int) -> np.ndarray:
        """`[members, numbers]`: the fields of their states that are not large."""
        rows = [
            leaf.reshape(len(leaf), -1)
            for leaf in self._leaves(step)[0]
            if leaf[0].numel() <= SMALL_FIELD
        ]
        return np.hstack([np.empty((len(self._teams), 0)), *(row.cpu().double() for row in rows)])

    def _state_leaves(self, step: int) -> tuple[list[Tensor], TreeSpec]:
        leaves, structure = tree_flatten(self._progress(step).state)
        return [leaf[:, 0] for leaf in leaves], structure

    def _progress(self, step: int) -> Progress:
        if self.ended and step == self.steps:
            return self._bookmarks[-1]
        marked = step - step % self._spacing
        known = max((near for near in self._recent if marked <= near <= step), default=marked)
        progress = self._recent.get(known) or self._bookmarks[step // self._spacing]
        if known < step:
            progress = self._runner.advance(self._teams, progress, step - known)
            self._recent = dict([*self._recent.items(), (step, progress)][-RECENT_STEPS:])
        return progress

    def __len__(self) -> int:
        return self.steps + 1

    def __getitem__(self, index: Any) -> Any:
        step = range(len(self))[index]
        return [self[one] for one in step] if isinstance(step, range) else self.state(step)


def record_episode(subject: Subject, trial: Trial, engines: Engines, episode: int = 1) -> Replay:
    """The very episode that an evaluation scores in this place, counting from 1."""
    lineup, keys = Lineup(subject), replace(trial, episodes=episode).keys
    return Replay.of(Recording(lineup.engine(trial, engines), lineup.teams(), keys), lineup)
