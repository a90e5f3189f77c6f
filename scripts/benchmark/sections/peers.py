"""neuroevo beside its peers."""

from statistics import median

from scripts.benchmark import targets
from scripts.benchmark.jobs import Job, Reading
from scripts.benchmark.report import Rows, Section, figure, millions
from scripts.benchmark.sections.engines import (
    LARGER,
    ORIGINALS,
    PROBES,
    engines_job,
    size_of,
    world_job,
)
from scripts.benchmark.sections.training import SCARCELY_VALIDATED, rate, speed
from scripts.peers.setups import SETUPS

GENOMES = ("random", "trained")
SCALES = (1, 16)
# What EvoJAX plays where a whole generation would take too long, or too much memory: the scale
# of its population, and its steps.
CUT = {
    "cpu": {
        ("swingup", 16): (16, 60),
        ("waterworld", 1): (1, 20),
        ("waterworld", 16): (1, 20),
    },
    "cuda": {("waterworld", 16): (4, 500)},
}
RUN_GENERATIONS = 200
SEEDS = {"cpu": 3, "cuda": 1}
LEARNING = {  # EvoJAX's seeds, and the seconds for each
    "cpu": {"swingup": (3, 12), "waterworld": (1, 15)},
    "cuda": {"swingup": (1, 10), "waterworld": (1, 15)},
}


def sections(device: str) -> dict[str, Section]:
    def evojax(task: str, scale: int) -> list[Job]:
        setup = SETUPS[task]
        scale, steps = CUT[device].get((task, scale), (scale, setup.steps))
        # A cut generation is also timed with two steps, to tell what the steps themselves cost.
        return [
            _peer("evojax", task=task, population=scale * setup.population, steps=count)
            for count in (steps, steps if steps == setup.steps else 2)
        ]

    def ours(task: str, scale: int) -> list[Job]:
        return [speed(_at_its_settings(task, scale, genomes)) for genomes in GENOMES]

    def pass_mark(task: str) -> list[Job]:
        mark, (seeds, seconds) = SETUPS[task].pass_mark, LEARNING[device][task]
        return [
            Job(f"{PROBES}.commands:pass_mark", world=task, mark=mark, seeds=SEEDS[device]),
            *evojax(task, 1),
            _peer("evojax_learning", task=task, seeds=seeds, seconds=seconds),
        ]

    def size(task: str, scale: int) -> str:
        return f"{task}, {scale * SETUPS[task].population:,} × {SETUPS[task].episodes}"

    every_size = [(task, scale) for task in SETUPS for scale in SCALES]
    # On a CPU, the hand-written JAX plays a block of genomes at a time, whatever their number.
    expert_sizes = [(task, scale) for task, scale in every_size if scale == 1 or device == "cuda"]
    experts = {
        size(task, scale): [
            _peer("expert", task=task, population=scale * SETUPS[task].population),
            *ours(task, scale),
        ]
        for task, scale in expert_sizes
    }
    snakes = ORIGINALS["snake"].population
    jumanji = [
        *(_peer("jumanji", population=n * snakes, steps=k) for n, k in ((1, 500), (LARGER, 50))),
        # Its snakes start anew when they die, so our random ones play about as many games.
        engines_job([(snakes, 32), (LARGER * snakes, 4)], words="env=snake"),
        world_job("snake", "trained"),
    ]
    whole_run = [
        speed(f"{_at_its_settings('swingup', 1, 'random')} {_as_its_run('swingup')}"),
        evojax("swingup", 1)[0],
        _peer("evojax_live_steps", task="swingup", generations=RUN_GENERATIONS),
    ]
    plain = {
        "snake": "env=snake search=pgpe search.population=500 episodes=1",
        "swingup": "env=swingup search.population=64 episodes=16",
    }
    return {
        "evojax": Section(
            "Seconds for a generation, against EvoJAX",
            ["Task, genomes × episodes", "Genomes", "neuroevo", "EvoJAX", "Times ours"],
            {size(*case): [*evojax(*case), *ours(*case)] for case in every_size},
            _evojax_rows,
            [targets.EVOJAX],
        ),
        "evojax-run": Section(
            f"Live steps a second over {RUN_GENERATIONS} generations from scratch, against EvoJAX",
            [
                *("Task, genomes × episodes", "Our live steps", "A second"),
                *("EvoJAX's live steps", "A second", "Times ours"),
            ],
            {size("swingup", 1): whole_run},
            _run_rows,
            [targets.EVOJAX_RUN],
        ),
        "expert": Section(
            "Seconds for a generation, against expert JAX",
            [
                *("Task, genomes × episodes", "Genomes", "neuroevo", "Its live steps"),
                *("Expert JAX", "Its live steps", "Times ours"),
            ],
            experts,
            _expert_rows,
            [targets.EXPERT_JAX],
        ),
        "pass-mark": Section(
            "From a cold command to EvoJAX's pass mark",
            [
                *("Task", "Our seconds, by seed", "Our test scores"),
                *("EvoJAX's generations", "Its seconds", "Times ours"),
            ],
            {task: pass_mark(task) for task in SETUPS},
            _pass_mark_rows,
            [targets.PASS_MARK],
        ),
        "jumanji": Section(
            "Live steps a second, against Jumanji",
            ["World", "Genomes × episodes", "Genomes", "neuroevo", "Jumanji", "Ours over it"],
            {"snake": jumanji},
            _jumanji_rows,
            [targets.JUMANJI],
        ),
        "evotorch": Section(
            "Live steps a second in the first generations of PGPE, against plain EvoTorch",
            ["World", "neuroevo", "EvoTorch", "Ours over it"],
            {
                world: [
                    speed(f"{words} {SCARCELY_VALIDATED} stop.generations=5"),
                    _peer("evotorch", words=words),
                ]
                for world, words in plain.items()
            },
            _evotorch_rows,
        ),
    }


