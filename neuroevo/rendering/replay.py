"""The states of one test episode."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor
from torch.utils._pytree import tree_map

from envs_torch import World
from envs_torch.scene import Scene
from neuroevo import text
from neuroevo.engines import Engine, Progress
from neuroevo.engines.hardware import Engines
from neuroevo.subjects import Subject, inline
from neuroevo.subjects.evaluation import Trial, judging_engine

FUSED_BOOKMARK_STEPS = 128


@dataclass(frozen=True)
class Replay:
    """The `states` of one episode. A notebook shows its `gif`."""

    world: World
    states: Sequence[Any]
    gif: bytes | None = None

    def __repr__(self) -> str:
        return f"<Replay of {self._caption()}>"

    def _repr_html_(self) -> str:
        picture = inline.image(self.gif, "image/gif", "The episode") if self.gif else ""
        return inline.block(picture, inline.line(self._caption()))

    def _caption(self) -> str:
        steps = text.plural(len(self.states) - 1, "step")
        return f"{type(self.world).__name__}: {steps}, fitness {text.number(self.fitness)}"

    def scene(self, step: int) -> Scene:
        return self.world.scene(self.states[step])

    @property
    def fitness(self) -> float:
        return float(self.world.fitness(self.states[-1]).float().mean())


class Recording(Sequence[Any]):
    """The states of the last episode of `keys`, on the CPU, as far as `run_on` has played it.

    A fused kernel replays a hundred steps faster than Python can store them, so only bookmarks are
    kept. The batched engine's states are all kept.
    """

    def __init__(self, engine: Engine, genome: Tensor, keys: Tensor) -> None:
        turn = (len(keys) - 1) % len(engine.games)
        self.game, self._runner = engine.games[turn], engine.runners[turn]
        self._teams = genome.to(engine.device).expand(1, *self.game.team_shape)
        self._spacing = FUSED_BOOKMARK_STEPS if engine.name == "fused" else 1
        start = engine.reset(keys[-1 - turn :]).starts[turn]
        self._bookmarks = [self.game.begin(self._teams, *start)]
        self.steps = 0
        self.ended = False

    def run_on(self, seconds: float = math.inf) -> None:
        """Plays further, to the end or for about this long."""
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

    def __len__(self) -> int:
        return self.steps + 1

    def __getitem__(self, index: Any) -> Any:
        step = range(len(self))[index]
        return [self[one] for one in step] if isinstance(step, range) else self.moment(step).state


def record_episode(subject: Subject, trial: Trial, engines: Engines, episode: int = 1) -> Replay:
    """The very episode that an evaluation scores in this place, counting from 1."""
    engine = judging_engine(subject, trial, engines)
    recording = Recording(engine, subject.genome, replace(trial, episodes=episode).keys)
    recording.run_on()
    return Replay(recording.game.world, recording)
