"""Episodes in which the page can seek: a subject's, or one that a person is playing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map

from envs_torch import Observation, World
from neuroevo.analysis.ablation import blindfold
from neuroevo.compiler.kernel import Kernel
from neuroevo.engines.game import Game, Progress
from neuroevo.engines.hardware import Engines
from neuroevo.errors import UserError, did_you_mean
from neuroevo.policies import Policy
from neuroevo.rendering.flat import flat_scene
from neuroevo.rendering.population import PopulationPicture, Tiled
from neuroevo.rendering.replay import Recording, Replay
from neuroevo.rendering.time_lapse import Segment
from neuroevo.subjects import Subject
from neuroevo.subjects.evaluation import Trial
from neuroevo.subjects.lineup import Lineup
from neuroevo.viewer.activations import (
    ActivationReader,
    Group,
    figures,
    read_at_once,
    with_running_values,
)
from neuroevo.viewer.chunks import ScenePacker
from neuroevo.viewer.sides import PersonsSeat, SeatedReader, Steered, figures_by_side

RUN_ON_SECONDS = 0.1  # a slow engine plays an episode a slice at a time, between frames
FLEETING_SECONDS = 1
MANY_STEPS = 16  # from which it pays to read them at once


class Episode(ABC):
    """`steps` have been played so far."""

    game: Game
    lineup: Lineup | None = None  # where subjects meet
    steps = 0
    ended = False

    @abstractmethod
    def moment(self, step: int) -> Progress: ...

    @property
    def agents(self) -> int:
        seating = self.lineup and self.lineup.seating
        return seating.agent_count if seating else self.game.world.agents or 1

    def activations(self, moment: Progress, agent: int) -> Iterable[Group]:
        return ()

    def run_on(self, seconds: float) -> None:  # noqa: B027
        """Plays further, for about this long, if it can without a person."""

    def is_fleeting(self) -> bool:
        """Whether it is over before a person could follow it."""
        self.run_on(RUN_ON_SECONDS)
        pace = self.game.world.scene(self.moment(0).state).steps_per_second
        return self.ended and self.steps < min(pace * FLEETING_SECONDS, self.game.world.max_steps)

    def chunk(self, steps: Sequence[int], agent: int = 0, stride: int = 1) -> dict[str, Any]:
        """The frames at these steps, and how far the episode has got. `stride` is their spacing."""
        packer, frames = ScenePacker(), []
        groups: list[Group] = []
        for step, (state, groups) in zip(steps, self._read(steps, agent), strict=True):
            scene = self.game.world.scene(state)
            if not (self.ended and step == self.steps):
                groups[0] = with_running_values(groups[0], scene.so_far)
            values = [group.numbers() for group in groups]
            frames.append({"step": step, "values": values, **packer.pack(flat_scene(scene))})
        layout = [group.layout() for group in groups]
        return {"frames": frames, "layout": layout, **packer.tables(), **self.extent()}

    def extent(self) -> dict[str, Any]:
        fitness = self._final_fitness if self.ended else None
        return {"steps": self.steps, "ended": self.ended, "fitness": fitness}

    def _read(self, steps: Sequence[int], agent: int) -> Iterable[tuple[Any, list[Group]]]:
        """The state and the panel's numbers at each step."""
        for step in steps:
            moment = self.moment(step)
            # Nobody observes the last state, so the last decision stays on show.
            is_over = 0 < step == self.steps and not self.game.running(moment)
            yield (
                moment.state,
                self._groups(moment, agent, self.moment(step - 1) if is_over else None),
            )

    def _groups(
        self, moment: Progress, agent: int, deciding: Progress | None = None
    ) -> list[Group]:
        return [self._figures(moment), *self.activations(deciding or moment, agent)]

    def _figures(self, moment: Progress) -> Group:
        if self.lineup:
            return figures_by_side(self.game, moment, self.lineup)
        return figures(self.game, moment)

    @cached_property
    def _final_fitness(self) -> float | str:
        return self._figures(self.moment(self.steps)).numbers()[0]


