import errno
import os
import signal

import pytest
import torch
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

from neuroevo import UserError
from neuroevo.runs.interrupts import Interrupted
from neuroevo.runs.training import Training
from tests.runs.helpers import events, outcome, resume_darts, rows, train_darts
from tests.sweeps.helpers import sweep_darts

SEARCHES = {
    "ga": [],
    "averaged": ["search.score_memory=0.5", "search.selection=paired", "search.elites=0.5"],
    "steady": ["search.elites=11", "search.replay_elites=false", "search.selection=roulette"],
    "adam": ["search=pgpe"],
    "clipup": ["search=pgpe", "search.optimizer=clipup"],
}


def after_generation(monkeypatch, generation, action):
    log = Training.log

    def log_then_act(self, *figures):
        log(self, *figures)
        if self.evolution.generation == generation:
            action()

    monkeypatch.setattr(Training, "log", log_then_act)


@pytest.mark.parametrize("search", SEARCHES)
def test_a_stopped_and_moved_run_equals_an_unbroken_one(tmp_path, search):
    words = *SEARCHES[search], "validation.share=0.2"
    whole = train_darts(tmp_path / "whole", *words, "stop.generations=15")
    train_darts(tmp_path / "parts", *words, "stop.generations=1")
    resume_darts(tmp_path / "parts", "stop.generations=6")
    moved = (tmp_path / "parts").rename(tmp_path / "moved")
    assert outcome(resume_darts(moved, "stop.generations=15")) == outcome(whole)
    seconds = [float(row["seconds"]) for row in rows(moved)]
    assert seconds == sorted(seconds)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_offers_the_resume_command(tmp_path, monkeypatch, capsys, number):
    out, handler = tmp_path / "my run", signal.getsignal(number)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        after_generation(patch, 5, lambda: signal.raise_signal(number))
        train_darts(out, "stop.generations=9", progress=True)
    assert f"neuroevo resume '{out}'" in capsys.readouterr().err
    assert torch.load(out / "checkpoint.pt", weights_only=True)["generation"] == 5
    assert signal.getsignal(number) is handler
    whole = train_darts(tmp_path / "whole", "stop.generations=9")
    assert outcome(resume_darts(out)) == outcome(whole)


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    train_darts(tmp_path, "stop.generations=2")
    before, fsync = (tmp_path / "checkpoint.pt").read_bytes(), os.fsync

    def fail_on_checkpoint(descriptor):
        if any(draft.read_bytes().startswith(b"PK") for draft in tmp_path.glob(".*.partial")):
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"checkpoint\.pt"):
        patch.setattr(os, "fsync", fail_on_checkpoint)
        resume_darts(tmp_path, "stop.generations=4")
    assert (tmp_path / "checkpoint.pt").read_bytes() == before
    assert len(rows(resume_darts(tmp_path))) == 4


def test_a_finished_run_is_left_alone(tmp_path):
    train_darts(tmp_path, "stop.generations=2")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    resume_darts(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_changed_settings_apply_and_are_recorded(tmp_path):
    first = train_darts(tmp_path, "stop.generations=2")
    changes = "search.population=30", "search.mutation_rate=0.5", "env.spread=100"
    run = resume_darts(tmp_path, "stop.generations=3", *changes)
    assert rows(run)[-1]["mutation_rate"] == "0.5"
    assert run.status["steps"] - first.status["steps"] == 30 * 4
    [shown] = [v for _, v in events(run) if v.tag == "_hparams_/session_start_info"]
    settings = parse_session_start_info_plugin_data(shown.metadata.plugin_data.content).hparams
    assert settings["search.population"].number_value == 30
    assert run.status["changes"][0]["set"]["search.population"] == 30
    assert run.status["champion"]["score"]["validation"] < -100  # not the easier world's score


@pytest.mark.parametrize(
    "change",
    ["seed=1", "policy.activation=relu", "search=ga", "search.sigma=0.2", "env.sees_wind=true"],
)
def test_changes_that_would_spoil_the_run_are_refused(tmp_path, change):
    train_darts(tmp_path, "stop.generations=1", "search=pgpe")
    before = (tmp_path / "config.yaml").read_bytes()
    with pytest.raises(UserError, match="cannot change on resume"):
        resume_darts(tmp_path, change)
    assert (tmp_path / "config.yaml").read_bytes() == before


def test_files_saved_again_on_windows_still_resume(tmp_path):
    train_darts(tmp_path, "stop.generations=2")
    for name in ("config.yaml", "metrics.csv"):
        text = (tmp_path / name).read_text().replace("generations: 2", "generations: 1e1")
        (tmp_path / name).write_text(text.rstrip(), encoding="utf-8-sig", newline="\r\n")
    log = rows(resume_darts(tmp_path))
    assert [row["metric/generation"] for row in log] == [str(n) for n in range(1, 11)]


def test_lines_added_to_config_yaml_work_as_overrides(tmp_path):
    train_darts(tmp_path, "stop.generations=2")
    with (tmp_path / "config.yaml").open("a") as file:
        file.write("search.mutation_rate: 0.5\nstop.generations: 010\n")
    log = rows(resume_darts(tmp_path))
    assert (len(log), log[-1]["mutation_rate"]) == (10, "0.5")


def test_a_lost_checkpoint_never_costs_the_champion(tmp_path):
    train_darts(tmp_path, "stop.generations=2")
    (tmp_path / "checkpoint.pt").unlink()
    with pytest.raises(UserError, match=r"checkpoint.pt is missing"):
        resume_darts(tmp_path)


def test_a_sweeps_jobs_are_named_and_equal_single_runs(tmp_path):
    sweep = sweep_darts(tmp_path / "sweep", "search.mutation_rate=0.01,0.3", "seed=0,1")
    names = [f"mutation_rate-{rate}_seed-{seed}" for rate in (0.01, 0.3) for seed in (0, 1)]
    assert [run.path.name for run in sweep.runs] == names
    alone = train_darts(
        tmp_path / "one", "search.mutation_rate=0.3", "seed=1", "stop.generations=4"
    )
    assert outcome(sweep.runs[-1]) == outcome(alone)


def test_no_job_starts_if_any_is_wrong(tmp_path):
    with pytest.raises(UserError, match=r"search.mutation_rate must be from 0 to 1, not 3"):
        sweep_darts(tmp_path / "sweep", "search.mutation_rate=0.1,3")
    assert not (tmp_path / "sweep").exists()


def test_a_failed_job_spoils_no_other_and_resuming_finishes_only_it(tmp_path, monkeypatch):
    failures = [RuntimeError("the world broke")]

    def fail_once():
        if failures:
            raise failures.pop()

    after_generation(monkeypatch, 3, fail_once)
    broken, sound = sweep_darts(tmp_path, "seed=0,1").runs
    assert broken.status["error"] == "RuntimeError: the world broke"
    written = (sound.path / "checkpoint.pt").stat().st_mtime_ns
    assert [run.status["state"] for run in resume_darts(tmp_path).runs] == ["finished"] * 2
    assert len(rows(broken)) == 4
    assert (sound.path / "checkpoint.pt").stat().st_mtime_ns == written


def test_an_interrupted_sweep_resumes_the_jobs_that_never_began(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        after_generation(patch, 2, lambda: signal.raise_signal(signal.SIGINT))
        sweep_darts(tmp_path, "seed=0,1")
    assert not (tmp_path / "seed-1" / "metrics.csv").exists()
    assert [len(rows(run)) for run in resume_darts(tmp_path).runs] == [4, 4]
