"""NEAT beside neat-python."""

from scripts.benchmark import targets
from scripts.benchmark.jobs import Job, Reading, cores
from scripts.benchmark.report import Rows, Section, millions
from scripts.benchmark.sections.engines import PROBES
from scripts.benchmark.sections.training import SCARCELY_VALIDATED, rate, speed

POPULATION, GENERATIONS = 1000, 30


def sections(device: str) -> dict[str, Section]:
    def jobs(task: str) -> list[Job]:
        sizes = f"search.population={POPULATION} episodes=1 stop.generations={GENERATIONS}"
        run = {"task": task, "population": POPULATION, "generations": GENERATIONS}
        return [
            speed(f"env={task} search=neat {SCARCELY_VALIDATED} {sizes}"),
            *(Job(f"{PROBES}.neat:neat_python", **run, processes=n) for n in (1, cores())),
        ]

    return {
        "neat": Section(
            f"Live steps a second in {GENERATIONS} whole generations of {POPULATION:,} genomes",
            [
                *("World", "Steps a generation, ours and its", "neuroevo"),
                *("neat-python", "Ours over it", "Its parallel evaluator", "Ours over that"),
            ],
            {task: jobs(task) for task in ("cartpole", "flappy")},
            _rows,
            [targets.NEAT_PYTHON],
        )
    }


def _rows(ours: Reading, alone: Reading, parallel: Reading) -> Rows:
    yield (
        " and ".join(millions(run["steps"] / run["generations"]) for run in (ours, alone)),
        millions(rate(ours)),
        *(millions(rate(alone)), targets.NEAT_PYTHON.judge(rate(ours) / rate(alone))),
        *(millions(rate(parallel)), targets.TIMES.format(rate(ours) / rate(parallel))),
    )
