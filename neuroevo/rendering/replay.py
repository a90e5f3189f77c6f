"""The states of one test episode."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import World
from envs_torch.scene import Scene
from neuroevo.engines import Engine
from neuroevo.evaluation import Trial, judging_engine
from neuroevo.hardware import Engines
from neuroevo.subjects import Subject

FUSED_BOOKMARK_STEPS = 128


@dataclass(frozen=True)
class Replay:
    world: World
    states: Sequence[Any]

    def scene(self, step: int) -> Scene:
        return self.world.scene(self.states[step])

    @property
    def fitness(self) -> float:
        return float(self.world.fitness(self.states[-1]).float().mean())


class Recording(Sequence[Any]):
    """The states of the last episode of `keys`, on the CPU.

    A fused kernel replays a hundred steps faster than Python can store them, so only bookmarks are
    kept. The batched engine's states are all kept.
    """

    def __init__(self, engine: Engine, genome: Tensor, keys: Tensor) -> None:
        turn = (len(keys) - 1) % len(engine.games)
        game, self._runner = engine.games[turn], engine.runners[turn]
        self.world = game.world
        self._teams = genome.to(engine.device).expand(1, *game.team_shape)
        self._spacing = FUSED_BOOKMARK_STEPS if engine.name == "fused" else 1
        marks = [game.begin(self._teams, *engine.reset(keys[-1 - turn :]).starts[turn])]
        while int(marks[-1].steps) == self._spacing * (len(marks) - 1):
            marks.append(self._runner.advance(self._teams, marks[-1], self._spacing))
        self._bookmarks = marks

    def __len__(self) -> int:
        return int(self._bookmarks[-1].steps) + 1

    def __getitem__(self, index: Any) -> Any:
        step = range(len(self))[index]
        if isinstance(step, range):
            return [self[one] for one in step]
        bookmark, beyond = divmod(step, self._spacing)
        progress = self._bookmarks[bookmark]
        if beyond:
            progress = self._runner.advance(self._teams, progress, beyond)
        return tree_map(lambda leaf: leaf[0, 0].cpu(), progress.state)


def record_episode(subject: Subject, trial: Trial, engines: Engines, episode: int = 1) -> Replay:
    """The very episode that an evaluation scores in this place, counting from 1."""
    engine = judging_engine(subject, trial, engines)
    recording = Recording(engine, subject.genome, replace(trial, episodes=episode).keys)
    return Replay(recording.world, recording)
