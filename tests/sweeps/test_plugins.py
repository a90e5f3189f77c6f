from statistics import fmean

import pytest
import torch
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins

import neuroevo
from hydra_plugins import neuroevo_launcher
from neuroevo import UserError
from neuroevo.runs.training import Training
from neuroevo.sweeps.worker import free_slot
from tests import toy_worlds
from tests.runs.helpers import outcome, train_darts
from tests.sweeps.helpers import states, sweep_darts

FROM_FILE = f"{toy_worlds.__file__}:Darts"


def needs(plugin):
    pytest.importorskip(f"hydra_plugins.hydra_{plugin}", reason=f"needs hydra_{plugin}")


@pytest.mark.parametrize(
    ("plugin", "launcher", "seeds"),
    [
        (None, ["hydra/launcher=basic"], "0,1"),
        ("joblib_launcher", ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], "0,1"),
        ("submitit_launcher", ["hydra/launcher=submitit_local"], "1"),
    ],
)
def test_another_launcher_gives_the_same_runs(tmp_path, monkeypatch, plugin, launcher, seeds):
    if plugin:
        needs(plugin)
        monkeypatch.delattr(Training, "open")  # so only another process can train
    monkeypatch.chdir(tmp_path)
    sweep = sweep_darts("it's é, 1", *launcher, f"seed={seeds}", env=FROM_FILE)
    monkeypatch.undo()
    assert set(states(sweep)) == {"finished"}
    assert [path.name for path in tmp_path.iterdir()] == ["it's é, 1"]
    alone = train_darts(tmp_path / "one", "seed=1", "stop.generations=4")
    assert outcome(tmp_path / sweep.runs[-1].path) == outcome(alone)


def test_the_default_launcher_is_ours(tmp_path, monkeypatch):
    Plugins.instance()  # its scan may define the class anew
    ours = neuroevo_launcher.TogetherLauncher
    batches, launch = [], ours.launch
    monkeypatch.setattr(ours, "launch", lambda *args: batches.append(args[1]) or launch(*args))
    sweep_darts(tmp_path, "seed=0,1", "stop.generations=1")
    assert list(map(len, batches)) == [2]


def test_parallel_jobs_share_out_the_cores(tmp_path, monkeypatch):
    needs("joblib_launcher")
    from hydra_plugins.hydra_joblib_launcher.joblib_launcher import JoblibLauncher

    asked = []

    def launch(self, *_):
        asked.append((self.joblib["n_jobs"], self.task_function._threads))
        raise RuntimeError("a worker died")

    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(JoblibLauncher, "launch", launch)
    sweep = sweep_darts(tmp_path, "hydra/launcher=joblib", "seed=0,1")
    monkeypatch.undo()
    assert asked == [(2, 4)]
    assert [run.status["error"] for run in sweep.runs] == ["RuntimeError: a worker died"] * 2
    resumed = neuroevo.resume(sweep, "hydra/launcher=basic", env=toy_worlds.Darts, progress=False)
    assert states(resumed) == ["finished"] * 2


def test_running_jobs_hold_different_slots(tmp_path):
    with free_slot(tmp_path) as first:
        with free_slot(tmp_path) as second:
            assert (first, second) == (0, 1)
        with free_slot(tmp_path) as third:
            assert third == 1


def test_optuna_maximises_the_mean_validation_score_of_the_seeds(tmp_path):
    needs("optuna_sweeper")
    words = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "hydra.sweeper.n_jobs=2"
    words += ("by=fitness",)
    sweep = sweep_darts(tmp_path, *words, "env.spread=tag(log,interval(0.1,10))", "seed=0,1")
    assert states(sweep) == ["finished"] * 8
    scores = [run.status["champion"]["score"]["validation"] for run in sweep.runs]
    found = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())
    assert found["best_value"] == max(fmean(scores[n : n + 2]) for n in range(0, 8, 2))
    assert neuroevo.load(sweep, env=toy_worlds.Darts, by="fitness").world.spread == pytest.approx(
        found["best_params"]["env.spread"]
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("hydra/launcher=nothing", "Available options"),
        ("hydra.launcher.jobs=2", "hydra.launcher.jobs"),
        ("hydra.sweep.dir=elsewhere", "out=FOLDER"),
        ("env.spread=interval(0,1)", "hydra/sweeper=optuna"),
        ("hydra/sweeper=optuna seed=0,1", "Give the sweeper a range"),
        ("hydra/sweeper=optuna env.sprad=interval(0,1) by=fitness", "Did you mean env.spread"),
        ("hydra/sweeper=optuna env.spread=interval(0,1)", "by=METRIC or by=fitness"),
        ("hydra/sweeper=optuna search.population=range(20,12)", "holds no value"),
        ("seed=0,1 by=right", "report SWEEP --by"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(tmp_path, monkeypatch, words, message):
    if "optuna" in words:
        needs("optuna_sweeper")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        sweep_darts("sweep", *words.split())
    assert not list(tmp_path.iterdir())


def test_a_missing_plugin_names_its_extra(tmp_path, monkeypatch):
    Plugins.instance()  # its first call fills the store
    monkeypatch.delitem(ConfigStore.instance().repo["hydra"]["launcher"], "joblib.yaml", False)
    with pytest.raises(UserError, match=r"pip install 'neuroevo\[joblib\]'"):
        sweep_darts(tmp_path, "hydra/launcher=joblib")
