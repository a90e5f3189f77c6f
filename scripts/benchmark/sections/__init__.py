"""The benchmark's tables. Nothing here imports torch or JAX: the probes do, each on its own."""

from scripts.benchmark.jobs import Job
from scripts.benchmark.report import Section
from scripts.benchmark.sections import commands, engines, gym, neat, peers, rigid, training, volley

MACHINE = Job("scripts.benchmark.probes.machine:describe")
# A GPU's run is bounded, so it has only the sections with a target, the most telling first.
DEFAULT = {
    "cpu": (
        *("worlds", "sizes", "limit", "compiled", "auto"),
        *("evojax", "evojax-run", "expert", "pass-mark", "jumanji", "evotorch"),
        *("neat", "gym", "volley", "envpool"),
        *("training", "snake", "growth", "million", "compiling"),
        *("commands", "sweep", "viewer"),
    ),
    "cuda": (
        *("worlds", "evojax", "expert", "jumanji", "pass-mark", "training", "snake", "wide-sweep"),
        *("million", "compiling", "compiled", "auto", "limit"),
    ),
}


def sections(device: str) -> dict[str, Section]:
    modules = engines, peers, neat, gym, volley, rigid, training, commands
    return {name: one for module in modules for name, one in module.sections(device).items()}
