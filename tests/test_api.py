import os
from pathlib import Path

import numpy as np
import pytest
import torch

import neuroevo
from neuroevo.storage import read_yaml
from tests.toy_worlds import Darts

SMALL = "validation.episodes=2", "engine=batched", "stop.generations=1", "gif=false"
SNAKE = "champion:snake"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_keywords_and_overrides_add_up():
    run = neuroevo.train(
        *SMALL,
        "search=pgpe",
        "env.spread=3",
        env=Darts(spread=2),
        search={"population": np.int64(4)},
        policy={"hidden": np.array([3, 2])},
        device=torch.device("cpu"),
        config_dir=None,
    )
    stored = read_yaml(run.path / "config.yaml")
    assert (stored["search"]["name"], stored["search"]["population"]) == ("pgpe", 4)
    assert (stored["env"]["spread"], stored["policy"]["hidden"]) == (3, [3, 2])


def test_a_sweep_varies_the_setting_of_an_object():
    sweep = neuroevo.sweep(*SMALL, "env.spread=2,3", env=Darts(), search={"population": 4})
    assert [read_yaml(run.path / "config.yaml")["env"]["spread"] for run in sweep.runs] == [2, 3]


def test_odd_paths_work_from_training_to_export(tmp_path):
    folder = f"~/{os.path.relpath(tmp_path, Path.home().resolve())}/é, a=b (1)"
    options = {"env": Darts, "search": {"population": 4}}
    neuroevo.train(*SMALL, f"out={folder}/first", **options)
    [file] = neuroevo.export(f"{folder}/first", f"{folder}/x, y.pt", env=Darts)
    assert file.resolve() == tmp_path / "é, a=b (1)" / "x, y.pt"
    sweep = neuroevo.sweep(*SMALL, f"init={folder}/x, y.pt", f"out={folder}/more", **options)
    assert [run.status["state"] for run in sweep.runs] == ["finished"]
    [scored] = neuroevo.compare(f"{folder}/more", env=Darts, engine="batched", episodes=3)
    assert len(scored.fitness) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: neuroevo.train(["seed=1"]), "An override is text"),
        (lambda: neuroevo.train({"seed": 1}), "An override is text"),
        (lambda: neuroevo.train(out=3), "out must be a path"),
        (lambda: neuroevo.train(config_dir=3), "config_dir must be a path"),
        (lambda: neuroevo.train(population=3), "Did you mean search.population"),
        (lambda: neuroevo.train(init=neuroevo.load(SNAKE)), "init must be a Run or a path"),
        (lambda: neuroevo.sweep("stop.seconds=1,2", stop={"seconds": 3}), "both swept and given"),
        (lambda: neuroevo.resume(None), "path must be a path"),
        (lambda: neuroevo.evaluate([]), "at least one subject"),
        (lambda: neuroevo.evaluate(torch.nn.Linear(1, 1)), "A subject is a Run"),
        (lambda: neuroevo.evaluate(SNAKE, 100), "An override is text"),
        (lambda: neuroevo.load(SNAKE, generation="last"), "generation must be a whole number"),
        (lambda: neuroevo.evaluate(neuroevo.load(SNAKE), generation=1), "Only a run folder has"),
        (lambda: neuroevo.export(SNAKE, "a.pt", top="all"), "top must be a whole number"),
        (lambda: neuroevo.replay(SNAKE, "a.gif", episode=1.5), "episode must be a whole number"),
        (lambda: neuroevo.replay(SNAKE, "a.gif", picture=100), "picture must be a table"),
        (lambda: neuroevo.watch(SNAKE, port="any"), "port must be a whole number"),
    ],
)
def test_a_mistake_is_a_user_error_and_leaves_no_file(tmp_path, call, message):
    with pytest.raises(neuroevo.UserError, match=message):
        call()
    assert not list(tmp_path.iterdir())
