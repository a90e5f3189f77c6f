"""Runs `neuroevo` commands in real processes, and lets something happen to them on the way."""

import multiprocessing
import os
import resource
import signal
import sys
import threading
from itertools import count
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from neuroevo.cli import main
from neuroevo.runs import training
from neuroevo.store.logs import GrowingFile

ROOT = Path(__file__).parents[2]
DARTS = f"env={ROOT / 'tests/toy_worlds.py'}:Darts"
SMALL = "search.population=12", "policy.hidden=[4]", "validation.episodes=8", "device=cpu"


class Ending(NamedTuple):
    status: int
    printed: str
    disk_steps: int | None  # None if it was killed


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    """From now on the system refuses to make any file longer."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


def command(*words, mishap=None, at_step=None, killed_after=600):
    """The mishap comes just before that step: a write, a rename or the like, counted from 0.

    The command saves at every generation, so that saves are hit often.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.runs.warm"])
    ours, theirs = context.Pipe()
    words = [str(word) for word in words]
    process = context.Process(target=_command, args=(words, mishap, at_step, theirs))
    one_thread = {"OMP_NUM_THREADS": "1"}  # safe to fork
    path = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    with patch.dict(os.environ, one_thread, PYTHONPATH=path):
        process.start()
    theirs.close()
    timer = threading.Timer(killed_after, process.kill)
    timer.start()
    with ours, open(ours.fileno(), errors="replace", closefd=False) as output:
        printed, _, steps = output.read().partition("\0")
    timer.cancel()
    process.join()
    return Ending(process.exitcode, printed, int(steps) if steps else None)


def _command(words, mishap, at_step, output):
    for stream in sys.stdout, sys.stderr:
        os.dup2(output.fileno(), stream.fileno())
    training.CHECKPOINT_SECONDS, training.CHECKPOINT_SHARE = 0, float("inf")
    steps, write = count(), GrowingFile.write

    def step():
        if next(steps) == at_step:
            mishap()

    def audit(event, arguments):
        creating = event == "open" and arguments[1] == "x"
        if creating or event in ("os.rename", "os.remove"):
            step()

    def write_in_halves(self, content):
        write(self, content[: len(content) // 2])
        step()
        write(self, content[len(content) // 2 :])

    GrowingFile.write = write_in_halves
    sys.addaudithook(audit)
    status = main(words)
    print(f"\0{next(steps)}", flush=True)
    sys.exit(status)
