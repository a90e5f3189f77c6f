"""Trains in worlds that have a twin, and scores each champion in Gymnasium itself.

    python -m scripts.gymnasium_results cartpole acrobot mountain_car pendulum --seconds 5

KEY=VALUE words go to training. It is timed, so run it on an idle machine.
The recipes were tuned on seeds below 1,000.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import neuroevo
from neuroevo.config.catalog import Catalog
from neuroevo.subjects.twins import twin_id


def real_score(world: str, seed: int, overrides: Sequence[str], episodes: int) -> float:
    """Prints a line about one run."""
    with tempfile.TemporaryDirectory() as folder:
        out, began = Path(folder, "run"), time.process_time()
        run = neuroevo.train(
            f"env={world}", *overrides, seed=seed, gif=False, out=out, progress=False
        )
        spent = time.process_time() - began
        ours, real = (
            neuroevo.evaluate(run, *where, episodes=episodes, seed=seed)["fitness"]["mean"]
            for where in ((), ("env=gym",))
        )
        print(
            f"{world} seed {seed}: {real:.1f} in Gymnasium and {ours:.1f} here, after "
            f"{run.status['generation']:,} generations, {run.status['seconds']:.1f} s "
            f"and {spent:.1f} CPU s with the start",
            flush=True,
        )
    return real


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="+", metavar="WORLD")
    parser.add_argument("--seconds", type=float, help="of training; by default the recipe's")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1000, 1005))
    parser.add_argument("--episodes", type=int, default=100)
    arguments = parser.parse_args()
    overrides = [word for word in arguments.words if "=" in word]
    overrides += [] if arguments.seconds is None else [f"stop.seconds={arguments.seconds}"]
    catalog = Catalog()
    twins = {name: twin for name in catalog.names("env") if (twin := twin_id(name, catalog))}
    worlds = [word for word in arguments.words if "=" not in word]
    if not worlds or set(worlds) - set(twins):
        parser.error(f"name some of {', '.join(twins)}")
    for world in worlds:
        scores = [real_score(world, s, overrides, arguments.episodes) for s in arguments.seeds]
        print(f"{twins[world]}: the worst of {len(scores)} seeds scores {min(scores):.1f}")


if __name__ == "__main__":
    main()
