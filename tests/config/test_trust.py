"""A user names their own code once, and a stranger's run imports nothing."""

import importlib
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from torch import nn

import neuroevo
from neuroevo import UserError
from neuroevo.config import trust
from tests import toy_worlds
from tests.config.users import become_another_user, start_another_process
from tests.runs.helpers import edit
from tests.toy_worlds import QUICK, Darts

TINY = "search.population=4", "validation.episodes=4", "stop.generations=1", "policy.hidden=[3]"
SCORING = {"episodes": 4, "engine": "batched"}
NAMED = "env=darts.py:Darts"


def write_world(path, bonus=0):
    """Importing it leaves a marker beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    source = (
        Path(toy_worlds.__file__).read_text().replace("score = self", f"score = {bonus} + self")
    )
    path.write_text(f"{source}\nopen(__file__ + '.ran', 'w').close()\n")


def imported(folder):
    """The worlds that were imported since this was last asked."""
    markers = sorted(folder.rglob("*.ran"))
    for marker in markers:
        marker.unlink()
    return [marker.relative_to(folder).with_suffix("").as_posix() for marker in markers]


def train(*words, **settings):
    return neuroevo.train(*TINY, *words, **QUICK | settings)


def score(subject):
    return neuroevo.evaluate(subject, **SCORING)["fitness"]["mean"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    become_another_user(monkeypatch, tmp_path)
    write_world(tmp_path / "mine/darts.py")
    write_world(tmp_path / "other/darts.py", bonus=100)
    monkeypatch.chdir(tmp_path / "mine")


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """Goes on in another process, in a folder whose darts.py is another world."""

    def go():
        start_another_process(monkeypatch)
        monkeypatch.chdir(tmp_path / "other")
        imported(tmp_path)

    return go


def test_a_run_and_its_exports_find_their_world_from_anywhere(tmp_path, elsewhere):
    run = train(NAMED, out=tmp_path / "run")
    elsewhere()
    [export] = neuroevo.export(run, "net.pt")
    assert str(tmp_path) not in repr(torch.load(export))
    more = train(init=export)
    elsewhere()
    assert score(run) == score(export) == score(export.rename("renamed.pt")) == run.score
    assert score(run.path.rename(tmp_path / "moved")) == run.score
    assert score(more) == more.score
    assert imported(tmp_path) == ["mine/darts.py"]


def test_two_runs_each_get_their_own_class_of_one_name(tmp_path, elsewhere):
    mine = train(NAMED, out=tmp_path / "a")
    elsewhere()
    other = train(NAMED, out=tmp_path / "b")
    elsewhere()
    scores = [one["fitness"]["mean"] for one in neuroevo.evaluate([mine, other], **SCORING)]
    assert scores == [mine.score, other.score] and other.score > mine.score + 50


def test_a_config_folder_is_found_again(tmp_path, elsewhere):
    Path("conf/env").mkdir(parents=True)
    Path("conf/env/pub.yaml").write_text("env: {_target_: '../../darts.py:Darts'}")
    run = train("env=pub", config_dir="conf", out=tmp_path / "run")
    elsewhere()
    assert score(run) == run.score == neuroevo.load(run).origin["score"]["test"]["fitness"]["mean"]
    assert train(init=run).status["state"] == "finished"


@pytest.mark.parametrize("module", ["darts", "games.darts"])
def test_an_imported_class_is_found_again_and_never_its_namesake(tmp_path, elsewhere, module):
    def forget():
        for name in ("darts", "games", "games.darts"):
            sys.modules.pop(name, None)

    for folder in ("mine", "other"):
        write_world(tmp_path / folder / "games/darts.py", bonus=100 * (folder == "other"))
        (tmp_path / folder / "games/__init__.py").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            sys, "meta_path", [one for one in sys.meta_path if not hasattr(one, "folder")]
        )
        with pytest.MonkeyPatch.context() as inner:
            inner.syspath_prepend(tmp_path / "mine")
            run = train(env=importlib.import_module(module).Darts, out=tmp_path / "run")
        forget(), elsewhere()
        assert score(run) == run.score
        forget(), patch.syspath_prepend(tmp_path / "other")
        if "." in module:
            with pytest.raises(UserError, match="not the package of that name here"):
                score(run)
        else:
            assert score(run) == run.score
    forget()
    assert imported(tmp_path) == [f"mine/{module.replace('.', '/')}.py"]


def test_classes_and_modules_with_no_file_last_as_long_as_the_process(tmp_path, elsewhere):
    def make(spread):
        @dataclass(frozen=True)
        class Cell(Darts):
            def fitness(self, state):
                return spread + super().fitness(state)

        words = "search.population=4", "validation.episodes=4", "stop.generations=1"
        network = nn.Sequential(nn.Linear(2, spread), nn.Linear(spread, 2))
        return neuroevo.train(*words, env=Cell, policy=network, out=tmp_path / str(spread), **QUICK)

    runs = [make(1), make(50)]
    assert [score(run) for run in runs] == [run.score for run in runs]
    assert neuroevo.train("stop.generations=1", "search.population=4", init=runs[0], **QUICK).score
    elsewhere()
    with pytest.raises(UserError, match="never run unasked"):
        score(runs[0])


def test_a_strangers_run_over_a_trusted_one_imports_nothing(tmp_path, monkeypatch):
    with pytest.MonkeyPatch.context() as patch:
        become_another_user(patch, tmp_path)
        patch.chdir(tmp_path / "other")
        theirs = train(NAMED, out=tmp_path / "theirs")
    mine = train(NAMED, out=tmp_path / "run")
    with pytest.raises(UserError, match="never run unasked"):
        neuroevo.evaluate([mine, theirs], **SCORING)
    shutil.copytree(theirs, mine, dirs_exist_ok=True)
    imported(tmp_path)
    for _ in range(2):
        for attempt in (score, neuroevo.resume, neuroevo.replay, lambda run: train(init=run)):
            with pytest.raises(UserError, match="never run unasked"):
                attempt(mine)
        start_another_process(monkeypatch)
    assert not imported(tmp_path)


@pytest.mark.parametrize("change", [{"name": "../other/darts.py:Darts"}, {"label": "theirs"}])
def test_an_edited_champion_is_a_strangers(tmp_path, change):
    run = train(NAMED, out=tmp_path / "run")
    edit(run.path / "best.pt", lambda best: best | {"env": best["env"] | change})
    imported(tmp_path)
    with pytest.raises(UserError, match="never run unasked"):
        score(run)
    assert not imported(tmp_path)


def test_code_inside_the_run_is_not_remembered(tmp_path, elsewhere):
    run = train(NAMED, out=tmp_path / "mine")
    elsewhere()
    with pytest.raises(UserError, match="never run unasked"):
        score(run)


def test_a_copy_of_the_whole_project_does_not_play_by_the_original(tmp_path, monkeypatch):
    train(NAMED, out="run")
    monkeypatch.chdir(shutil.copytree(tmp_path / "mine", tmp_path / "copy"))
    with pytest.raises(UserError, match=f"add {NAMED}"):
        score("run")


def test_a_world_that_has_gone_is_named(tmp_path):
    run = train(NAMED)
    Path("darts.py").rename("arrows.py")
    with pytest.raises(UserError, match=r"darts\.py, which is gone.*env=FILE\.py:Darts"):
        score(run)


def test_a_lost_record_costs_only_the_name(tmp_path, monkeypatch, elsewhere):
    run = train(NAMED, out=tmp_path / "run")
    for record in trust.records_folder().iterdir():
        record.write_text("[{")
    elsewhere()
    with pytest.raises(UserError, match="never run unasked"):
        score(run)
    monkeypatch.setenv("XDG_STATE_HOME", str(run.path / "best.pt"))  # which is no folder
    unrecorded = train(NAMED)
    assert score(unrecorded) == unrecorded.score


@pytest.mark.parametrize("policy", ["mlp", "gru"])
def test_a_strangers_plain_network_exports_without_its_world(tmp_path, monkeypatch, policy):
    run = train(NAMED, f"policy={policy}", "policy.input_scale={target:[2,3]}")
    [named] = neuroevo.export(run, "named.pt")
    become_another_user(monkeypatch, tmp_path), imported(tmp_path)
    [bare] = neuroevo.export(run, "bare.pt")
    assert repr(torch.load(bare)) == repr(torch.load(named))
    assert neuroevo.export(run, "first.pt", generation=1)
    for attempt in (lambda: score(bare), lambda: neuroevo.export(run, "a.pt", "env.spread=2")):
        with pytest.raises(UserError, match="never run unasked"):
            attempt()
    assert not imported(tmp_path)


def test_a_run_resumes_from_anywhere_until_its_worlds_settings_are_edited(tmp_path, elsewhere):
    run = train(NAMED, out=tmp_path / "run")
    elsewhere()
    moved = run.path.rename(tmp_path / "moved")
    for generations in 2, 3:
        edit(moved / "config.yaml", lambda old, n=generations: old | {"stop": {"generations": n}})
        assert neuroevo.resume(moved, progress=False).status["generation"] == generations
    assert imported(tmp_path) == ["mine/darts.py"]
    edit(moved / "config.yaml", lambda old: old | {"env": old["env"] | {"label": "theirs"}})
    with pytest.raises(UserError, match="never run unasked"):
        neuroevo.resume(moved)
    assert not imported(tmp_path)


@pytest.mark.parametrize("launcher", ["neuroevo", "basic"])
def test_a_sweep_resumes_from_anywhere_with_jobs_that_never_began(tmp_path, elsewhere, launcher):
    sweep = neuroevo.sweep(*TINY, NAMED, "seed=0,1", out=tmp_path / "sweep", **QUICK)
    for name in "best.pt", "checkpoint.pt", "status.json":
        (sweep.runs[1].path / name).unlink()
    elsewhere()
    words = [f"hydra/launcher={launcher}"] * (launcher == "basic")
    sweep = neuroevo.resume(sweep, "stop.generations=2", *words, progress=False)
    assert [run.status["generation"] for run in sweep.runs] == [2, 2]
    assert imported(tmp_path) == ["mine/darts.py"]


def test_a_function_from_a_cell_resumes_and_shows(tmp_path):
    words = "stop.generations=3", f"out={tmp_path / 'run'}"
    run = neuroevo.minimize(lambda x: x.square().sum(1), [1.0, 2.0], *words, progress=False)
    run = neuroevo.resume(run, "stop.generations=5", progress=False)
    assert "5 generations" in run._repr_html_() and "<img" in run._repr_html_()
