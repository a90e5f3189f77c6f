"""Commands as a user types them."""

from itertools import product

from scripts.benchmark import targets
from scripts.benchmark.jobs import Job, Reading
from scripts.benchmark.report import Rows, Section, figure
from scripts.benchmark.sections.engines import PROBES

LINES = (
    "neuroevo --help",
    "neuroevo train stop.generations=10",
    "neuroevo train -m seed=0,1,2,3 stop.generations=10",
    "neuroevo resume RUN stop.generations=20",
    "neuroevo train env=flappy search=neat stop.generations=10",
    "neuroevo train env=volley stop.generations=10",
    "neuroevo eval champion:snake",
    "neuroevo eval champion:walker",
    "neuroevo ablate champion:snake",
    "neuroevo export RUN -o snake.pt",
    "neuroevo replay champion:snake -o snake.gif",
    "neuroevo replay champion:race -o race.html",
    "neuroevo replay CARS --population -o cars.mp4",
    "neuroevo report SWEEP",
    "python -c 'import neuroevo; neuroevo.evaluate(neuroevo.train(stop=dict(generations=10)))'",
    "python -c 'import neuroevo; neuroevo.minimize(lambda x: (x * x).sum(1), [1.0] * 100)'",
)
RATES = (0.01, 0.03, 0.1, 0.3)


def sections(device: str) -> dict[str, Section]:
    separate = [
        f"search.mutation_rate={rate} seed={seed} out=out/{rate}-{seed}"
        for rate, seed in product(RATES, range(3))
    ]
    twelve = [_sweep(_grid(3)), _sweep(f"{_grid(3)} hydra/launcher=basic"), _sweep(*separate)]
    thirty_two = [_sweep(f"{_grid(8)} gif=false"), _sweep("gif=false out=out/one")]
    watching = Job(f"{PROBES}.viewer:frames", subject="champion:bees", seconds=8)
    crowd = Job(f"{PROBES}.viewer:population_frames", world="cars", generations=40, seconds=8)
    return {
        "commands": Section(
            "Seconds for whole commands",
            ["Command", "Cold", "Warm"],
            {f"`{line}`": [Job(f"{PROBES}.commands:cold_and_warm", line=line)] for line in LINES},
            lambda seconds: [(figure(seconds["cold"]), figure(seconds["warm"]))],
        ),
        "sweep": Section(
            "A sweep of 12 jobs of 100 generations",
            ["World", "Run as", "Seconds", "The sweep's time over this"],
            {"snake": twelve},
            _sweep_rows,
            [targets.SWEEP, targets.LAUNCHER],
        ),
        "wide-sweep": Section(
            "A sweep of 32 jobs of 100 generations, whose target is for a GPU",
            ["World", "Seconds for 32 jobs", "For one", "Ratio"],
            {"snake": thirty_two},
            _wide_sweep_rows,
            [targets.WIDE_SWEEP],
        ),
        "viewer": Section(
            "The viewer",
            [
                *("Subject", "Seconds to the first frame", "To the first move"),
                *("Frames a second", "In the worst second", "Steps a second"),
            ],
            {"`champion:bees`": [watching], "200 cars, with `--population`": [crowd]},
            lambda frames: [list(map(figure, frames.values()))],
        ),
    }


def _grid(seeds: int) -> str:
    return f"-m search.mutation_rate={','.join(map(str, RATES))} 'seed=range({seeds})' out=out"


def _sweep(*commands: str) -> Job:
    return Job(f"{PROBES}.commands:sweep", commands=commands)


def _sweep_rows(together: Reading, basic: Reading, separate: Reading) -> Rows:
    if not together["results"] == basic["results"] == separate["results"] != []:
        raise ValueError("the three ways give different results")
    ours = together["seconds"]
    yield "`train -m`", figure(ours), ""
    for name, other, target in (
        ("`train -m hydra/launcher=basic`", basic, targets.LAUNCHER),
        ("12 `train` commands", separate, targets.SWEEP),
    ):
        yield name, figure(other["seconds"]), target.judge(ours / other["seconds"])


def _wide_sweep_rows(many: Reading, one: Reading) -> Rows:
    ratio = targets.WIDE_SWEEP.judge(many["seconds"] / one["seconds"])
    yield figure(many["seconds"]), figure(one["seconds"]), ratio
