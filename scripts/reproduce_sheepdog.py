"""Plays the four published sheepdogs on our fields, and sets the results beside the original's.

    NEUROEVO_REFERENCE_DATA=FOLDER .venv/bin/python scripts/reproduce_sheepdog.py

FOLDER/sheepdog holds weights.json, the two published networks, and rerun_episodes.csv, 60 episodes
of the original's code for each dog and field. The status is 1 if any result disagrees.
"""

import argparse
import csv
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from envs_torch.sheepdog import Sheepdog
from envs_torch.sheepdog.fields import PUBLISHED_FIELDS
from envs_torch.sheepdog.state import TICKS_PER_SECOND
from neuroevo.analysis.ablation import blindfold
from neuroevo.engines import Engine, Scores, Stream, episode_keys
from neuroevo.policies import Policy
from neuroevo.policies.mlp import MLP
from neuroevo.policies.sheepdog.collie import Collie
from neuroevo.policies.sheepdog.strombom import Strombom
from neuroevo.subjects import Subject

SCRIPTED = {"papers_dog": Strombom, "collie": Collie}
NETWORKS = ("open_field", "best")
HIDDEN = 10
FALSE_ALARMS = 0.05  # the chance of any, among all the comparisons, if the worlds are the same
RESAMPLES = 10_000
# The open-field dog's published score and full pens out of 30, with one input group off.
ABLATIONS = {
    "nothing": (2.02, 30),
    "nearest_distance": (0.19, 0),
    "obstacle": (0.32, 3),
    "centroid": (1.69, 26),
}


def full_pens(seconds: np.ndarray) -> np.ndarray:
    return np.isfinite(seconds).mean(-1)


def median_time(seconds: np.ndarray) -> np.ndarray:
    return torch.from_numpy(seconds).nanmedian(-1).values.numpy()


STATISTICS = (full_pens, median_time)
COMPARISONS = len(PUBLISHED_FIELDS) * (len(SCRIPTED) + len(NETWORKS)) * len(STATISTICS)
THRESHOLD = FALSE_ALARMS / COMPARISONS  # Bonferroni's correction


class Row(NamedTuple):
    """Seconds to a full pen in each episode, or NaN where there was none."""

    dog: str
    ours: np.ndarray
    theirs: np.ndarray

    def p_values(self) -> list[float]:
        """How often two samples drawn from the pooled episodes differ as much as these two do.

        Resampling each side apart would take 60 full pens out of 60 for a certainty.
        """
        sides = self.ours, self.theirs
        random, pool = np.random.default_rng(0), np.concatenate(sides)
        first, second = (random.choice(pool, (RESAMPLES, len(side))) for side in sides)
        p_values = []
        for statistic in STATISTICS:
            gaps = statistic(first) - statistic(second)
            gap = statistic(self.ours) - statistic(self.theirs)
            p_values.append(min(1.0, 2 * (gaps <= gap).mean(), 2 * (gaps >= gap).mean()))
        return p_values


def read_networks(folder: Path) -> Tensor:
    """Both as genomes for the extended senses, to which the first gives no weight."""
    dogs, genomes = json.loads((folder / "weights.json").read_text())["dogs"], []
    inputs = MLP(Sheepdog(senses="extended")).sizes[0]
    for name in NETWORKS:
        first, second = torch.tensor(dogs[name]["W1"]), torch.tensor(dogs[name]["W2"])
        weights = torch.nn.functional.pad(first[:, :-1], (0, inputs + 1 - first.shape[1]))
        parts = weights, first[:, -1], second[:, :-1], second[:, -1]
        genomes.append(torch.cat([part.flatten() for part in parts]))
    return torch.stack(genomes)


def read_episodes(folder: Path, field: str, dog: str) -> np.ndarray:
    with (folder / "rerun_episodes.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if (row["field"], row["dog"]) == (field, dog)]
    ticks = [int(row["ticks"]) if int(row["all_penned"]) else np.nan for row in rows]
    return np.array(ticks, np.float32) / TICKS_PER_SECOND


def play(policy: Policy, genomes: Tensor, flocks: int) -> Scores:
    engine = Engine(policy.world, policy)
    return engine.play(genomes, engine.reset(episode_keys(0, Stream.TEST, flocks)))


def compare(folder: Path, field: str, flocks: int) -> list[Row]:
    world = Sheepdog(field, senses="extended").for_evaluation()
    played = [play(kind(world), torch.zeros(1, 0), flocks) for kind in SCRIPTED.values()]
    played.append(play(MLP(world, (HIDDEN,)), read_networks(folder), flocks))
    seconds = torch.cat([scores.metrics["seconds"] for scores in played]).numpy()
    dogs = zip((*SCRIPTED, *NETWORKS), seconds, strict=True)
    return [Row(dog, ours, read_episodes(folder, field, dog)) for dog, ours in dogs]


def ablate(folder: Path, flocks: int) -> dict[str, tuple[float, float]]:
    """The open-field dog's score and share of full pens over 2,400 ticks, for `ABLATIONS`."""
    world = Sheepdog(senses="extended", evaluation_ticks=2400)
    dog = Subject("open_field", {}, MLP(world, (HIDDEN,)), read_networks(folder)[0])
    blind = [blindfold(dog, [off]) for off in ABLATIONS]
    scores = play(blind[0].policy, torch.stack([one.genome for one in blind]), flocks)
    means = zip(scores.fitness.mean(1), scores.metrics["full_pen"].mean(1), strict=True)
    return {off: (float(a), float(b)) for off, (a, b) in zip(ABLATIONS, means, strict=True)}


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--flocks", type=int, default=600, help="for each dog and field")
    flocks = parser.parse_args().flocks
    folder = Path(os.environ.get("NEUROEVO_REFERENCE_DATA", ""), "sheepdog")
    if flocks < 1:
        parser.error("--flocks must be at least 1")
    for name in ("weights.json", "rerun_episodes.csv"):
        if not (folder / name).is_file():
            parser.error(f"set NEUROEVO_REFERENCE_DATA to a folder that holds sheepdog/{name}")

    agreements = 0
    print_header("Field", "Dog", "Full pens", "Theirs", "p", "Median, s", "Theirs", "p")
    for field in PUBLISHED_FIELDS:
        for row in compare(folder, field, flocks):
            cells = []
            for statistic, p, form in zip(STATISTICS, row.p_values(), (".1%", ".1f"), strict=True):
                cells += [format(statistic(side), form) for side in (row.ours, row.theirs)]
                cells.append(f"{p:.3f}" if p >= THRESHOLD else f"{p:.3f}, disagrees")
                agreements += p >= THRESHOLD
            print_row(field, row.dog, *cells)
    print(f"\n{agreements} of {COMPARISONS} comparisons agree, with p ≥ {THRESHOLD:.4f}.\n")

    print_header("Switched off", "Score", "Theirs", "Full pens", "Theirs")
    for off, (score, share) in ablate(folder, flocks).items():
        published, pens = ABLATIONS[off]
        print_row(off, f"{score:.2f}", f"{published:.2f}", f"{share:.1%}", f"{pens} of 30")
    return int(agreements < COMPARISONS)


if __name__ == "__main__":
    sys.exit(main())
