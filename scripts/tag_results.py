"""Trains tag with fresh seeds, and plays each role against the other role's early generations.

    python -m scripts.tag_results [--seeds 5] [--first-seed 200] [--generations 600]

A role has made progress if its champion gets more there than its own early generation does.
"""

import argparse
import tempfile
from pathlib import Path

import neuroevo
from neuroevo import text
from neuroevo.intervals import statistics

EARLY = 1, 5, 10  # generations
EPISODES = 1000


def gain(run: Path, role: str, generation: int) -> str:
    early = f"{run}@{generation}"
    late, old = neuroevo.compare([run, early], against=early, role=role, episodes=EPISODES)
    return text.difference(statistics(late.fitness - old.fitness))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--generations", type=int, default=600)
    arguments = parser.parse_args()
    cases = [(role, generation) for role in ("predator", "prey") for generation in EARLY]
    stop, rows = {"generations": arguments.generations}, []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        with tempfile.TemporaryDirectory() as folder:
            run = Path(folder, "tag")
            neuroevo.train(env="tag", seed=seed, stop=stop, gif=False, progress=False, out=run)
            match = neuroevo.evaluate(run, against="champion:tag", episodes=EPISODES)
            gains = (gain(run, *case) for case in cases)
            rows.append([str(seed), *gains, text.difference(match["fitness"])])
    header = ["seed", *(f"{role}, over {generation}" for role, generation in cases)]
    text.print_table(text.console(), [*header, "against champion:tag"], rows)


if __name__ == "__main__":
    main()
