"""Real processes are killed, signalled or run out of disk, and must resume as if they had not.

NEUROEVO_MISHAPS sets how many moments each test tries.
"""

import os
import random
import re
import shlex
import signal
import time

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from neuroevo.store.folder import RunFolder
from tests.runs.helpers import outcome
from tests.runs.mishaps import DARTS, SMALL, command, fill_disk, kill, terminate

MOMENTS = int(os.environ.get("NEUROEVO_MISHAPS", 2))
GENERATIONS = 5
KINDS = {"run": [], "sweep": ["-m", "seed=0,1"]}


class Study:
    """A command, and what it leaves when nothing happens to it."""

    def __init__(self, words, out):
        self._words = [*words, DARTS, *SMALL, f"stop.generations={GENERATIONS}"]
        command("--version")  # starts the server, which is no part of the time
        began = time.monotonic()
        ending = self.train(out)
        assert ending.status == 0, ending.printed
        self.seconds, self.steps = time.monotonic() - began, ending.disk_steps
        self.left = left_in(out)

    def train(self, out, **mishap):
        return command("train", *self._words, f"out={out}", **mishap)

    def carry_on(self, out, **mishap):
        return command("resume", out, DARTS, **mishap) if began(out) else self.train(out, **mishap)

    def assert_ends_alike(self, out, ending):
        assert ending.status == 0, ending.printed
        assert left_in(out) == self.left
        assert not list(out.rglob(".*.partial"))


def began(out):
    return (out / "config.yaml").exists() or (out / "sweep.yaml").exists()


def left_in(out):
    folder = RunFolder(out)
    runs = folder.jobs() if folder.sweep.exists() else [folder]
    return [(outcome(run.path), run.read_status()["champion"], shown(run.path)) for run in runs]


def shown(run):
    """The steps of every curve and picture, as TensorBoard loads them."""
    board = EventAccumulator(str(run), tensor_size_guidance={"scalars": 0, "images": 0}).Reload()
    steps = {tag: [event.step for event in board.Tensors(tag)] for tag in board.Tags()["tensors"]}
    assert steps["fitness/mean"] == list(range(1, GENERATIONS + 1))
    assert steps["fitness/test"] == steps["champion"] == [GENERATIONS]
    return steps


def offered(ending):
    [line] = re.findall(r"(?:To carry on|Once that is mended): neuroevo (.*)", ending.printed)
    return shlex.split(line)


def spread(steps):
    """One from each stretch of the command, or all of them."""
    draw, parts = random.Random(0), min(MOMENTS, steps)
    return [draw.randrange(steps * n // parts, steps * (n + 1) // parts) for n in range(parts)]


@pytest.fixture(scope="module", params=KINDS)
def study(request, tmp_path_factory):
    return Study(KINDS[request.param], tmp_path_factory.mktemp("whole"))


def test_kill_9_loses_and_doubles_nothing(study, tmp_path):
    draw = random.Random(0)
    for step in spread(study.steps):
        out = tmp_path / str(step)
        assert study.train(out, mishap=kill, at_step=step).status == -signal.SIGKILL
        # Then the resume: in the midst of reopening the files, or whenever.
        if draw.random() < 0.5:
            study.carry_on(out, mishap=kill, at_step=draw.randrange(20))
        else:
            study.carry_on(out, killed_after=draw.uniform(0, study.seconds))
        study.assert_ends_alike(out, study.carry_on(out))


def test_a_full_disk_is_named_and_loses_nothing(study, tmp_path):
    for step in spread(study.steps - 1):  # the last one renames, which takes no room
        out = tmp_path / f"at {step}"
        ending = study.train(out, mishap=fill_disk, at_step=step)
        assert ending.status in (1, 2) and "Traceback" not in ending.printed, ending.printed
        lines = ending.printed.splitlines()
        assert any(str(out) in line and "File too large" in line for line in lines), ending.printed
        study.assert_ends_alike(out, command(*offered(ending)) if began(out) else study.train(out))


def test_sigterm_prints_a_command_that_resumes(study, tmp_path):
    for step in spread(study.steps):
        out = tmp_path / f"it's $HOME at {step}"
        ending = study.train(out, mishap=terminate, at_step=step)
        assert ending.status == 128 + signal.SIGTERM, ending.printed
        study.assert_ends_alike(out, command(*offered(ending)))
