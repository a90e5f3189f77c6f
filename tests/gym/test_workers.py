"""`env=gym` in several processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import pytest
import torch

from neuroevo import UserError
from neuroevo.engines import Engine, Stream, episode_keys
from neuroevo.engines.hardware import torch_threads
from neuroevo.environment_pool import reusing_environments
from neuroevo.gym.as_world import GymTask, workers
from neuroevo.policies.recurrent import GRU

posix = pytest.mark.skipif(workers.START_METHOD != "fork", reason="the tests' patches need a fork")


def register(monkeypatch, folder, mishap=lambda in_worker: None):
    """A pendulum that leaves a file for each process in which it is open, or has stepped.

    Once a worker is open, the first process waits for it to step, so that they do share.
    """
    first, folder = os.getpid(), str(folder)

    class Noting(gymnasium.Wrapper):
        bonus = 0.0

        def __init__(self):
            super().__init__(gymnasium.make("Pendulum-v1").unwrapped)
            self.file = Path(folder, f"open-{os.getpid()}-{id(self)}")
            self.file.touch()

        def step(self, action):
            in_worker = os.getpid() != first
            if in_worker:
                Path(folder, f"stepped-{os.getpid()}").touch()
            elif not any(Path(folder).glob("stepped-*")):
                time.sleep(0.002)
            mishap(in_worker)
            seen, reward, *rest = self.env.step(action)
            return seen, reward + self.bonus, *rest

        def close(self):
            self.file.unlink()

    spec = gymnasium.envs.registration.EnvSpec("Noting-v0", lambda: Noting(), max_episode_steps=4)
    monkeypatch.setitem(gymnasium.registry, "Noting-v0", spec)
    monkeypatch.setitem(workers.SECONDS_ALONE, workers.START_METHOD, 0)
    return Noting


def player(**settings):
    world = GymTask("Noting-v0", **settings)
    engine = Engine(world, GRU(world, (3,)))
    genomes = torch.randn(40, engine.policy.genes, generator=torch.Generator().manual_seed(0))
    episodes = engine.reset(episode_keys(0, Stream.TEST, 3))

    def play(threads):
        with torch_threads(threads):
            return engine.play(genomes, episodes).fitness

    return play


def once_shared(play, threads, folder):
    """A worker joins whenever it is ready."""
    deadline = time.monotonic() + 200
    with reusing_environments():
        while time.monotonic() < deadline:
            fitness = play(threads)
            if any(folder.glob("stepped-*")):
                return fitness
    raise AssertionError("no worker played")


def nothing_is_left(folder):
    return not multiprocessing.active_children() and not any(folder.glob("open-*"))


@pytest.mark.parametrize(
    ("method", "fuse"),
    [
        pytest.param("fork", True, marks=posix),
        pytest.param("fork", False, marks=posix),
        ("spawn", True),
    ],
)
def test_workers_change_no_bit_and_leave_nothing(method, fuse, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "START_METHOD", method)
    register(monkeypatch, tmp_path)
    play = player(fuse_policy=fuse)
    shared = once_shared(play, 3 if method == "fork" else 2, tmp_path)
    assert nothing_is_left(tmp_path)
    assert torch.equal(shared, play(1)) and len(shared.unique()) > 60


@posix
def test_copies_bound_all_processes_together(tmp_path, monkeypatch):
    register(monkeypatch, tmp_path)
    for copies in (2, 1):
        with reusing_environments():
            player(copies=copies)(4)
            assert len(multiprocessing.active_children()) == copies - 1


@posix
def test_workers_follow_a_change_to_the_environments_class(tmp_path, monkeypatch):
    kind, play = register(monkeypatch, tmp_path), player()
    with reusing_environments():
        before = once_shared(play, 2, tmp_path)
        kind.bonus = 100.0
        next(tmp_path.glob("stepped-*")).unlink()
        torch.testing.assert_close(once_shared(play, 2, tmp_path), before + 400)


@posix
@pytest.mark.parametrize(
    ("fail", "cause"),
    [
        (lambda: 1 / 0, "failed: Noting-v0: step raised ZeroDivisionError"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "has ended"),
        (lambda: time.sleep(600), "gave no answer"),
    ],
)
def test_what_fails_only_in_a_worker_is_played_here(fail, cause, tmp_path, monkeypatch):
    register(monkeypatch, tmp_path, lambda in_worker: in_worker and fail())
    if "answer" in cause:
        for name in ("STUCK_SECONDS", "STUCK_PARTS", "CLOSING_SECONDS"):
            monkeypatch.setattr(workers, name, 0.5)
    play = player()
    with pytest.warns(UserWarning, match=f"goes on in one process, since another {cause}"):
        shared = once_shared(play, 2, tmp_path)
    assert torch.equal(shared, play(2))
    assert not multiprocessing.active_children()


@posix
@pytest.mark.parametrize(("error", "raised"), [(OSError, UserError), (KeyboardInterrupt,) * 2])
def test_an_error_here_ends_the_workers(error, raised, tmp_path, monkeypatch):
    def mishap(in_worker):
        if not in_worker and any(tmp_path.glob("stepped-*")):
            raise error("the simulator has gone")
        time.sleep(0.01 * in_worker)

    register(monkeypatch, tmp_path, mishap)
    with pytest.raises(raised, match="the simulator has gone"), reusing_environments():
        play = player()
        once_shared(play, 2, tmp_path)
        play(2)
    assert nothing_is_left(tmp_path)


SCRIPT = """
import sys, pytest, torch, neuroevo
from tests.gym.test_workers import register
register(pytest.MonkeyPatch(), sys.argv[1])
torch.set_num_threads(2)
neuroevo.train("env=gym", "env.id=Noting-v0", "search=ga", "stop.seconds=600", out=sys.argv[2])
"""


@posix
@pytest.mark.parametrize("how", ["ctrl-c", "killed"])
def test_no_worker_outlives_its_run(how, tmp_path):
    def wait_for(condition):
        deadline = time.monotonic() + 200
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    command = [sys.executable, "-c", SCRIPT, tmp_path, tmp_path / "run"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, start_new_session=True) as run:
        try:
            wait_for(lambda: any(tmp_path.glob("stepped-*")))
            if how == "ctrl-c":
                os.killpg(run.pid, signal.SIGINT)  # as a terminal does
                run.wait(200)
        finally:
            run.kill()
        said = run.stderr.read().decode()  # which ends when the workers have
    left = {int(file.name.split("-")[1]) for file in tmp_path.glob("open-*")}
    assert left == ({run.pid} if how == "killed" else set())
    assert "one process" not in said
    assert how == "killed" or (tmp_path / "run" / "checkpoint.pt").exists()
