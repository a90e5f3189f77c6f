"""Trains the default snake on many seeds, and prints the meals that each one's champion eats.

    python -m scripts.snake_results [--seed FIRST] [--seeds COUNT] [--avx2] [KEY=VALUE ...]

Each seed is `neuroevo train`, which takes a minute, and then `eval --episodes 1000`. They run one
after another, so leave the machine quiet. KEY=VALUE words, such as stop.seconds=20, go to training.
The recipe was tuned on seeds below 2,000.
"""

import argparse
import os
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Result(NamedTuple):
    meals: float
    won: float
    generations: int
    steps: int


def result(words: Sequence[str], seed: int, episodes: int = 1000) -> Result:
    import neuroevo  # after `main` has chosen the instructions, which torch reads as it loads

    with tempfile.TemporaryDirectory() as folder:
        run = neuroevo.train(*words, seed=seed, gif=False, progress=False, out=Path(folder, "run"))
        metrics = neuroevo.evaluate(run, episodes=episodes)["metrics"]
        spent = (int(run.history[name][-1]) for name in ("generation", "steps"))
        return Result(metrics["meals"]["mean"], metrics["won"]["mean"], *spent)


def summary(results: Sequence[Result]) -> str:
    meals = [one.meals for one in results]
    median = statistics.median(meals)
    return f"Meals: median {median:.1f}, worst {min(meals):.1f}, best {max(meals):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--seed", type=int, default=2000, help="the first")
    parser.add_argument("--seeds", type=int, default=16, help="how many")
    parser.add_argument("--avx2", action="store_true", help="hold torch and the kernels to AVX2")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    if arguments.avx2:
        os.environ.update(ATEN_CPU_CAPABILITY="avx2", MKL_ENABLE_INSTRUCTIONS="AVX2")
    results = []
    for seed in range(arguments.seed, arguments.seed + arguments.seeds):
        results.append(one := result(arguments.words, seed))
        print(
            f"seed {seed}: {one.meals:.1f} meals, {one.won:.0%} won, after "
            f"{one.generations:,} generations and {one.steps / 1e9:.2f} billion steps",
            flush=True,
        )
    print(summary(results))


if __name__ == "__main__":
    main()
