"""Slime volleyball against the baseline, beside EvoJAX's."""

from scripts.benchmark import targets
from scripts.benchmark.jobs import Job, Reading
from scripts.benchmark.report import Rows, Section, figure, millions
from scripts.benchmark.sections.engines import PROBES
from scripts.benchmark.sections.training import SCARCELY_VALIDATED, speed

POPULATION, EPISODES = 128, 16


def sections(device: str) -> dict[str, Section]:
    def jobs(hidden: int, start: str = "") -> list[Job]:
        sizes = {"population": POPULATION, "episodes": EPISODES, "hidden": hidden}
        words = (
            f"env=volley env.opponent=baseline policy.hidden=[{hidden}] episodes={EPISODES} "
            f"search=pgpe search.population={POPULATION} search.sigma=0.1 {start} "
            f"{SCARCELY_VALIDATED} stop.generations=10"
        )
        return [speed(words), Job(f"{PROBES}.volley:evojax", **sizes)]

    return {
        "volley": Section(
            f"A generation of slime volleyball, {POPULATION} genomes × {EPISODES} games",
            [
                *("Genomes", "Our seconds", "Our live steps"),
                *("EvoJAX's seconds", "Its live steps", "Times ours, for a step"),
            ],
            {"random, 12-20-3": jobs(20), "trained, 12-16-3": jobs(16, "init=champion:volley")},
            _rows,
            [targets.VOLLEY],
        )
    }


def _rows(ours: Reading, theirs: Reading) -> Rows:
    seconds, steps = ours["generation_seconds"], ours["generation_steps"]
    yield (
        *(figure(seconds), millions(steps), figure(theirs["seconds"]), millions(theirs["steps"])),
        targets.VOLLEY.judge(theirs["seconds"] / theirs["steps"] / (seconds / steps)),
    )
