"""Times a 12-job snake sweep together, under Hydra's basic launcher, and as separate commands.

    python scripts/bench_sweep.py [key=value ...] [--ways together basic separate]

Each time is that of whole commands, start-up included, with the kernel already in the disk cache.
It fails unless every way gives the same results.
"""

import argparse
import csv
import hashlib
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RATES = ("0.01", "0.03", "0.1", "0.3")
SEEDS = ("0", "1", "2")
WAYS = ("together", "basic", "separate")


def commands(way: str, out: Path) -> list[list[str]]:
    if way == "separate":
        return [
            [f"search.mutation_rate={r}", f"seed={s}", f"out={out}/mutation_rate-{r}_seed-{s}"]
            for r, s in itertools.product(RATES, SEEDS)
        ]
    grid = f"search.mutation_rate={','.join(RATES)}", f"seed={','.join(SEEDS)}"
    return [["-m", f"hydra/launcher={way}", *grid, f"out={out}"]]


def train(words: list[str]) -> None:
    command = [sys.executable, "-m", "neuroevo", "train", "env=snake", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)


def fingerprint(sweep: Path) -> str:
    """Of every job's curves, each generation's best genome and the champion's scores."""
    digest = hashlib.sha256()
    for metrics in sorted(sweep.glob("*/metrics.csv")):
        with metrics.open(newline="") as file:
            rows = [row | {"seconds": None} for row in csv.DictReader(file)]
        champion = json.loads(metrics.with_name("status.json").read_bytes())["champion"]
        digest.update(json.dumps([metrics.parent.name, rows, champion]).encode())
        digest.update(metrics.with_name("champions.bin").read_bytes())
    return digest.hexdigest()[:12]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    arguments = parser.parse_args()
    shared, results = ["stop.generations=100", *arguments.overrides], set()
    with tempfile.TemporaryDirectory() as scratch:
        train([*shared, "stop.generations=1", "gif=false", f"out={scratch}/warm-up"])
        for way in arguments.ways:
            out, began = Path(scratch, way), time.perf_counter()
            for words in commands(way, out):
                train([*shared, *words])
            seconds, result = time.perf_counter() - began, fingerprint(out)
            print(f"{way:<9} {seconds:6.1f} s   results {result}", flush=True)
            results.add(result)
    if len(results) > 1:
        sys.exit("The results differ.")


if __name__ == "__main__":
    main()
