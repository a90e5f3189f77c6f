"""Counts how soon XOR and the two poles are solved, over many seeds.

    python -m scripts.classic_results [xor] [poles] [blind] [KEY=VALUE ...]

`blind` is two poles without velocities. KEY=VALUE words, such as search=neat, go to training.
An evaluation is one genome's episode. The whole generation in which one first solves the task
counts; validation does not, since no search hears of it. An unsolved seed counts all that it used.
The recipes were tuned on seeds below 1,000.
"""

import argparse
import statistics
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import neuroevo


class Task(NamedTuple):
    words: tuple[str, ...]
    seeds: int


class Effort(NamedTuple):
    solved: bool
    generations: int
    evaluations: int


TASKS = {
    "xor": Task(("env=xor", "stop.generations=300"), 100),
    "poles": Task(("env=double_pole", "stop.generations=2000"), 50),
    "blind": Task(("env=double_pole", "env.velocities=false", "stop.generations=2000"), 50),
}


def effort(words: Sequence[str], seed: int) -> Effort:
    """Only a genome that the search itself asked for can end a run."""
    spent = Effort(False, 0, 0)
    with tempfile.TemporaryDirectory() as folder:
        run = neuroevo.evolve(*words, seed=seed, gif=False, out=Path(folder, "run"))
        with closing(run):
            for generation in run:
                solved = bool((generation.metrics["solved"] == 1).any())
                played = generation.metrics["solved"].numel()
                spent = Effort(solved, generation.number, spent.evaluations + played)
                if solved:
                    break
    return spent


def report(name: str, efforts: Sequence[Effort]) -> str:
    solved, generations, evaluations = zip(*efforts, strict=True)
    error = statistics.pstdev(evaluations) / max(len(efforts) - 1, 1) ** 0.5
    return (
        f"{name}: {sum(solved)} of {len(efforts)} seeds solved, in a median of "
        f"{statistics.median(generations):g} generations. Evaluations: mean "
        f"{statistics.mean(evaluations):,.0f} (standard error {error:,.0f}), median "
        f"{statistics.median(evaluations):,.0f}, most {max(evaluations):,}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", metavar="NAME", help=", ".join(TASKS))
    parser.add_argument("--seed", type=int, default=1000, help="the first")
    parser.add_argument("--seeds", type=int, help="how many; by default 100 for xor, or else 50")
    arguments = parser.parse_args()
    overrides = [word for word in arguments.words if "=" in word]
    names = [word for word in arguments.words if "=" not in word]
    for name in set(names) - set(TASKS):
        parser.error(f"{name} is not one of {', '.join(TASKS)}")
    given = {word.partition("=")[0] for word in overrides}
    for name in names or TASKS:
        words = [word for word in TASKS[name].words if word.partition("=")[0] not in given]
        seeds = range(arguments.seed, arguments.seed + (arguments.seeds or TASKS[name].seeds))
        print(report(name, [effort([*words, *overrides], seed) for seed in seeds]), flush=True)


if __name__ == "__main__":
    main()
