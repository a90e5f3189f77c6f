"""Trains experiments, each from the one before, and ships the last one's champion.

    python scripts/make_champion.py snake snake-coiling snake-champion

The file's `recipe` lists them. KEY=VALUE words change the world that it is shipped with. An
opponent that an experiment lists as runs/NAME/seed-N is trained first, from experiment=NAME.
"""

import argparse
import re
import tempfile
from contextlib import chdir
from pathlib import Path

import neuroevo
from neuroevo.config.catalog import Catalog
from neuroevo.storage import write_tensors
from neuroevo.subjects import CHAMPIONS


def make_champion(recipe: list[str], overrides: list[str], file: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        start: list[str] = []
        for experiment in recipe:
            out = Path(folder, experiment)
            with chdir(folder):
                train_opponents(experiment)
                neuroevo.train(f"experiment={experiment}", *start, gif=False, out=out)
            start = [f"init={out}"]
        ship(out, recipe, overrides, file)


def train_opponents(experiment: str) -> None:
    for name in Catalog().read("experiment", experiment).get("opponents", ()):
        if (run := re.match(r"runs/(.+)/seed-(\d+)", name)) and not Path(run[0]).exists():
            neuroevo.train(experiment=run[1], seed=int(run[2]), gif=False, out=run[0])


def ship(run: Path, recipe: list[str], overrides: list[str], file: Path) -> None:
    record = neuroevo.load(run, *overrides).to_record() | {"recipe": recipe}
    # Tests hold a shipped champion to its score. A digest would warn users of any edit to a world.
    for one in (record, *record.get("others", ())):
        for digest in ("code", "rules"):
            one["score"].pop(digest, None)
    write_tensors(file, record)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name")
    parser.add_argument("words", nargs="+", metavar="EXPERIMENT")
    parser.add_argument("--folder", type=Path, default=CHAMPIONS)
    arguments = parser.parse_args()
    recipe = [word for word in arguments.words if "=" not in word]
    overrides = [word for word in arguments.words if "=" in word]
    if not recipe:
        parser.error("name an experiment")
    make_champion(recipe, overrides, arguments.folder / f"{arguments.name}.pt")


if __name__ == "__main__":
    main()
