"""A search in a world, one generation at a time. It touches no file."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from envs_torch.scene import Scene
from neuroevo.checks import require_sound
from neuroevo.engines import Engine, Episodes, Stream, episode_keys
from neuroevo.engines.hardware import Engines, Hardware, torch_threads
from neuroevo.lockstep import Stage, clock, jointly
from neuroevo.runs.config import Config
from neuroevo.runs.matches import Entry, Outcome, play_entries
from neuroevo.runs.selection import Contender, Selection
from neuroevo.runs.survey import survey
from neuroevo.search import Illustrated, Rescorable, Task
from neuroevo.store.logs import Row


class Evolution:
    """Call it on one torch thread: the search's sums then come out the same on any machine.

    It plays and breeds on as many threads as torch had when it was built.
    """

    def __init__(self, config: Config, engines: Engines, start: Tensor | None) -> None:
        world, run = config.world, config.run
        self._config = config
        self._play_threads = torch.get_num_threads()
        origin = config.policy.first_genome().float() if start is None else start

        def start_search(engine: Engine) -> None:
            given = origin.to(engine.device), start is not None
            self._task = Task(self._play, *given, self._genome_metrics, engine.name == "fused")
            self._searcher = config.search.start(self._task)

        self.findings = require_sound(config.policy, run, engines, drawn=run.gif)
        self.engine = engines.get(world, config.policy, run, prepare=start_search)
        self._team = self.engine.team
        # Validation and the closing test stay off a GPU that training had to leave.
        device = "cpu" if self.engine.device.type == "cpu" else run.device
        self.hardware = Hardware(device, run.engine, run.compile)
        self.judge = engines.get(world.for_evaluation(), config.policy, self.hardware)
        self._restarts = False  # whether the searcher holds old scores, and must be replaced
        self._start = [] if start is None else [Contender(start, 0)]
        self.selection = Selection(run.validation, self.judge, run.seed, 1 if run.compile else None)
        self.generation = 0
        self.steps = 0
        self.non_finite = 0
        self.pace = 0.0  # the seconds that the last population took to play
        self._outcome: Outcome
        self.scored: tuple[Tensor, Tensor]  # the last generation's genomes and fitness
        if run.compile:
            self._warm_up(self._task.origin)

    def advance(self) -> tuple[Row, Tensor]:
        """Plays a generation. Gives its figures and its best genome."""
        if self._restarts:
            assert self.selection.champion
            origin = self.selection.champion.genome.to(self.engine.device, copy=True)
            task = self._task._replace(origin=origin, trained=True)
            self._searcher, self._restarts = self._config.search.start(task), False
        self.generation += 1
        steps_before = self.steps
        seed = np.random.SeedSequence([self._config.run.seed, self.generation]).generate_state(1)
        self.scored = self._searcher.advance(int(seed[0]))
        found = survey(*self.scored)
        leader = Contender(found.leader, self.generation, found.best)
        self.selection.enter(leader, (self.steps - steps_before) / self._team)
        if self.selection.is_due(self.generation):
            with torch_threads(self._play_threads):
                self.selection.hold_round(self._favourites())
        assert self.selection.champion
        self.non_finite += found.non_finite
        row = {
            "generation": self.generation,
            "fitness_best": found.best,
            "fitness_mean": found.mean,
            "fitness_std": found.std,
            "fitness_validation": self.selection.champion.fitness,
            "steps": self.steps,
            "seconds": math.nan,  # the caller holds the clock
            "non_finite": found.non_finite,
            "diversity": found.diversity,
            **self._searcher.figures(),
            **{f"metric/{name}": mean for name, mean in self._outcome.metric_means.items()},
        }
        return row, leader.genome

    def final_champion(self) -> Contender:
        """One more round, which leaves no trace, so that stopping here changes nothing later."""
        if self.selection.is_settled:
            assert self.selection.champion
            return self.selection.champion
        with torch_threads(self._play_threads):
            return self.selection.winner(self._favourites())

    def rescore_search(self, rules_changed: bool) -> None:
        """On the last generation's episodes, so that its scores repeat if nothing has changed."""
        if isinstance(self._searcher, Rescorable):
            steps = self.steps
            self._searcher.rescore()
            self.steps = steps
        else:
            self._restarts |= rules_changed

    def rescore_champion(self) -> None:
        with torch_threads(self._play_threads):
            self.selection.rescore(self._favourites())

    def pictures(self) -> dict[str, Scene]:
        return self._searcher.pictures() if isinstance(self._searcher, Illustrated) else {}

    def state_dict(self) -> dict[str, Any]:
        return {
            "generation": self.generation,
            "steps": self.steps,
            "non_finite": self.non_finite,
            "restarts": self._restarts,
            "search": self._searcher.state_dict(),
            "selection": self.selection.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generation, self.steps = state["generation"], state["steps"]
        self.non_finite, self._restarts = state["non_finite"], state.get("restarts", False)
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
        if self._team > 1:  # dealt to the teams in turn, so that the elites do not all share one
            genomes = genomes.unflatten(0, (self._team, -1)).transpose(0, 1).flatten(0, 1)
        day = _Day(self.engine, self.generation, run.episodes, self._play_threads)
        entry, stage = Entry(genomes, run.seed), Stage.PLAY + self.generation
        began = clock()
        self._outcome = jointly(_Day.play, day, entry, stage, Outcome.effort)
        self.pace = clock() - began
        self.steps += self._outcome.steps
        return self._undealt(self._outcome.fitness)

    def _genome_metrics(self) -> dict[str, Tensor]:
        if not (metrics := self._outcome.metrics):
            return {}
        means = self._undealt(np.stack(list(metrics.values()), 1)).nanmean(2)
        return dict(zip(metrics, means.unbind(1), strict=True))

    def _undealt(self, values: np.ndarray) -> Tensor:
        teams = values.reshape(-1, self._team, *values.shape[1:])
        return torch.from_numpy(teams.swapaxes(0, 1).reshape(values.shape))


class _Day(NamedTuple):
    """What the jobs that train in one launch have in common."""

    engine: Engine
    generation: int
    episodes: int
    threads: int

    def play(self, entries: list[Entry]) -> list[Outcome]:
        return play_entries(self.engine, entries, self._reset, self.threads)

    def _reset(self, seed: int | list[int]) -> Episodes:
        keys = episode_keys(seed, Stream.TRAINING, self.episodes, self.generation)
        return self.engine.reset(keys, self.generation)
