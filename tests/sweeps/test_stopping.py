"""Sweeps under Hydra's plugins stop, save and carry on."""

import os
import re
import shlex
import signal
import threading
import time

import pytest

from neuroevo.cli import main
from neuroevo.runs.evolution import Evolution
from neuroevo.runs.interrupts import Interrupted, deferred_signals
from neuroevo.store.folder import RunFolder
from tests.runs.helpers import outcome, rows
from tests.runs.mishaps import DARTS, SMALL
from tests.sweeps.helpers import sweep_darts
from tests.sweeps.test_plugins import FROM_FILE, needs

SEARCH = (
    "hydra/sweeper=optuna",
    "hydra.sweeper.n_jobs=2",
    "hydra.sweeper.sampler.n_startup_trials=2",
)
RANGE = "search.mutation_rate=interval(0,1)"


def offered(capsys):
    [line] = re.findall(r"To carry on: neuroevo (.*)", capsys.readouterr().err)
    return shlex.split(line)


def test_sigterm_to_the_parent_alone_saves_its_workers(tmp_path, capsys):
    needs("joblib_launcher")
    out, ended = tmp_path / "my sweep", threading.Event()
    jobs = [RunFolder(out / f"seed-{seed}") for seed in range(3)]

    def terminate_once_training():
        while not ended.wait(0.05):
            if all(job.metrics.exists() for job in jobs[:2]):
                return os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=terminate_once_training).start()
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    words = *launcher, "seed=0,1,2", "stop.generations=1e9"
    try:
        with pytest.raises(Interrupted):
            sweep_darts(out, *words, f"env={FROM_FILE}", env=FROM_FILE, progress=True)
    finally:
        ended.set()
    assert [job.read_status()["state"] for job in jobs] == ["interrupted"] * 2 + ["pending"]
    assert all(job.read_checkpoint()["generation"] == len(rows(job.path)) for job in jobs[:2])
    assert offered(capsys) == ["resume", str(out), *launcher]
    assert not list(out.glob(".stop*"))


def test_submitit_reads_no_result_that_came_with_the_folder(tmp_path, monkeypatch):
    needs("submitit_launcher")
    from hydra_plugins.hydra_submitit_launcher.submitit_launcher import LocalLauncher

    folders = []
    monkeypatch.setattr(
        LocalLauncher, "launch", lambda self, *_: folders.append(self.params["submitit_folder"])
    )
    sweep_darts(tmp_path, "hydra/launcher=submitit_local", "seed=0")
    main(["resume", str(tmp_path), "hydra/launcher=submitit_local", DARTS])
    assert len(set(folders)) == 2
    assert all(re.fullmatch(rf"{tmp_path}/\.submitit/\w+/%j", folder) for folder in folders)


def test_a_stopped_search_ends_as_an_unbroken_one(tmp_path, monkeypatch, capsys):
    needs("optuna_sweeper")
    words = ["train", "-m", *SEARCH, "hydra.sweeper.n_trials=5", RANGE, DARTS, *SMALL]
    words += ["stop.generations=2", "engine=batched", "gif=false"]
    whole, parts = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "in parts")
    assert main([*words, f"out={whole.path}"]) == 0
    plan, calls = Evolution.plan, []

    def stop_in_the_third_trial(self):
        calls.append(self)
        if len(calls) == 5:
            signal.raise_signal(signal.SIGINT)
        return plan(self)

    monkeypatch.setattr(Evolution, "plan", stop_in_the_third_trial)
    assert main([*words, f"out={parts.path}"]) == 130
    assert main(offered(capsys)) == 0
    assert len(calls) == 10  # no generation is played twice
    assert parts.sweep.read_bytes() == whole.sweep.read_bytes()
    assert [outcome(job.path) for job in parts.jobs()] == [outcome(j.path) for j in whole.jobs()]
    assert main([*words, "episodes=7", f"out={parts.path}"]) == 2
    assert "already holds another search" in capsys.readouterr().err


def test_an_echo_of_a_signal_still_lets_the_run_save(monkeypatch):
    with deferred_signals() as signals:
        for _ in range(2):
            signal.raise_signal(signal.SIGTERM)
        assert signals == [signal.SIGTERM]
        later = time.monotonic() + 2
        monkeypatch.setattr(time, "monotonic", lambda: later)
        with pytest.raises(Interrupted):
            signal.raise_signal(signal.SIGINT)
