"""Measures the city's searches against the safest route, with random search beside them.

    .venv/bin/python scripts/city_results.py [old-town] [original] [large]

A run stops once it reaches its target. Random search then gets as many journeys as that run took.
"""

import argparse
import itertools
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

import neuroevo
from envs_torch.city import City
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.policies.city.routes import RoadCosts
from neuroevo.storage import read_yaml

ROUNDING = 1e-3  # equally safe routes add up their damage in different orders
BATCH = 512


class Result(NamedTuple):
    health: float
    seconds: float
    journeys: int


def baselines(world: City) -> tuple[float, float]:
    """The health that the shortest and the safest route keep."""
    shortest, safest = neuroevo.compare(
        ["baseline:shortest", "baseline:safest"], env=world, episodes=1
    )
    return float(shortest.fitness), float(safest.fitness)


def evolve(*overrides: str, **settings: Any) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        words = *overrides, "validation.every=1"  # so that it stops as soon as it has the target
        run = neuroevo.train(*words, out=out, gif=False, progress=False, **settings)
        search = read_yaml(out / "config.yaml")["search"]
    assert run.score is not None
    children = search["population"] - search.get("elites", 0)
    journeys = search["population"] + (run.status["generation"] - 1) * children
    return Result(run.score, run.status["seconds"], journeys)


def random_search(world: City, journeys: int, seed: int) -> float:
    """The best of genomes drawn as the default search draws its first."""
    engine = Engine(world, RoadCosts(world))
    episodes = engine.reset(episode_keys(seed, Stream.TEST, 1))
    generator, best = torch.Generator().manual_seed(seed), 0.0
    for played in range(0, journeys, BATCH):
        genomes = torch.empty(min(BATCH, journeys - played), engine.policy.genes)
        genomes.uniform_(-1, 1, generator=generator)
        best = max(best, float(engine.play(genomes, episodes).fitness.max()))
    return best


def old_town(title: str, recipe: str, seeds: int, limit: dict[str, float]) -> None:
    shortest, safest = baselines(City())
    stop = {"fitness": safest - ROUNDING, **limit}
    results = [evolve(recipe, seed=seed, stop=stop) for seed in range(seeds)]
    found = [r for r in results if r.health >= stop["fitness"]]
    found = [r for r in found if r.seconds <= limit.get("seconds", r.seconds)]
    by_chance = [random_search(City(), r.journeys, seed) for seed, r in enumerate(results)]
    print(f"\n{title}, {limit}. The shortest route keeps {shortest}, and the safest {safest}.")
    healths = [result.health for result in results]
    print(f"Found by {len(found)} of {seeds} seeds.")
    print(f"  health: median {statistics.median(healths):g}, least {min(healths):g}")
    for measure in ("journeys", "seconds") if found else ():
        values = [getattr(result, measure) for result in found]
        print(f"  {measure}: median {statistics.median(values):g}, most {max(values):g}")
    lucky = sum(health >= stop["fitness"] for health in by_chance)
    print(f"Found by random search for {lucky} of {seeds} seeds.")


def dangerous_maps(nodes: int) -> Iterator[tuple[City, float, float]]:
    """In the order of their seeds, those where the shortest route keeps at most half as much."""
    for seed in itertools.count():
        world = City(nodes=nodes, map_seed=seed)
        shortest, safest = baselines(world)
        if safest and shortest <= safest / 2:
            yield world, shortest, safest


def large(maps: int, seed: int) -> None:
    print("\n| Map seed | Shortest | Safest | Evolved | Seconds | Journeys | Random search |")
    print("|---|---|---|---|---|---|---|")
    reached = 0
    for world, shortest, safest in itertools.islice(dangerous_maps(400), maps):
        stop = {"fitness": 0.98 * safest, "seconds": 60}
        result = evolve(env=world, seed=seed, stop=stop)
        reached += result.health >= stop["fitness"] and result.seconds <= stop["seconds"]
        by_chance = random_search(world, result.journeys, seed)
        print(
            f"| {world.map_seed} | {shortest:.1f} | {safest:.1f} "
            f"| {result.health:.1f} ({result.health / safest:.1%}) | {result.seconds:.1f} "
            f"| {result.journeys:,} | {by_chance:.1f} ({by_chance / safest:.1%}) |",
            flush=True,
        )
    print(f"\nWithin 2% of the safest route in 60 s on {reached} of {maps} maps.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parts = "old-town", "large", "original"
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--seeds", type=int, default=20, help="runs on the shipped map")
    parser.add_argument("--maps", type=int, default=10, help="generated maps")
    parser.add_argument("--seed", type=int, default=0, help="of the runs on generated maps")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    chosen = options.parts or parts
    if "old-town" in chosen:
        old_town("The default search", "env=city", options.seeds, {"seconds": 5})
    if "original" in chosen:
        original = "experiment=city-original"
        old_town("The original's search", original, options.seeds, {"generations": 1000})
    if "large" in chosen:
        large(options.maps, options.seed)


if __name__ == "__main__":
    main()
