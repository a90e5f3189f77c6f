"""Importing EvoTorch leaves its heavy parts for when they are used."""

import subprocess
import sys

SCRIPT = """
import sys
import neuroevo.search.pgpe
assert not {"cma", "jax", "matplotlib", "evotorch.logging"} & set(sys.modules)
import evotorch
from evotorch.logging import StdOutLogger
assert evotorch.neuroevolution.NEProblem and evotorch.logging.StdOutLogger is StdOutLogger
assert evotorch.algorithms.pycmaes.cma.fmin is sys.modules["cma"].fmin
"""


def test_evotorchs_loggers_and_pycma_load_on_first_use():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
