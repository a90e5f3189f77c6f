"""Imported once by the process that `mishaps.command` forks, so that each command starts warm."""

import gc
import io
from contextlib import redirect_stderr, redirect_stdout
from tempfile import TemporaryDirectory

from neuroevo.cli import main
from tests.runs.mishaps import DARTS, SMALL

with TemporaryDirectory() as out, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
    main(["train", "-m", DARTS, *SMALL, "seed=0,1", "stop.generations=1", f"out={out}"])
gc.freeze()
