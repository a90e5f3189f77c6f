"""Whole training runs: their speed, where their time goes, their memory and their compiling."""

import csv
import resource
import statistics
import sys
import tempfile
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import yaml

import neuroevo
from neuroevo.engines import Engine
from neuroevo.runs import loop
from neuroevo.runs.training import Training
from scripts.benchmark.jobs import Reading
from scripts.benchmark.probes.caches import empty_caches
from scripts.benchmark.probes.timing import Read, now, timed
from scripts.benchmark.probes.workloads import config_of

# Enough to compile all that a run needs. The population fills a hive.
BRIEFLY = "stop.generations=2 search.population=48 episodes=1 validation.episodes=1"


def train(device: str, words: str) -> Reading:
    with tempfile.TemporaryDirectory() as folder:
        last_wins = {word.partition("=")[0]: word for word in words.split()}
        run = neuroevo.train(
            *last_wins.values(), device=device, gif=False, out=Path(folder, "run"), progress=False
        )
        with (run.path / "metrics.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        config = yaml.safe_load((run.path / "config.yaml").read_bytes())
    seconds, steps = ([0, *(float(row[name]) for row in rows)] for name in ("seconds", "steps"))
    return {
        "population": config["search"]["population"],
        "episodes": config["episodes"],
        "generations": len(rows),
        "seconds": seconds[-1],
        "steps": steps[-1],
        "generation_seconds": statistics.median(b - a for a, b in pairwise(seconds)),
        "generation_steps": statistics.median(b - a for a, b in pairwise(steps)),
    }


def speed(device: str, words: str) -> Read:
    train(device, f"{words} {BRIEFLY}")
    return lambda: train(device, words) | {"peak_bytes": _peak_bytes(device)}


def shares(device: str, words: str) -> Read:
    """The shares of a run that go to playing, resetting, searching and all else."""
    train(device, f"{words} {BRIEFLY}")

    def read() -> Reading:
        with _stopwatch() as totals:
            reading = train(device, words)
        whole = sum(totals.values())
        return reading | {part: totals[part] / whole for part in PARTS}

    return read


PARTS = ("play", "reset", "search", "logs")


@contextmanager
def _stopwatch() -> Iterator[Counter[str]]:
    """Seconds by part, from the start of the first generation to the end of the last."""
    totals: Counter[str] = Counter()
    running: Counter[str] = Counter()
    within, last = ["logs"], now()

    def charge() -> None:
        nonlocal last
        before, last = last, now()
        running[within[-1]] += last - before

    def watched(part: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            charge()
            if part == "search" and not totals:
                running.clear()
            within.append(part)
            result = method(*arguments, **options)
            charge()
            within.pop()
            if part == "search":
                totals.update(running)
                running.clear()
            return result

        return call

    methods = (Engine, "play", "play"), (Engine, "reset", "reset")
    methods += (loop, "_advance", "search"), (Training, "log", "logs")
    with ExitStack() as stack:
        for owner, name, part in methods:
            stack.enter_context(patch.object(owner, name, watched(part, getattr(owner, name))))
        yield totals


def growth(device: str, words: str) -> Read:
    """A generation's time and memory at a recipe's size, and at ten times either of its axes."""
    config = config_of(words.split())
    population, episodes = config.search.population, config.run.episodes
    train(device, f"{words} {BRIEFLY}")

    def read_size(population: int, episodes: int) -> Reading:
        size = f"{words} search.population={population} episodes={episodes}"
        reading = train(device, f"{size} stop.generations=7 stop.seconds=1.5")
        return reading | {"bytes": _most_held(lambda: train(device, f"{size} stop.generations=2"))}

    sizes = (population, episodes), (10 * population, episodes), (population, 10 * episodes)
    return lambda: {"sizes": [read_size(*size) for size in sizes]}


def compiling(device: str, world: str) -> Read:
    """A brief run with empty caches, then one with another seed, rate and population.

    Compiling takes one core, so several worlds are timed side by side.
    """
    search = config_of([f"env={world}"]).search
    rate = "mutation_rate" if hasattr(search, "mutation_rate") else "learning_rate"
    changed = f"seed=1 search.{rate}={getattr(search, rate) / 2} search.population=72"
    with empty_caches() as caches:
        cold, _ = timed(lambda: train(device, f"env={world} {BRIEFLY}"))
        before = set(caches.rglob("*"))
        warm, _ = timed(lambda: train(device, f"env={world} {BRIEFLY} {changed}"))
        new = len(set(caches.rglob("*")) - before)
    assert before, "nothing was compiled, so the run was not cold"
    return lambda: {"cold": cold, "warm": warm, "new_files": new}


def _most_held(work: Callable[[], object]) -> int:
    """The peak of torch's allocations, plus that of Python's and NumPy's."""
    with torch.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        work()
        _, others = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda one: one.start_ns())
    return others + max(accumulate(one.nbytes() for one in events if one.name() == "[memory]"))


def _peak_bytes(device: str) -> int:
    if device == "cuda":
        return torch.cuda.max_memory_reserved()
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
