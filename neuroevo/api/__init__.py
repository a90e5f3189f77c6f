"""The Python API. The command line is a thin layer over it.

Overrides are written as on the command line (`"search.population=100"`), as keywords
(`search={"population": 100}`), or both. `env`, `policy` and `search` may be classes or objects.
"""

from neuroevo.api.functions import maximize, minimize
from neuroevo.api.scoring import problem, scorer
from neuroevo.api.subjects import ablate, compare, evaluate, export, load, report
from neuroevo.api.training import evolve, resume, sweep, train
from neuroevo.api.watching import replay, watch

__all__ = [
    "ablate",
    "compare",
    "evaluate",
    "evolve",
    "export",
    "load",
    "maximize",
    "minimize",
    "problem",
    "replay",
    "report",
    "resume",
    "scorer",
    "sweep",
    "train",
    "watch",
]
