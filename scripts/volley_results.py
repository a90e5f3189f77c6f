"""Scores exports in the original slimevolleygym against its baseline, on every core.

    python -m scripts.volley_results score SUBJECT ... [--games 1000]
    python -m scripts.volley_results self-play [--seed 5000] [--seconds 60]

`self-play` trains eight seeds in turn, so run it on an idle machine. It then scores each, and
plays `champion:volley` against each in our world. The recipe was tuned on seeds below 1,000.
"""

import argparse
import multiprocessing
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import neuroevo
from neuroevo.policies.module import memory_size
from scripts.benchmark.jobs import cores
from scripts.slimevolley_original import import_original

SIDE_BY_SIDE = 125  # games whose observations go through the network in one call
MATCH_EPISODES = 10_000  # each on both sides; all but about one game in a hundred are drawn


@torch.no_grad()
def play(export: Path, seeds: range) -> list[int]:
    """Each game's score. Only the network is ours, and it reads the raw observations."""
    network, original = neuroevo.load(export).module(), import_original()
    games = [original.SlimeVolleyEnv() for _ in seeds]
    for game, seed in zip(games, seeds, strict=True):
        game.seed(seed)
    observations = np.array([game.reset() for game in games], np.float32)
    memory = torch.zeros(len(games), memory_size(network))
    scores, playing = [0] * len(games), set(range(len(games)))
    while playing:
        if memory.numel():
            outputs, memory = network(torch.from_numpy(observations), memory)
        else:
            outputs = network(torch.from_numpy(observations))
        actions = outputs.tolist()
        for n in list(playing):
            observations[n], reward, done, _ = games[n].step(actions[n])
            scores[n] += reward
            if done:
                playing.remove(n)
    return scores


def score(subject: Any, games: int, label: str) -> float:
    batches = [range(n, min(n + SIDE_BY_SIDE, games)) for n in range(0, games, SIDE_BY_SIDE)]
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(cores(), spawn, torch.set_num_threads, (1,)) as pool,
    ):
        export = Path(folder, "volley.pt")
        neuroevo.export(subject, export)
        scores = np.concatenate(list(pool.map(partial(play, export), batches)))
    print(
        f"{label}: {scores.mean():.3f}, with a deviation of {scores.std():.3f} in {games:,} games "
        f"({(scores > 0).sum()} won, {(scores < 0).sum()} lost)",
        flush=True,
    )
    return float(scores.mean())


def self_play(seeds: range, seconds: float, games: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        words = "env=volley", f"stop.seconds={seconds}", "gif=false"
        runs = {
            seed: neuroevo.train(*words, seed=seed, out=Path(folder, str(seed)), progress=False)
            for seed in seeds
        }
        means = [score(run, games, f"seed {seed}") for seed, run in runs.items()]
        print(f"median {statistics.median(means):.3f}, worst {min(means):.3f}")
        for seed, run in runs.items():
            match: Any = neuroevo.evaluate("champion:volley", against=run, episodes=MATCH_EPISODES)
            record = ", ".join(f"{match[name]} {name}" for name in ("wins", "draws", "losses"))
            lead = match["fitness"]["mean"]
            print(f"champion:volley against seed {seed}: {lead:+.4f} a game; {record}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    scoring, training = commands.add_parser("score"), commands.add_parser("self-play")
    scoring.add_argument("subjects", nargs="+", metavar="SUBJECT")
    training.add_argument("--seed", type=int, default=5000, help="the first of 8")
    training.add_argument("--seconds", type=float, default=60)
    for command in (scoring, training):
        command.add_argument("--games", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.games < 2:
        parser.error("--games must be at least 2")
    if arguments.command == "self-play":
        self_play(range(arguments.seed, arguments.seed + 8), arguments.seconds, arguments.games)
        return
    for subject in arguments.subjects:
        score(subject, arguments.games, subject)


if __name__ == "__main__":
    main()
