"""The lander and the walker beside EnvPool's Box2D."""

from scripts.benchmark.jobs import Job, Reading
from scripts.benchmark.report import Rows, Section, figure, millions
from scripts.benchmark.targets import TIMES, Target

PROBE = "scripts.benchmark.probes.rigid"
ENVPOOL = Target("Lander and walker steps on a core, against EnvPool", TIMES, 30, 30)


def sections(device: str) -> dict[str, Section]:
    return {
        "envpool": Section(
            "Steps per CPU second with the champion playing, against EnvPool",
            ["World", "Solver iterations", "neuroevo", "EnvPool", "Ours over it"],
            {
                world: [
                    Job(f"{PROBE}:envpool", world=world),
                    *(Job(f"{PROBE}:ours", world=world, judged=one) for one in (False, True)),
                ]
                for world in ("lander", "walker")
            },
            _rows,
            [ENVPOOL],
        )
    }


def _rows(theirs: Reading, training: Reading, judged: Reading) -> Rows:
    for name, ours, verdict in (
        ("the recipe's, in training", training, ENVPOOL.judge),
        ("Box2D's, in judging", judged, TIMES.format),
    ):
        rates = millions(ours["rate"]), figure(theirs["rate"])
        yield name, *rates, verdict(ours["rate"] / theirs["rate"])
