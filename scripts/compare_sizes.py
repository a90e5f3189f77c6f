"""The generations that a recipe's usual sizes and its GPU sizes need to reach the same score.

    python -m scripts.compare_sizes [WORLD ...] [--seeds N] [--generations N] [--set KEY=VALUE ...]

The goal is the mean test score that the usual sizes have after the world's number of generations.
Both are tested after 1, 2, 3, 4, 6, 8, 12 and so on, and count the first of those that reaches it.
Where genomes play each other, the score is each role's against the shipped champion, summed.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import neuroevo
from envs_torch.roles import has_sides
from neuroevo.config import overrides
from neuroevo.config.catalog import Catalog
from neuroevo.config.layers import user_layer
from neuroevo.engines.hardware import Engines, torch_threads
from neuroevo.runs import loop
from neuroevo.runs.config import Config, Stop
from neuroevo.runs.display import Display
from neuroevo.runs.jobs import new_run
from neuroevo.runs.sizing import compose_sized, size_of
from neuroevo.subjects import Subject
from neuroevo.subjects.evaluation import Trial, evaluate_subject

TRIALS = {  # generations and seeds, as many as a CPU plays in a minute or two
    "acrobot": (16, 8),
    "bees": (48, 1),
    "cars": (8, 3),
    "cartpole": (2, 8),
    "city": (4, 8),
    "double_pole": (48, 5),
    "flappy": (24, 8),
    "lander": (48, 3),
    "mountain_car": (24, 8),
    "race": (6, 1),
    "sheepdog": (12, 2),
    "snake": (768, 2),
    "swingup": (64, 4),
    "tag": (48, 3),
    "volley": (96, 4),
    "walker": (48, 1),
    "xor": (12, 8),
}
EPISODES = 100
CATALOG = Catalog()


def test_score(subject: Subject, config: Config, engines: Engines) -> float:
    players = [subject]
    if subject.role or has_sides(config.world.for_evaluation()):
        rival = neuroevo.load(f"champion:{config.names['env']}")
        players = [one.against(rival) for one in (subject, *subject.others)]
    trial = Trial(config.run.device, episodes=EPISODES)
    return sum(float(evaluate_subject(one, trial, engines).fitness.mean()) for one in players)


def scores(config: Config, last: int, engines: Engines) -> Iterator[tuple[int, float]]:
    """Of the champion with which a run would end at each of the tested generations."""
    tested = {last, *(start << n for start in (1, 3) for n in range(last.bit_length()))}
    with (
        tempfile.TemporaryDirectory() as folder,
        new_run(config, Path(folder, "run"), False, CATALOG, engines, Display(quiet=True)) as job,
        closing(loop.generations([job])) as generations,
    ):
        evolution, judge = job.evolution, job.evolution.judge
        for number in range(1, last + 1):
            next(generations, None)  # a run that has met its stop.fitness keeps its champion
            if number in tested:
                with torch_threads(1):
                    champion = judge.winner(judge.play([(judge, evolution.finalists())])[0])
                yield number, test_score(config.subject("run", champion.genome), config, engines)
    if job.error:
        raise job.error


def mean_scores(
    words: Sequence[str], seeds: Sequence[int], last: int, engines: Engines
) -> tuple[str, dict[int, float]]:
    """The sizes in words, and the mean test score by generation."""
    curves = []
    for seed in seeds:
        given = overrides.parse([*words, f"seed={seed}", "gif=false"])
        config = compose_sized(user_layer(given, CATALOG), CATALOG, engines)
        stop = Stop(generations=last, fitness=config.run.stop.fitness)
        config = replace(config, run=replace(config.run, stop=stop))
        curves.append(dict(scores(config, last, engines)))
    return size_of(config), {n: statistics.fmean(one[n] for one in curves) for n in curves[0]}


def row(world: str, seeds: Sequence[int], last: int, words: Sequence[str]) -> str:
    engines, cells, goal = Engines(), [f"`{world}`", str(len(seeds))], None
    for size in "cpu", "gpu":
        given = f"env={world}", f"sized_for={size}", *words
        sizes, curve = mean_scores(given, seeds, last, engines)
        goal = curve[last] if goal is None else goal
        needed = next((str(n) for n, score in curve.items() if score >= goal), f"over {last}")
        cells += [sizes, f"{curve[last]:,.4g}", needed]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("worlds", nargs="*", metavar="WORLD", help=", ".join(TRIALS))
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--first-seed", type=int, default=500)
    parser.add_argument("--generations", type=int)
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    print("| World | Seeds | Usual sizes | Goal | Generations | GPU sizes | Score | Generations |")
    print("|---" * 8 + "|")
    for world in arguments.worlds or TRIALS:
        generations, count = TRIALS.get(world, (24, 3))
        seeds = range(arguments.first_seed, arguments.first_seed + (arguments.seeds or count))
        print(row(world, seeds, arguments.generations or generations, arguments.set), flush=True)


if __name__ == "__main__":
    main()
