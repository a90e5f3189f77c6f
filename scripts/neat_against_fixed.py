"""NEAT beside each world's own recipe, which has a fixed network, at equal training steps.

    python -m scripts.neat_against_fixed [WORLD ...]

Each world is one sweep over the two searches and eight seeds. The scores are from test episodes.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import neuroevo
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog

BUDGETS = {  # training steps, and other settings
    "xor": (20_000, []),
    "double_pole": (200_000, ["env.steps=2000"]),
    "acrobot": (3_000_000, []),
    "mountain_car": (3_000_000, []),
    "pendulum": (40_000_000, []),
    "lander": (5_000_000, []),
    "flappy": (10_000_000, []),
    "cars": (4_000_000, []),
    "snake": (10_000_000, []),
    "swingup": (20_000_000, []),
    "waterworld": (4_000_000, []),
}


def row(world: str, seeds: range) -> str:
    (steps, words), catalog = BUDGETS[world], Catalog()
    own = layers.on_recipe([{"env": {"name": world}}], catalog)["search"]["name"]
    searches, cells = ["neat", "ga" if own == "neat" else own], []
    with tempfile.TemporaryDirectory() as folder:
        sweep = neuroevo.sweep(
            *(f"env={world}", f"stop.steps={steps}", "gif=false", *words),
            over={"search": searches, "seed": list(seeds)},
            out=Path(folder, "sweep"),
            progress=False,
        )
        scores = [one.fitness.mean().item() for one in neuroevo.compare(sweep.runs, episodes=200)]
    for some in scores[: len(seeds)], scores[len(seeds) :]:
        cells.append(f"{statistics.median(some):,.4g} ({min(some):,.4g})")
    return f"| `{world}` | {steps:,} | {cells[0]} | {cells[1]} | `{searches[1]}` |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("worlds", nargs="*", metavar="WORLD", help=", ".join(BUDGETS))
    parser.add_argument("--seed", type=int, default=1000, help="the first of eight")
    arguments = parser.parse_args()
    print("| World | Steps | NEAT | Fixed network | Its search |\n|---|---|---|---|---|")
    for world in arguments.worlds or BUDGETS:
        print(row(world, range(arguments.seed, arguments.seed + 8)), flush=True)


if __name__ == "__main__":
    main()
