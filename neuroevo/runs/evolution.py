"""A search in a world, one generation at a time. It touches no file."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from envs_torch.scene import Scene
from neuroevo.config.training import Config
from neuroevo.engines import Stream, episode_keys
from neuroevo.hardware import Engines, torch_threads
from neuroevo.runs.logs import Row
from neuroevo.runs.selection import Contender, Selection
from neuroevo.search import Illustrated, Task

DIVERSITY_SAMPLE = 32


class Evolution:
    """Call it on one torch thread: the search's sums then come out the same on any machine."""

    def __init__(self, config: Config, engines: Engines, start: Tensor | None) -> None:
        world, run = config.world, config.run
        self._config = config
        self._team = (world.agents or 1) if world.genome_per_agent else 1
        self.engine = engines.get(world, config.policy, run)
        self.judge = engines.get(world.for_evaluation(), config.policy, run)
        # A fused kernel keeps the threads that it was built with.
        self._play_threads = torch.get_num_threads() if self.engine.name == "batched" else 1
        origin = config.policy.first_genome().float() if start is None else start
        task = Task(
            self._play, origin.to(self.engine.device), start is not None, self._genome_metrics
        )
        self._searcher = config.search.start(task)
        self._start = [] if start is None else [Contender(start, 0)]
        self.selection = Selection(run.validation, self.judge, run.seed, 1 if run.compile else None)
        self.generation = 0
        self.steps = 0
        self.non_finite = 0
        self._metrics: dict[str, Tensor] = {}
        if run.compile:
            self._warm_up(task.origin)

    def advance(self) -> tuple[Row, Tensor]:
        """Plays a generation. Gives its figures and its best genome."""
        self.generation += 1
        steps_before = self.steps
        seed = np.random.SeedSequence([self._config.run.seed, self.generation]).generate_state(1)
        genomes, on_device = self._searcher.advance(int(seed[0]))
        fitness = on_device.numpy(force=True).astype(np.float64)
        best = int(fitness.argmax())
        leader = Contender(
            genomes[best].to("cpu", copy=True), self.generation, float(fitness[best])
        )
        self.selection.enter(leader, (self.steps - steps_before) / self._team)
        if self.selection.is_due(self.generation):
            with torch_threads(self._play_threads):
                self.selection.hold_round(self._favourites())
        assert self.selection.champion
        finite = fitness[np.isfinite(fitness)]
        self.non_finite += len(fitness) - len(finite)
        sample = genomes[:: math.ceil(len(genomes) / DIVERSITY_SAMPLE)]
        row = {
            "generation": self.generation,
            "fitness_best": leader.fitness,
            "fitness_mean": float(finite.mean()) if len(finite) else math.nan,
            "fitness_std": float(finite.std()) if len(finite) else math.nan,
            "fitness_validation": self.selection.champion.fitness,
            "steps": self.steps,
            "seconds": math.nan,  # the caller holds the clock
            "non_finite": len(fitness) - len(finite),
            "diversity": float((sample - sample.mean(0)).square_().mean(0).sqrt_().mean()),
            **self._searcher.figures(),
            **{f"metric/{name}": float(value.nanmean()) for name, value in self._metrics.items()},
        }
        return row, leader.genome

    def final_champion(self) -> Contender:
        """One more round, which leaves no trace, so that stopping here changes nothing later."""
        if self.selection.is_settled:
            assert self.selection.champion
            return self.selection.champion
        return self.selection.winner(self._favourites())[0]

    def pictures(self) -> dict[str, Scene]:
        return self._searcher.pictures() if isinstance(self._searcher, Illustrated) else {}

    def state_dict(self) -> dict[str, Any]:
        return {
            "generation": self.generation,
            "steps": self.steps,
            "non_finite": self.non_finite,
            "search": self._searcher.state_dict(),
            "selection": self.selection.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generation, self.steps = state["generation"], state["steps"]
        self.non_finite = state["non_finite"]
        self._searcher.load_state_dict(state["search"])
        self.selection.load_state_dict(state["selection"])

    def _warm_up(self, genome: Tensor) -> None:
        """torch.compile works on first meeting a shape, which must precede the clock."""
        run = self._config.run
        keys = episode_keys(run.seed, Stream.TRAINING, run.episodes)
        self.engine.play(genome.repeat(self._config.search.population, 1), self.engine.reset(keys))
        self.selection.validate([Contender(genome, 0)])

    def _favourites(self) -> list[Contender]:
        start = self._start if self.generation == 1 else []
        genomes = [genome.to("cpu", copy=True) for genome in self._searcher.favourites()]
        return start + [Contender(genome, self.generation) for genome in genomes]

    def _play(self, genomes: Tensor) -> Tensor:
        run = self._config.run
        keys = episode_keys(run.seed, Stream.TRAINING, run.episodes, self.generation)
        episodes = self.engine.reset(keys, self.generation)
        # Genomes are dealt to the teams in turn, so that the elites do not all compete in one.
        dealt = genomes.unflatten(0, (self._team, -1)).transpose(0, 1).flatten(0, 1)
        with torch_threads(self._play_threads):
            scores = self.engine.play(dealt, episodes)
        self.steps += int(scores.steps.sum())
        self._metrics = scores.metrics
        return self._undealt(scores.fitness.mean(1))

    def _genome_metrics(self) -> dict[str, Tensor]:
        return {name: self._undealt(values.nanmean(1)) for name, values in self._metrics.items()}

    def _undealt(self, values: Tensor) -> Tensor:
        return values.view(-1, self._team).T.flatten()
