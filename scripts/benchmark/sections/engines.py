"""The engines, side by side."""

from typing import Any, NamedTuple

from scripts.benchmark import targets
from scripts.benchmark.jobs import Job, Reading
from scripts.benchmark.report import Rows, Section, figure, millions

PROBES = "scripts.benchmark.probes"
LARGER = 64


class Original(NamedTuple):
    population: int
    episodes: int
    episodes_when_larger: int
    champion_words: str = ""


ORIGINALS = {
    "snake": Original(500, 1, 1),
    "bees": Original(24, 1, 1, "env.genomes=per_bee"),
    "sheepdog": Original(48, 3, 1, "env.field=open"),
    "city": Original(6, 1, 1),
    "race": Original(1, 4, 4),  # the original has a lone driver
    "swingup": Original(64, 16, 16),
    "waterworld": Original(256, 32, 1),
}
EXTRAS = {
    "sheepdog on the farm, trained": ("champion:sheepdog env.field=farm", (48, 3)),
    "race, `baseline:rookie`": ("baseline:rookie", (1, 64)),
}
SIZES: dict[str, dict[str, Any]] = {
    "snake, 13×13": {"words": "env=snake env.size=13"},
    "snake, 20×20": {"words": "env=snake env.size=20"},
    "the manual's rover, 9 rays": {"words": "env=rover.py:Rover", "rays": 9},
    "rover, 17 rays": {"words": "env=rover.py:Rover", "rays": 17},
    "rover, 240 rays": {"words": "env=rover.py:Rover", "rays": 240},
    "sheepdog, 200 sheep": {"words": "env=sheepdog env.training_ticks=200", "sheep": 200},
    "swingup, hidden 7, 7": {"words": "env=swingup policy.hidden=[7,7]"},
    "swingup, hidden 256, 256": {"words": "env=swingup policy.hidden=[256,256]"},
    "swingup, a GRU of 32": {"words": "env=swingup policy=gru policy.hidden=[32]"},
}
SIZES_SHAPE = {"cpu": (128, 4), "cuda": (4096, 4)}
WIDE_LAYERS = (256, 512, 1024)
# The others have loops, which torch.compile unrolls for minutes.
COMPILED = ("snake", "swingup", "waterworld", "sheepdog")


def world_words(world: str, genomes: str) -> str:
    trained = f"champion:{world} {ORIGINALS[world].champion_words}".strip()
    return trained if genomes == "trained" else f"env={world}"


def world_job(world: str, genomes: str) -> Job:
    population, episodes, fewer, _ = ORIGINALS[world]
    shapes = (population, episodes), (LARGER * population, fewer)
    # The city's first step plans the route, so its opening would make the eager engine look slow.
    whole = {"opening": 10**6} if world == "city" else {}
    return engines_job(shapes, words=world_words(world, genomes), **whole)


def sections(device: str) -> dict[str, Section]:
    worlds = {
        f"{world}, {genomes}": [world_job(world, genomes)]
        for world in ORIGINALS
        for genomes in ("random", "trained")
    }
    worlds |= {name: [engines_job([shape], words=words)] for name, (words, shape) in EXTRAS.items()}
    sizes = {name: [engines_job([SIZES_SHAPE[device]], **size)] for name, size in SIZES.items()}
    peak = Job(f"{PROBES}.peak:peak")
    limits = {
        world: [
            world_job(world, "trained"),
            _at_original("arithmetic:count", world, "trained"),
            peak,
        ]
        for world in ORIGINALS
    }
    compiled = {
        world: [world_job(world, "random"), _at_original("engines:compiled", world, "random")]
        for world in COMPILED
    }
    wide = {
        f"swingup, hidden {n}, {n}": [
            engines_job(
                [(32, 1), (32, 16)], words=f"env=swingup env.steps=50 policy.hidden=[{n},{n}]"
            )
        ]
        for n in WIDE_LAYERS
    }
    rates = "Genomes × episodes", "Fused", "Eager batched"
    return {
        "worlds": Section(
            "Live steps a second in each world",
            ["World, genomes", *rates, "Fused over eager"],
            worlds,
            _engine_rows,
            [targets.EAGER],
        ),
        "sizes": Section(
            "Live steps a second at sizes that nothing was tuned to",
            ["Case", *rates, "Fused over eager"],
            sizes,
            _engine_rows,
            [targets.EAGER],
        ),
        "limit": Section(
            "Distance from the arithmetic limit",
            ["World", "Operations a step", "G a second", "The peak's G", "Share of the peak"],
            limits,
            _limit_rows,
        ),
        "compiled": Section(
            "Live steps a second under torch.compile",
            ["World", *rates, "Compiled batched", "`auto` over the best"],
            compiled,
            _compiled_rows,
            [targets.AUTO],
        ),
        "auto": Section(
            "The choice of engine",
            ["Case", "Genes", *rates, "`auto` takes", "Its time over the best"],
            {"the closest call in any world": [job for (job,) in worlds.values()]} | wide,
            _auto_rows,
            [targets.AUTO],
        ),
    }


def engines_job(shapes: Any, **settings: Any) -> Job:
    return Job(f"{PROBES}.engines:both", shapes=shapes, **settings)


def _at_original(probe: str, world: str, genomes: str) -> Job:
    population, episodes, *_ = ORIGINALS[world]
    words = world_words(world, genomes)
    return Job(f"{PROBES}.{probe}", words=words, population=population, episodes=episodes)


def size_of(shape: Reading) -> str:
    return f"{shape['population']:,} × {shape['episodes']}"


def _rates(shape: Reading) -> list[str]:
    return [size_of(shape), millions(shape["fused"]), millions(shape["batched"])]


def _lead(engines: Reading, shape: Reading) -> float:
    """Of the engine that `auto` takes, over the other."""
    return shape[engines["auto"]] / shape["batched" if engines["auto"] == "fused" else "fused"]


def _auto(engines: Reading, shape: Reading, *others: float) -> targets.Verdict:
    best = max(shape["fused"], shape["batched"], *others)
    return targets.AUTO.judge(best / shape[engines["auto"]])


def _engine_rows(engines: Reading) -> Rows:
    for shape in engines["shapes"]:
        yield *_rates(shape), targets.EAGER.judge(shape["fused"] / shape["batched"])


def _limit_rows(engines: Reading, count: Reading, peak: Reading) -> Rows:
    reached = count["operations"] * engines["shapes"][-1]["fused"]
    rates = (figure(rate / 1e9) for rate in (reached, peak["operations"]))
    yield figure(count["operations"]), *rates, f"{reached / peak['operations']:.1%}"


def _compiled_rows(engines: Reading, compiled: Reading) -> Rows:
    shape, rate = engines["shapes"][0], compiled["rate"]
    yield *_rates(shape), millions(rate), _auto(engines, shape, rate)


def _auto_rows(*several: Reading) -> Rows:
    pairs = [(engines, shape) for engines in several for shape in engines["shapes"]]
    if len(several) > 1:
        pairs = [min(pairs, key=lambda pair: _lead(*pair))]
    for engines, shape in pairs:
        yield f"{engines['genes']:,}", *_rates(shape), engines["auto"], _auto(engines, shape)