class SubjectEpisode(Episode):
    """The very episode that an evaluation scores in this place, with the `off` inputs at zero."""

    def __init__(
        self, subject: Subject, trial: Trial, engines: Engines, episode: int, off: Collection[str]
    ) -> None:
        inputs = subject.policy.world.inputs
        for group in set(off) - set(inputs):
            raise UserError(f"There is no input group {group}. {did_you_mean(group, inputs)}")
        lineup, keys = Lineup(subject), replace(trial, episodes=episode).keys
        self._played = Lineup(blindfold(subject, off)) if off else lineup
        engine = self._played.engine(trial, engines)
        self._recording = Recording(engine, self._played.teams(), keys)
        self.game = self._recording.game
        self._reader: ActivationReader | SeatedReader
        if lineup.seating:
            self.lineup, self._reader = lineup, SeatedReader(self.game.world, lineup, off)
        else:
            game = Game(self.game.world, subject.policy.in_world(engine.world))
            self._reader = ActivationReader(game, subject.genome.cpu(), off)

    def run_on(self, seconds: float) -> None:
        self._recording.run_on(seconds)
        self.steps, self.ended = self._recording.steps, self._recording.ended

    def moment(self, step: int) -> Progress:
        return self._recording.moment(step)

    def activations(self, moment: Progress, agent: int) -> Iterable[Group]:
        return self._reader.read(moment, agent)

    def _read(self, steps: Sequence[int], agent: int) -> Iterable[tuple[Any, list[Group]]]:
        if len(steps) > 1 and steps[-1] == self.steps:
            return [*self._read(steps[:-1], agent), *super()._read(steps[-1:], agent)]
        moments = self._recording.moments(steps) if len(steps) >= MANY_STEPS else None
        if moments is None:
            return super()._read(steps, agent)
        leaves, structure = tree_flatten(moments.state)
        states = map(structure.unflatten, zip(*map(Tensor.unbind, leaves), strict=True))
        return zip(states, read_at_once(partial(self._groups, agent=agent), moments), strict=True)

    def replay(self) -> Replay:
        self.run_on(math.inf)
        return Replay.of(self._recording, self._played)


class PopulationEpisode(Episode):
    """A generation's genomes at once. `rows` are their places in the generation's sample."""

    ended = True

    def __init__(
        self, picture: PopulationPicture, rows: Sequence[int] = (), excerpt: Segment | None = None
    ) -> None:
        self._picture, self._rows, self._generation = picture, rows, picture.generation
        self.game = picture.generation.recording.game
        self.steps = excerpt.last if excerpt else picture.generation.steps
        self._pace = (excerpt or picture.first).steps_per_second

    def moment(self, step: int) -> Progress:
        return self._generation.recording.moment(step)

    def chunk(self, steps: Sequence[int], agent: int = 0, stride: int = 1) -> dict[str, Any]:
        packer, frames = ScenePacker(), []
        for step in steps:
            scene = self._picture.scene(step, stride)
            spots = scene.agent_spots if self._rows else ()  # which are for a click
            packed = packer.pack(scene._replace(steps_per_second=self._pace, agent_spots=spots))
            playing = len(self._generation.running(step))
            frames.append({"step": step, "values": [], "playing": playing, **packed})
        return {"frames": frames, "layout": [], **packer.tables(), **self.extent()}

    def extent(self) -> dict[str, Any]:
        generation = self._generation
        members = {
            "count": len(generation),
            "rows": self._rows,
            "leader": generation.leader,
            "tiles": isinstance(self._picture, Tiled),
        }
        return super().extent() | {"members": members}

    @cached_property
    def _final_fitness(self) -> float | str:
        best = torch.tensor(self._generation.fitness[self._generation.leader])
        return Group("figures", "", (), best).numbers()[0]


class PersonEpisode(Episode):
    """The episode that starts at `first`, with the world's luck as any subject would meet it."""

    def __init__(self, world: World, first: Progress) -> None:
        if world.controls is None:
            raise UserError("This world declares no controls, so only a policy can play it.")
        self.game, self._controls = Game(world, _KeyboardPolicy(world)), world.controls
        self._kernel: Kernel | None = None
        self._moments = [first]

    def move(self, keys: Collection[str]) -> None:
        if self.ended:
            return
        now = self._moments[-1]
        action = self._controls.action(now.state, [k for k in keys if k in self._controls.keys])
        self._moments.append(after := self._after(now, action))
        self.steps, self.ended = self.steps + 1, not self.game.running(after)

    def moment(self, step: int) -> Progress:
        return self._moments[step]

    def _after(self, now: Progress, action: Any) -> Progress:
        now = now._replace(memory=action)
        if not self._controls.fused:
            return self._step(now)
        self._kernel = self._kernel or Kernel(
            lambda now: (self._step(now), ()), [now], "llvm", torch.device("cpu")
        )
        after = self._kernel(tree_map(lambda leaf: leaf[None, None], now))
        return tree_map(lambda leaf: leaf[0, 0], after)

    def _step(self, now: Progress) -> Progress:
        return self.game.step(torch.zeros(self.game.team_shape), now)


class PersonsMatch(PersonEpisode):
    """A person and a subject in one game, which starts at `first`."""

    def __init__(self, seat: PersonsSeat, game: Game, first: Progress) -> None:
        self.lineup, self._controls, self._team = seat.lineup, seat.controls, seat.lineup.teams()
        self._world = Steered(game.world, seat)
        self.game = Game(self._world, game.policy)  # type: ignore[arg-type]
        self._moments = [first]

    def extent(self) -> dict[str, Any]:
        assert self.lineup
        last, count = self._figures(self._moments[-1]), len(self.lineup.players)
        sides = list(zip(last.names, last.numbers(), strict=True))[:count]
        return super().extent() | {"sides": sides}

    def _after(self, now: Progress, action: Any) -> Progress:
        self._world.action = action
        return self.game.step(self._team, now)


@dataclass(frozen=True)
class _KeyboardPolicy(Policy):
    """Does what was put in its memory."""

    world: World

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Any, Any]:
        return memory, ()
