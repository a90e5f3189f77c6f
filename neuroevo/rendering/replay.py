"""The moments of one test episode."""

from dataclasses import dataclass, replace
from typing import Any

from envs_torch import World
from envs_torch.scene import Scene
from neuroevo.evaluation import Trial, judging_engine
from neuroevo.hardware import Engines
from neuroevo.subjects import Subject


@dataclass(frozen=True)
class Replay:
    world: World
    states: list[Any]

    def scene(self, step: int) -> Scene:
        return self.world.scene(self.states[step])

    @property
    def fitness(self) -> float:
        return float(self.world.fitness(self.states[-1]).float().mean())


def record_episode(subject: Subject, trial: Trial, engines: Engines, episode: int = 1) -> Replay:
    """The very episode that an evaluation scores in this place, counting from 1."""
    engine = judging_engine(subject, trial, engines)
    variants = engine.world.variants
    turn = (episode - 1) % len(variants)
    keys = replace(trial, episodes=episode).keys[-1 - turn :]
    moments = engine.record(subject.genome, engine.reset(keys), turn)
    return Replay(variants[turn], [moment.state for moment in moments])
