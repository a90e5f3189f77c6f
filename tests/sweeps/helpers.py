import neuroevo
from tests.toy_worlds import QUICK, Darts

SMALL = "search.population=12", "policy.hidden=[4]", "validation.episodes=8", "stop.generations=4"


def sweep_darts(out, *overrides, **settings):
    return neuroevo.sweep(*SMALL, *overrides, out=out, **{"env": Darts, **QUICK, **settings})


def states(sweep):
    return [run.status["state"] for run in sweep.runs]