def _peer(probe: str, **settings: object) -> Job:
    return Job(f"{PROBES}.peers:{probe}", **settings)


def _at_its_settings(task: str, scale: int, genomes: str) -> str:
    setup = SETUPS[task]
    words = [
        f"env={task} env.steps={setup.steps} episodes={setup.episodes}",
        f"policy.hidden=[{','.join(map(str, setup.sizes[1:-1]))}]",
        f"search=pgpe search.population={scale * setup.population} search.sigma={setup.sigma}",
        f"{SCARCELY_VALIDATED} stop.generations=5 stop.seconds=2.5",
    ]
    return " ".join(words + [f"init=champion:{task}"] * (genomes == "trained"))


def _as_its_run(task: str) -> str:
    search = f"search.optimizer=adam search.learning_rate={SETUPS[task].learning_rate}"
    return f"{search} stop.generations={RUN_GENERATIONS} stop.seconds=null"


def _whole_generation(longer: Reading, shorter: Reading) -> float:
    """EvoJAX's seconds for all the task's steps."""
    if longer == shorter:
        return longer["seconds"]
    step = (longer["seconds"] - shorter["seconds"]) / (longer["steps"] - shorter["steps"])
    return longer["seconds"] + step * (SETUPS[longer["task"]].steps - longer["steps"])


def _evojax_rows(longer: Reading, shorter: Reading, *ours: Reading) -> Rows:
    for genomes, run in zip(GENOMES, ours, strict=True):
        scale = run["population"] / longer["population"]
        seconds = scale * _whole_generation(longer, shorter)
        caveat = "" if longer == shorter and scale == 1 else "extrapolated"
        ratio = targets.EVOJAX.judge(seconds / run["generation_seconds"], caveat)
        yield genomes, figure(run["generation_seconds"]), figure(seconds), ratio


def _run_rows(ours: Reading, generation: Reading, run: Reading) -> Rows:
    theirs = run["steps"] / (run["generations"] * generation["seconds"])
    figures = ours["steps"], rate(ours), run["steps"], theirs
    yield *map(millions, figures), targets.EVOJAX_RUN.judge(rate(ours) / theirs)


def _expert_rows(expert: Reading, *ours: Reading) -> Rows:
    for genomes, run in zip(GENOMES, ours, strict=True):
        theirs, seconds = expert[genomes], run["generation_seconds"]
        yield (
            *(genomes, figure(seconds), millions(run["generation_steps"])),
            *(figure(theirs["seconds"]), millions(theirs["steps"])),
            targets.EXPERT_JAX.judge(theirs["seconds"] / seconds),
        )


def _pass_mark_rows(ours: Reading, longer: Reading, shorter: Reading, learning: Reading) -> Rows:
    def listed(runs: Reading, key: str) -> str:
        return ", ".join(figure(seed[key]) for seed in runs["seeds"])

    def middle(runs: Reading, key: str) -> float:
        return median(seed[key] for seed in runs["seeds"])

    passed = all(seed["passed"] for seed in learning["seeds"])
    starting = longer["first_seconds"] - longer["seconds"]
    seconds = starting + middle(learning, "generations") * _whole_generation(longer, shorter)
    caveat = "extrapolated" if passed else "extrapolated lower bound"
    yield (
        *(listed(ours, "seconds"), listed(ours, "test")),
        listed(learning, "generations") + ("" if passed else f", at {listed(learning, 'score')}"),
        figure(seconds),
        targets.PASS_MARK.judge(seconds / middle(ours, "seconds"), caveat),
    )


def _jumanji_rows(few: Reading, many: Reading, *ours: Reading) -> Rows:
    for n, theirs in enumerate((few, many)):
        for genomes, engines in zip(GENOMES, ours, strict=True):
            shape = engines["shapes"][n]
            rates = map(millions, (shape["fused"], theirs["rate"]))
            ratio = targets.JUMANJI.judge(shape["fused"] / theirs["rate"])
            yield size_of(shape), genomes, *rates, ratio


def _evotorch_rows(ours: Reading, theirs: Reading) -> Rows:
    gain = targets.TIMES.format(rate(ours) / theirs["rate"])
    yield millions(rate(ours)), millions(theirs["rate"]), gain
