"""`env=gym`, beside the environment alone."""

from scripts.benchmark.jobs import Job, Reading
from scripts.benchmark.report import Rows, Section, figure
from scripts.benchmark.sections.engines import PROBES
from scripts.benchmark.targets import Target

BARE = Target("`env=gym`'s steps a CPU second, over the bare environment's", "{:.0%}", 0.7, 0.7)
CASES = (
    ("CartPole-v1", ""),
    ("CartPole-v1", "search=neat"),
    ("Pendulum-v1", ""),
    ("Acrobot-v1", ""),
    ("LunarLander-v3", ""),
)


def sections(device: str) -> dict[str, Section]:
    return {
        "gym": Section(
            "Steps of training under `env=gym`",
            ["Task", "Bare, a CPU second", "Ours", "Share", "Ours a second", "Cores"],
            {
                f"{id} {words}".strip(): [
                    Job(f"{PROBES}.gym:beside_bare", id=id, seconds=20, words=words)
                ]
                for id, words in CASES
            },
            _rows,
            [BARE],
        )
    }


def _rows(rates: Reading) -> Rows:
    bare, ours = rates["bare"], rates["per_cpu_second"]
    share = BARE.judge(ours / bare)
    yield figure(bare), figure(ours), share, figure(rates["per_second"]), str(rates["cores"])
