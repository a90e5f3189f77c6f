"""Times generations, search included, of neuroevo, EvoJAX and hand-written JAX in one run.

    python -m scripts.bench_evojax [swingup] [waterworld]

All play EvoJAX's population, episodes and network on the CPU, once from a zero genome, as a run
begins, and once from our champion, whose episodes run to their end. Needs the `bench` extra.
"""

import argparse
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import torch

import neuroevo
from neuroevo import text
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.config.training import compose
from neuroevo.hardware import Engines, torch_threads
from neuroevo.runs.evolution import Evolution
from neuroevo.subjects import Subject
from scripts.peers import evojax_tasks, jax_by_hand
from scripts.peers.evojax_tasks import SETUPS


class Generation(NamedTuple):
    seconds: float
    simulated_steps: int
    live_steps: int  # of episodes that had not ended
    fitness: float


# A player compiles once, then plays generations from a champion or from nothing.
Player = Callable[[Subject | None], Iterator[Generation]]


def ours(task: str) -> Player:
    setup, catalog, engines = SETUPS[task], Catalog(), Engines()
    settings = {
        "env": task,
        "env.steps": setup.steps,
        "policy.hidden": setup.hidden,
        "search.population": setup.population,
        "episodes": setup.episodes,
        "validation.every": 10**9,  # EvoJAX's tests are not timed either
        "engine": "fused",
        "device": "cpu",
    }
    config = compose(user_layer(settings, catalog), catalog)

    def play(champion: Subject | None) -> Iterator[Generation]:
        evolution = Evolution(config, engines, champion and champion.genome)
        while True:
            steps, began = evolution.steps, time.perf_counter()
            with torch_threads(1):  # as in `train`; the kernel keeps its own threads
                row, _ = evolution.advance()
            seconds, steps = time.perf_counter() - began, evolution.steps - steps
            if evolution.generation > 1:  # the first holds a validation round
                yield Generation(seconds, steps, steps, row["fitness_mean"])

    return play


def evojax(task: str) -> Player:
    setup = SETUPS[task]
    manager = evojax_tasks.make_manager(task, setup.population, setup.episodes)
    rollout, latest = manager._train_rollout_fn, {}

    def rollout_keeping_masks(*arguments: Any) -> Any:
        results = rollout(*arguments)
        latest["masks"] = results[2]  # 1 until the step that ends the episode
        return results

    def evaluate(genomes: jax.Array) -> tuple[jax.Array, Callable[[], int]]:
        fitness, _ = manager.eval_params(genomes, test=False)
        return fitness, lambda: int((1 + latest["masks"].sum(0)).astype(int).sum())

    manager._train_rollout_fn = rollout_keeping_masks
    return _under_evojax_search(task, evaluate)


def by_hand(task: str) -> Player:
    play = jax_by_hand.player(task, SETUPS[task].hidden, SETUPS[task].episodes)
    keys = iter(jax.random.split(jax.random.key(0), 1000))

    def evaluate(genomes: jax.Array) -> tuple[jax.Array, Callable[[], int]]:
        fitness, steps = play(genomes, next(keys))
        return fitness.mean(1), lambda: int(steps.sum())

    return _under_evojax_search(task, evaluate)


def _under_evojax_search(task: str, evaluate: Callable) -> Player:
    """`evaluate` gives the fitness, and a way to count live steps once the clock has stopped."""
    setup = SETUPS[task]
    genes = neuroevo.load(f"champion:{task}").policy.genes

    def play(champion: Subject | None) -> Iterator[Generation]:
        centre = evojax_tasks.parameters(task, champion) if champion else jnp.zeros(genes)
        search = evojax_tasks.make_search(task, centre)
        while True:
            began = time.perf_counter()
            fitness, live_steps = evaluate(search.ask())
            search.tell(fitness)
            search.best_params.block_until_ready()
            seconds = time.perf_counter() - began
            simulated = setup.population * setup.episodes * setup.steps
            yield Generation(seconds, simulated, live_steps(), float(fitness.mean()))

    return play


PLAYERS = {"neuroevo": ours, "EvoJAX": evojax, "JAX by hand": by_hand}


def timed(generations: Iterator[Generation], count: int, seconds: float) -> list[Generation]:
    played = [next(generations)]
    while len(played) < count and sum(one.seconds for one in played) < seconds:
        played.append(next(generations))
    return played


def compare(task: str, count: int, seconds: float) -> None:
    setup, out = SETUPS[task], text.console()
    out.print(f"\n{task}: {setup.population} genomes × {setup.episodes} episodes, medians\n")
    starts = {"random": None, "trained": neuroevo.load(f"champion:{task}")}
    rows, our_seconds = [], {}
    for name, build in PLAYERS.items():
        player = build(task)
        next(player(None))  # compiles
        for genomes, start in starts.items():
            played = timed(player(start), count, seconds)
            median = Generation(*map(statistics.median, zip(*played, strict=True)))
            ratio = median.seconds / our_seconds.setdefault(genomes, median.seconds)
            steps = map(text.count, (median.simulated_steps, median.live_steps))
            figures = f"{median.seconds:.3f}", f"{ratio:.1f}×", *steps, text.number(median.fitness)
            rows.append([name, genomes, str(len(played)), *figures])
            print(f"{name}, {genomes}: {median.seconds:.3f} s", file=sys.stderr)
    header = "", "genomes", "timed", "seconds", "to ours", "simulated", "live", "fitness"
    text.print_table(out, header, rows)


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    packages = ", ".join(f"{name} {version(name)}" for name in ("torch", "jax", "evojax"))
    processor = next(names, platform.processor())
    return f"{processor}, {os.cpu_count()} cores, {torch.get_num_threads()} threads; {packages}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=" or ".join(SETUPS))
    parser.add_argument("--generations", type=int, default=5, help="to time for each row")
    parser.add_argument(
        "--seconds", type=float, default=600, help="after which a row times no more"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - set(SETUPS):
        parser.error(f"there is no task {unknown.pop()}; choose from {', '.join(SETUPS)}")
    jax.config.update("jax_platforms", "cpu")
    print(hardware())
    for task in arguments.tasks or SETUPS:
        compare(task, arguments.generations, arguments.seconds)


if __name__ == "__main__":
    main()
