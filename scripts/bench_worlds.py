"""Times the worlds: whole training loops, the engines side by side, and the command's start.

    .venv/bin/python scripts/bench_worlds.py [CASE...] [--seconds S] [--device D] [--compile]

A CASE is the overrides of a `neuroevo train`, in quotes, or a `baseline:NAME`.
Run it on an otherwise idle machine.
"""

import argparse
import csv
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from rich.console import Console
from rich.table import Table
from torch.utils._pytree import tree_map

import neuroevo
from neuroevo.config import overrides
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.config.training import compose
from neuroevo.engines import Engine, Episodes, Stream, episode_keys
from neuroevo.engines.batched import BatchedRunner
from neuroevo.engines.fused.runner import FusedRunner
from neuroevo.engines.game import Game, Runner
from neuroevo.subjects import torch_worlds

REPEATS = 3
BASELINE_EPISODES = 100
# The batched engine is timed on an episode's first steps. Its batch is fullest there, so this
# flatters it: over whole episodes it also waits for the longest.
BATCHED_STEPS = 30


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}"
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    processor = named[1] if named else platform.processor()
    return f"{processor}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def median_rate(count_work: Callable[[], int]) -> float:
    """Work a second, after one call to warm up."""
    count_work()
    rates = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        rates.append(count_work() / (time.perf_counter() - began))
    return statistics.median(rates)


def time_case(case: str, seconds: float, device: torch.device, compile: bool) -> dict[str, float]:
    """Live steps a second. The engines play copies of the champion that the loop has trained."""
    words, catalog = [*case.split(), f"device={device}"], Catalog()
    with tempfile.TemporaryDirectory() as folder:
        limits = f"stop.seconds={seconds}", "gif=false"
        run = neuroevo.train(*words, *limits, out=Path(folder, "run"), progress=False)
        with (run.path / "metrics.csv").open() as file:
            *_, last = csv.DictReader(file)
        genome = neuroevo.load(run.path).genome
    rates = {"training loop": float(last["steps"]) / float(last["seconds"])}

    config = compose(user_layer(overrides.parse(words), catalog), catalog)
    game = Game(config.world.variants[0], config.policy)
    teams = genome.repeat(config.search.population, 1).view(-1, *game.team_shape).to(device)
    keys = episode_keys(0, Stream.TEST, config.run.episodes)
    first = game.world.reset(keys, int(last["generation"])), keys
    start = game.begin(teams, *tree_map(lambda leaf: leaf.to(device), first))
    # As in training, a step of a team counts once for each genome in it.
    genomes = config.search.population // len(teams)

    def opening(runner: Runner) -> Callable[[], int]:
        return lambda: genomes * int(runner.advance(teams, start, BATCHED_STEPS).steps.sum())

    fused = FusedRunner(game, device).verified()
    rates["fused"] = median_rate(lambda: genomes * int(fused.finish(teams, start).steps.sum()))
    rates["eager"] = median_rate(opening(BatchedRunner(game)))
    if compile:
        rates["compiled"] = median_rate(opening(BatchedRunner(game, compile=True)))
    return rates


def time_baseline(name: str, device: torch.device) -> str:
    subject = neuroevo.load(name)
    engine = Engine(subject.world.for_evaluation(), subject.policy, "fused", device)
    keys = episode_keys(0, Stream.TEST, BASELINE_EPISODES)

    def play(episodes: Episodes) -> int:
        return int(engine.play(subject.genome[None], episodes).steps.sum())

    ready = engine.reset(keys)
    alone, whole = median_rate(lambda: play(ready)), median_rate(lambda: play(engine.reset(keys)))
    return f"{name} plays {alone / 1e6:.2f}M steps a second; {whole / 1e6:.2f}M with its resets."


def seconds_until(*words: str, ready: Callable[[Path], bool] | None = None) -> float:
    """The median time from typing a command to its end, or to `ready(its folder)`."""

    def once() -> int:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "neuroevo", *words]
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)
            while process.poll() is None and not (ready and ready(Path(folder))):
                time.sleep(0.01)
            if process.poll():
                raise SystemExit(f"neuroevo {' '.join(words)} failed")
            process.kill()
            process.wait()
        return 1

    return 1 / median_rate(once)


def has_a_generation(folder: Path) -> bool:
    return any(len(file.read_text().splitlines()) > 1 for file in folder.glob("runs/*/metrics.csv"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="by default, each world's recipe")
    parser.add_argument("--seconds", type=float, default=10, help="of training for each case")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    options = parser.parse_args()
    device = torch.device(options.device)
    baselines = [case for case in options.cases if case.startswith("baseline:")]
    recipes = [case for case in options.cases if case not in baselines]

    table = Table(title="Live steps a second", caption=hardware(device))
    for case in recipes if options.cases else [f"env={name}" for name in torch_worlds(Catalog())]:
        rates = time_case(case, options.seconds, device, options.compile)
        if not table.columns:
            for heading in ("case", *rates, "fused / eager"):
                table.add_column(heading, justify="left" if heading == "case" else "right")
        gain = rates["fused"] / rates["eager"]
        table.add_row(case, *(f"{rate / 1e6:,.3f}M" for rate in rates.values()), f"{gain:,.0f}×")
    console = Console()
    console.print(table)
    for name in baselines:
        console.print(time_baseline(name, device))
    first = seconds_until("train", f"device={device}", ready=has_a_generation)
    console.print(f"neuroevo --help answers in {seconds_until('--help'):.2f} s.")
    console.print(f"neuroevo train, warm, ends its first generation after {first:.1f} s.")


if __name__ == "__main__":
    main()
