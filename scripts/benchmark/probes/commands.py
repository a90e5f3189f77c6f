"""Whole commands, from the prompt to the prompt."""

import csv
import hashlib
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import neuroevo
from scripts.benchmark.jobs import Reading
from scripts.benchmark.probes.caches import empty_caches
from scripts.benchmark.probes.timing import Read, repeated, timed
from scripts.benchmark.probes.training import BRIEFLY, train


def shell(line: str, folder: str | Path) -> None:
    program, *words = shlex.split(line)
    start = [sys.executable] if program == "python" else [sys.executable, "-m", program]
    done = subprocess.run([*start, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or f"{line} failed")


def cold_and_warm(device: str, line: str) -> Read:
    """The line may name RUN, a snake's run of ten generations, and SWEEP, four such runs.

    CARS is a run of 40 generations of cars.
    """
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the lines leave the device to `auto`
    inputs = tempfile.TemporaryDirectory()
    settings = {"stop": {"generations": 10}, "device": device, "progress": False}
    if "RUN" in line:
        neuroevo.train(out=Path(inputs.name, "RUN"), **settings)
    if "CARS" in line:
        longer = settings | {"stop": {"generations": 40}}
        neuroevo.train(env="cars", out=Path(inputs.name, "CARS"), **longer)
    if "SWEEP" in line:
        grid = "search.mutation_rate=0.03,0.1", "seed=0,1"
        neuroevo.sweep(*grid, out=Path(inputs.name, "SWEEP"), gif=False, **settings)

    def seconds() -> float:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(inputs.name, folder, dirs_exist_ok=True)
            return timed(lambda: shell(line, folder))[0]

    def read() -> Reading:
        with inputs, empty_caches():
            cold = seconds()
            warm = statistics.median(took for _, took in repeated(seconds, seconds=4, most=3))
        return {"cold": cold, "warm": warm}

    return read


def pass_mark(device: str, world: str, mark: float, seeds: int) -> Read:
    """The world's recipe, with empty caches, until its validation score reaches the mark."""

    def read_seed(seed: int) -> Reading:
        words = f"env={world} stop.fitness={mark} seed={seed} device={device} gif=false out=run"
        with tempfile.TemporaryDirectory() as folder, empty_caches():
            seconds, _ = timed(lambda: shell(f"neuroevo train {words}", folder))
            status = json.loads(Path(folder, "run", "status.json").read_bytes())
        test = status["champion"]["score"]["test"]["fitness"]["mean"]
        return {"seconds": seconds, "generations": status["generation"], "test": test}

    return lambda: {"seeds": [read_seed(seed) for seed in range(seeds)]}


def sweep(device: str, commands: Sequence[str]) -> Read:
    """Snake jobs of 100 generations with a warm cache. The commands write under `out`."""
    train(device, f"env=snake {BRIEFLY}")

    def read() -> Reading:
        shared = f"neuroevo train env=snake stop.generations=100 device={device}"
        with tempfile.TemporaryDirectory() as folder:
            seconds, _ = timed(lambda: [shell(f"{shared} {words}", folder) for words in commands])
            runs = sorted(file.parent for file in Path(folder, "out").glob("*/metrics.csv"))
            return {"seconds": seconds, "results": sorted(map(_fingerprint, runs))}

    return read


def _fingerprint(run: Path) -> str:
    """Of its curves, each generation's best genome and the champion's scores."""
    with (run / "metrics.csv").open(newline="") as file:
        rows = [row | {"seconds": None} for row in csv.DictReader(file)]
    champion = json.loads((run / "status.json").read_bytes())["champion"]
    content = json.dumps([rows, champion]).encode() + (run / "champions.bin").read_bytes()
    return hashlib.sha256(content).hexdigest()[:12]
