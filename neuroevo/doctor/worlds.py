"""Builds a shipped world's kernels on a device, compares them with the CPU, and times them."""

import math
import time
from functools import cached_property

import torch
from torch import Tensor

import neuroevo
from neuroevo import text
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.doctor.worker import Checks, Result
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.engines.agreement import verify
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.hardware import Engines, torch_threads
from neuroevo.errors import UserError
from neuroevo.runs.config import Config, compose
from neuroevo.subjects import Subject, champion_names
from neuroevo.subjects.evaluation import Trial, evaluate_subject, judging_engine
from neuroevo.subjects.lineup import Lineup
from neuroevo.subjects.opponents import usual_opponent

STEPS, EPISODES = 96, 48  # that are compared
STANDARD_ERRORS, ROUNDING = 4, 1e-3  # by which two means may differ
TIMING_SECONDS = 0.4
JOBS_PER_THREAD, JOBS_PER_MULTIPROCESSOR = 256, 128  # which fill a device


class WorldChecks:
    def __init__(self, name: str, device: str) -> None:
        self._name, self._engines = name, Engines()
        self._trial = Trial(device, "fused", episodes=EPISODES)

    def all(self) -> Checks:
        return {
            "build": self._build,
            "steps": self._steps,
            "scores": self._scores,
            "speed": lambda: self._speed(self._config.search.population),
            "speed when full": lambda: self._speed(self._full_population()),
        }

    @cached_property
    def _config(self) -> Config:
        return compose(user_layer({"env": self._name}, Catalog()), Catalog())

    @cached_property
    def _champion(self) -> Subject:
        name, config = f"champion:{self._name}", self._config
        if self._name in champion_names():
            subject = neuroevo.load(name)
        else:
            subject = config.subject(self._name, config.policy.first_genome())
        # Against itself, its mean would be 0 whatever the kernel did.
        opponent = usual_opponent(name, subject, self._trial, Catalog(), self._engines)
        return subject.against(opponent) if opponent else subject

    def _engine(self) -> Engine:
        return self._engines.get(self._config.world, self._config.policy, self._trial)

    def _judge(self) -> Engine:
        return judging_engine(self._champion, self._trial, self._engines)

    def _build(self) -> Result:
        count = len({*self._engine().runners, *self._judge().runners})
        return f"{text.plural(count, 'kernel')}, for the recipe and the champion", {}

    def _steps(self) -> Result:
        count = 0
        trained = Lineup(self._champion).teams()
        for engine, genome in (self._engine(), None), (self._judge(), trained):
            for runner in (runners := dict.fromkeys(engine.runners)):
                assert isinstance(runner, FusedRunner)
                count += verify(runner, genome, STEPS // (2 * len(runners)))
        return f"{count} from all through episodes agree with eager torch", {"steps": count}

    def _scores(self) -> Result:
        """Rounding makes episodes drift apart, so across devices only their means must agree."""
        here = self._fitness(self._trial)
        with torch_threads(1):
            on_cpu = self._fitness(Trial("cpu", "fused", episodes=EPISODES))
        mean, gaps = float(here.mean()), here - on_cpu
        if self._trial.torch_device.type == "cpu" and gaps.any():
            raise UserError("one thread and several give different scores")
        references = {"on the CPU": (float(on_cpu.mean()), _error(gaps))}
        score = self._champion.origin.get("score", {})
        alike = not self._champion.others  # or its run scored it against somebody else
        if alike and (stored := score.get("test", {}).get("fitness")):
            error = max(_error(here), stored["sd"] / EPISODES**0.5)
            references["when shipped"] = stored["mean"], error
        words = ", ".join(f"{text.number(m)} {where}" for where, (m, _) in references.items())
        words = f"the champion's mean is {text.number(mean)}; {words}"
        for other, error in references.values():
            if not abs(mean - other) <= STANDARD_ERRORS * error + ROUNDING * abs(other):
                raise UserError(words)
        return words, {"mean": mean, "mean_on_cpu": float(on_cpu.mean())}

    def _fitness(self, trial: Trial) -> Tensor:
        return evaluate_subject(self._champion, trial, self._engines).fitness.double()

    def _full_population(self) -> int:
        engine, jobs = self._engine(), JOBS_PER_THREAD * torch.get_num_threads()
        if engine.device.type == "cuda":
            card = torch.cuda.get_device_properties(engine.device)
            jobs = JOBS_PER_MULTIPROCESSOR * card.multi_processor_count
        teams = math.ceil(jobs * len(engine.games) / self._config.run.episodes)
        return max(teams * engine.team, self._config.search.population)

    def _speed(self, population: int) -> Result:
        """Of random genomes, with the scores brought to the CPU and no search."""
        engine, policy, count = self._engine(), self._config.policy, self._config.run.episodes
        noise = torch.randn(population, policy.genes, generator=torch.Generator().manual_seed(0))
        genomes = (policy.first_genome() + 0.5 * noise).to(engine.device)
        episodes, times = engine.reset(episode_keys(0, Stream.TEST, count)), list[float]()
        while sum(times) < TIMING_SECONDS:
            began = time.perf_counter()
            steps = int(engine.play(genomes, episodes).steps.sum())
            times.append(time.perf_counter() - began)
        rate = steps / min(times)
        words = f"{text.count(rate)} steps/s with {population:,} genomes × {count:,}"
        return words, {"steps_per_second": rate, "population": population, "episodes": count}


def _error(values: Tensor) -> float:
    return float(values.std()) / len(values) ** 0.5
