"""Optuna's ranges, its score and its storage."""

import signal

import pytest
import yaml

import neuroevo
from neuroevo import UserError
from neuroevo.config import overrides as grammar
from neuroevo.runs.evolution import Evolution
from neuroevo.runs.interrupts import Interrupted
from neuroevo.sweeps.space import Space
from tests.sweeps.helpers import states, sweep_darts
from tests.toy_worlds import Darts

plugin = pytest.importorskip("hydra_plugins.hydra_optuna_sweeper._impl", reason="needs Optuna")
optuna = plugin.optuna

RATE = "search.mutation_rate=interval(0,1)"


def search(out, trials, *words):
    chosen = "hydra/sweeper=optuna", f"hydra.sweeper.n_trials={trials}", "hydra.sweeper.n_jobs=2"
    return sweep_darts(out, *chosen, "stop.generations=1", *words)


@pytest.fixture
def storage(tmp_path):
    return f"sqlite:///{tmp_path.as_posix()}/study.db"


def stored(storage):
    return f"hydra.sweeper.storage='{storage}'", "hydra.sweeper.study_name=s"


@pytest.mark.parametrize(
    "values",
    [
        "range(12,20,2)",
        "range(12,19,2)",
        "range(3)",
        "range(20,12,-4)",
        "range(5,6)",
        "range(0.1,0.4,0.1)",
        "range(0.3,0,-0.1)",
        "range(1e-5,4e-5,1e-5)",
        "shuffle(range(1,4))",
        "null,2,true",
        "[4],[8,8]",
    ],
)
def test_a_search_draws_what_a_grid_holds(values):
    space = Space([f"key={values}"])
    distributions, _ = plugin.create_params_from_overrides(space.words)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn = [study.ask(distributions).params["key"] for _ in range(60)]
    in_grid = grammar.parse_sweep([f"key={values}"])[0]
    assert {repr(space.read([f"key={one}"])) for one in drawn} == set(map(repr, in_grid))


def test_a_range_in_the_sweepers_params_leaves_out_its_end_too(tmp_path):
    (tmp_path / "hydra/sweeper").mkdir(parents=True)
    own = "defaults: [optuna]\nn_trials: 4\nparams:\n  episodes: range(2, 4, 2)"
    (tmp_path / "hydra/sweeper/own.yaml").write_text(own)
    words = "hydra/sweeper=own", "stop.generations=1"
    sweep = sweep_darts(tmp_path / "out", *words, config_dir=tmp_path)
    assert [run.path.name[4:] for run in sweep.runs] == ["episodes-2"] * 4


def test_a_stored_study_is_extended_and_misses_no_trial(tmp_path, storage, monkeypatch):
    out, words = tmp_path / "out", (RATE, *stored(storage))
    search(out, 2, *words)
    plan, calls = Evolution.plan, []

    def stop_in_the_third_trial(self):
        calls.append(self)
        if len(calls) == 1:
            signal.raise_signal(signal.SIGINT)
        return plan(self)

    monkeypatch.setattr(Evolution, "plan", stop_in_the_third_trial)
    with pytest.raises(Interrupted):
        search(out, 5, *words)
    for _ in range(2):
        sweep = search(out, 5, *words)
        assert states(sweep) == ["finished"] * 5 and len(calls) == 3
        trials = optuna.load_study("s", storage).trials
        scores = [run.status["champion"]["score"]["validation"] for run in sweep.runs]
        assert [trial.value for trial in trials] == scores
    assert len({trial.params["search.mutation_rate"] for trial in trials}) == 5
    with pytest.raises(UserError, match="already holds another search"):
        search(out, 6, *words, "episodes=7")
    with pytest.raises(UserError, match="searched by=fitness"):
        search(out, 6, *words, "by=right")
    with pytest.raises(UserError, match="from other choices"):
        search(out, 6, *words, "search.mutation_rate=0.1,0.2")
    assert len(search(tmp_path / "more", 1, *words).runs) == 1
    assert len(optuna.load_study("s", storage).trials) == 6


def test_a_study_that_minimises_or_cannot_be_opened_is_refused(tmp_path, storage):
    optuna.create_study(storage, study_name="s", direction="minimize")
    with pytest.raises(UserError, match="does not maximise"):
        search(tmp_path / "out", 1, RATE, *stored(storage))
    with pytest.raises(UserError, match=r"Cannot open hydra\.sweeper\.storage"):
        search(tmp_path / "out", 1, RATE, *stored("study.db"))
    assert not (tmp_path / "out").exists()


def test_a_search_can_minimise_a_metric(tmp_path):
    words = "env.spread=interval(1,9)", "engine=batched"
    with pytest.raises(UserError, match="Did you mean right"):
        search(tmp_path, 2, *words, "by=-rigth")
    sweep = search(tmp_path, 2, *words, "by=-right")
    found = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())
    spreads = [neuroevo.load(run, env=Darts).world.spread for run in sweep.runs]
    assert found["best_params"]["env.spread"] == min(spreads)
