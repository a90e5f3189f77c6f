"""Whole training runs."""

from scripts.benchmark import targets
from scripts.benchmark.jobs import Job, Reading
from scripts.benchmark.report import Rows, Section, figure, millions
from scripts.benchmark.sections.engines import ORIGINALS, PROBES, size_of

# Where a default run is cut short. Its first generations have the shortest episodes, and so the
# largest share of overhead.
SECONDS = {"cpu": 8, "cuda": 4}
SNAKE_SECONDS = {"cpu": 10, "cuda": 8}
SNAKE_POPULATIONS = {"cpu": (250, 4000), "cuda": (16_384, 131_072)}
SCARCELY_VALIDATED = "validation.episodes=1 validation.every=1000000"


def speed(words: str) -> Job:
    return Job(f"{PROBES}.training:speed", words=words)


def sections(device: str) -> dict[str, Section]:
    def shares(words: str) -> list[Job]:
        return [Job(f"{PROBES}.training:shares", words=words)]

    whole = {world: shares(f"env={world}") for world in ORIGINALS}
    cut = {world: shares(f"env={world} stop.seconds={SECONDS[device]}") for world in ORIGINALS}
    runs = cut | {world: whole[world] for world in ("city", "snake")[: 2 if device == "cpu" else 1]}
    snakes = runs["snake"] + [
        speed(f"env=snake search.population={n} stop.seconds={SNAKE_SECONDS[device]}")
        for n in SNAKE_POPULATIONS[device]
    ]
    growing = {
        world: [Job(f"{PROBES}.training:growth", words=f"env={world} {SCARCELY_VALIDATED}")]
        for world in ("snake", "swingup", "city")
    }
    shares_header = [
        *("World", "Seconds", "Generations", "Live steps a second"),
        *("Playing", "Resets", "Search", "Logs and checkpoints", "The last two"),
    ]
    return {
        "training": Section(
            "Where a default run's time goes", shares_header, runs, _share_rows, [targets.OVERHEAD]
        ),
        "whole-runs": Section(
            "The same, with no run cut short", shares_header, whole, _share_rows, [targets.OVERHEAD]
        ),
        "snake": Section(
            "Snake's whole training loop, from scratch",
            ["World", "Population", "Seconds", "Generations", "Live steps a second"],
            {"snake": snakes},
            _snake_rows,
            [targets.SNAKE_LOOP],
        ),
        "growth": Section(
            "A generation at ten times the population, and at ten times the episodes",
            ["World", "Genomes × episodes", "Seconds", "MB allocated", "Time", "Memory"],
            growing,
            _growth_rows,
            [targets.LINEAR],
        ),
        "million": Section(
            "A population of a million",
            ["World", "Seconds a generation", "Peak memory"],
            {"snake": [speed("env=snake search.population=1000000 stop.generations=3")]},
            _million_rows,
            [targets.MILLION],
        ),
        "compiling": Section(
            "A run of two small generations, cold and warm",
            ["World", "Cold", "Warm, with a new seed, rate and population", "Files compiled anew"],
            {world: [Job(f"{PROBES}.training:compiling", world=world)] for world in ORIGINALS},
            _compiling_rows,
            [targets.COLD, targets.RECOMPILED],
        ),
    }


def rate(run: Reading) -> float:
    return run["steps"] / run["seconds"]


def _length(run: Reading) -> list[str]:
    return [figure(run["seconds"]), f"{run['generations']:,}"]


def _share_rows(run: Reading) -> Rows:
    parts = (f"{run[part]:.1%}" for part in ("play", "reset", "search", "logs"))
    overhead = targets.OVERHEAD.judge(run["search"] + run["logs"])
    yield *_length(run), millions(rate(run)), *parts, overhead


def _snake_rows(*runs: Reading) -> Rows:
    for run in sorted(runs, key=lambda run: run["population"]):
        is_best = run is max(runs, key=rate)
        steps = targets.SNAKE_LOOP.judge(rate(run) / 1e6) if is_best else millions(rate(run))
        yield f"{run['population']:,}", *_length(run), steps


def _growth_rows(growth: Reading) -> Rows:
    usual, *_ = sizes = growth["sizes"]
    for size in sizes:
        ratios = [
            "" if size is usual else targets.LINEAR.judge(size[key] / usual[key])
            for key in ("generation_seconds", "bytes")
        ]
        yield (
            size_of(size),
            figure(size["generation_seconds"]),
            figure(size["bytes"] / 1e6),
            *ratios,
        )


def _million_rows(run: Reading) -> Rows:
    yield figure(run["generation_seconds"]), targets.MILLION.judge(run["peak_bytes"] / 1e9)


def _compiling_rows(runs: Reading) -> Rows:
    anew = targets.RECOMPILED.judge(runs["new_files"])
    yield targets.COLD.judge(runs["cold"]), f"{runs['warm']:.1f} s", anew
