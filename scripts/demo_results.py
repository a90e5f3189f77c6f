"""Measures the figures on the pages of the cars and of Flappy Bird. Takes about six minutes.

    python -m scripts.demo_results [pictures] [champion] [flappy]

It times training, so run it on an idle machine. The recipes were tuned on seeds below 1,000.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import neuroevo
from scripts.drawn_tracks import STYLES, draw_track

SECONDS = "stop.seconds=10"


def trained(metric: str, seed: int, *overrides: str) -> tuple[float, float]:
    """The champion's mean in 100 unseen episodes, and the seconds for which it trained."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        run = neuroevo.train(*overrides, seed=seed, gif=False, out=out, progress=False)
        scores: Any = neuroevo.evaluate(run, episodes=100)
        return scores["metrics"][metric]["mean"], run.status["seconds"]


def pictures(seeds: range) -> None:
    """Every seed stops once its champion finishes. The slowest then trains for the whole time."""
    with tempfile.TemporaryDirectory() as folder:
        for style in STYLES:
            world = "env=cars", f"env.track={draw_track(style, seeds[0], Path(folder))}"
            runs = {
                seed: trained("laps", seed, *world, SECONDS, "stop.fitness=3") for seed in seeds
            }
            slowest = max(seeds, key=lambda seed: runs[seed][1])
            laps, _ = trained("laps", slowest, *world, SECONDS)
            print(
                f"{style:14} worst seed {min(runs.values())[0]:.2f} laps;  the slowest stopped at "
                f"{runs[slowest][1]:.1f} s, and drives {laps:.2f} laps after 10 s",
                flush=True,
            )


def champion(seeds: range) -> None:
    scores: Any = neuroevo.evaluate("champion:cars", episodes=1000, seed=seeds[0])
    lapped, finished = (scores["metrics"][name]["mean"] for name in ("lapped", "finished"))
    print(f"champion:cars on 1,000 new tracks: one lap on {lapped:.1%}, three on {finished:.1%}")


def flappy(seeds: range) -> None:
    pipes = sorted(trained("pipes", seed, "env=flappy", SECONDS)[0] for seed in seeds)
    print("flappy after 10 s, pipes by seed:", ", ".join(f"{mean:.1f}" for mean in pipes))


def main() -> None:
    figures = {figure.__name__: figure for figure in (pictures, champion, flappy)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(figures))
    parser.add_argument(
        "--seed", type=int, default=1000, help="of the pictures, and the first of 8"
    )
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(figures):
        parser.error(f"{name} is not one of {', '.join(figures)}")
    for name in arguments.names or figures:
        figures[name](range(arguments.seed, arguments.seed + 8))


if __name__ == "__main__":
    main()
