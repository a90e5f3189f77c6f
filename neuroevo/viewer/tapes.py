"""Episodes in which the page can seek: a subject's, or one that a person is playing."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import Observation, World
from neuroevo.analysis.ablation import blindfold
from neuroevo.engines.game import Game, Progress
from neuroevo.errors import UserError, did_you_mean
from neuroevo.evaluation import Trial, judging_engine
from neuroevo.hardware import Engines
from neuroevo.policies import Policy
from neuroevo.rendering.replay import Replay
from neuroevo.subjects import Subject
from neuroevo.viewer.chunks import ScenePacker
from neuroevo.viewer.thoughts import Group, MindReader, figures

FUSED_BOOKMARK_STEPS = 128


class Tape(ABC):
    """`steps` have been played so far."""

    game: Game
    steps = 0
    ended = False

    @abstractmethod
    def moment(self, step: int) -> Progress: ...

    @abstractmethod
    def thoughts(self, moment: Progress, agent: int) -> list[Group]: ...

    def run_on(self, seconds: float) -> None:  # noqa: B027
        """Plays further, for about this long, if it can without a person."""

    def chunk(self, steps: Sequence[int], agent: int = 0) -> dict[str, Any]:
        """The frames at these steps, and how far the episode has got."""
        packer, frames = ScenePacker(), []
        groups: list[Group] = []
        for step in steps:
            moment = self.moment(step)
            groups = self.thoughts(moment, agent)
            scene = packer.pack(self.game.world.scene(moment.state))
            frames.append({"step": step, "values": [group.numbers() for group in groups], **scene})
        layout = [group.layout() for group in groups]
        return {"frames": frames, "layout": layout, **packer.tables(), **self.extent()}

    def replay(self) -> Replay:
        self.run_on(math.inf)
        return Replay(self.game.world, [self.moment(n).state for n in range(self.steps + 1)])

    def extent(self) -> dict[str, Any]:
        fitness = self._final_fitness if self.ended else None
        return {"steps": self.steps, "ended": self.ended, "fitness": fitness}

    @cached_property
    def _final_fitness(self) -> float | str:
        return figures(self.game, self.moment(self.steps)).numbers()[0]


class SubjectTape(Tape):
    """The very episode that an evaluation scores in this place, with the `off` inputs at zero.

    A fused kernel replays a hundred steps faster than Python can store them, so only bookmarks are
    kept. The batched engine's moments are all kept.
    """

    def __init__(
        self, subject: Subject, trial: Trial, engines: Engines, episode: int, off: Collection[str]
    ) -> None:
        inputs = subject.world.inputs
        for group in set(off) - set(inputs):
            raise UserError(f"There is no input group {group}. {did_you_mean(group, inputs)}")
        player = blindfold(subject, off) if off else subject
        engine = judging_engine(player, trial, engines)
        turn = (episode - 1) % len(engine.world.variants)
        episodes = engine.reset(replace(trial, episodes=episode).keys[-1 - turn :])
        self.game, self._runner = engine.games[turn], engine.runners[turn]
        self._teams = player.genome.to(engine.device).expand(1, *self.game.team_shape)
        self._spacing = FUSED_BOOKMARK_STEPS if engine.name == "fused" else 1
        self._bookmarks = [self.game.begin(self._teams, *episodes.starts[turn])]
        policy = replace(subject.policy, world=engine.world)  # type: ignore[type-var]
        self._reader = MindReader(Game(self.game.world, policy), subject.genome.cpu(), off)

    def run_on(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while not self.ended and time.perf_counter() < deadline:
            mark = self._runner.advance(self._teams, self._bookmarks[-1], self._spacing)
            self._bookmarks.append(mark)
            self.ended = int(mark.steps) < self.steps + self._spacing
            self.steps = int(mark.steps)

    def moment(self, step: int) -> Progress:
        bookmark, beyond = divmod(step, self._spacing)
        progress = self._bookmarks[bookmark]
        if beyond:
            progress = self._runner.advance(self._teams, progress, beyond)
        return tree_map(lambda leaf: leaf[0, 0].cpu(), progress)

    def thoughts(self, moment: Progress, agent: int) -> list[Group]:
        return [figures(self.game, moment), *self._reader.read(moment, agent)]


class PersonTape(Tape):
    """The episode that starts at `first`, with the world's luck as any subject would meet it."""

    def __init__(self, world: World, first: Progress) -> None:
        if world.controls is None:
            raise UserError("This world declares no controls, so only a policy can play it.")
        self.game, self._controls = Game(world, _Hand(world)), world.controls
        self._moments = [first]

    def move(self, keys: Collection[str]) -> None:
        if self.ended:
            return
        now = self._moments[-1]
        action = self._controls.action(now.state, [k for k in keys if k in self._controls.keys])
        after = self.game.step(torch.zeros(self.game.team_shape), now._replace(memory=action))
        self._moments.append(after)
        self.steps, self.ended = self.steps + 1, not self.game.running(after)

    def moment(self, step: int) -> Progress:
        return self._moments[step]

    def thoughts(self, moment: Progress, agent: int) -> list[Group]:
        return [figures(self.game, moment)]


@dataclass(frozen=True)
class _Hand(Policy):
    """Does what was put in its memory."""

    world: World

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Any, Any]:
        return memory, ()
