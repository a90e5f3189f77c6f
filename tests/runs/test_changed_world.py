"""A user edits a world's file between sittings."""

import json
from dataclasses import dataclass

import pytest
import torch

import neuroevo
from neuroevo import UserError
from neuroevo.config.catalog import Catalog
from neuroevo.runs import training
from neuroevo.runs.evolution import Evolution
from neuroevo.runs.training import Training
from neuroevo.search import Search
from tests.runs.helpers import contents, edit, outcome, resume_darts, rows, train_darts
from tests.toy_worlds import Darts

SOURCE = """
import os
from dataclasses import dataclass
from tests.toy_worlds import Darts

@dataclass(frozen=True)
class Mine(Darts):
    spare: int = 0

    def reset(self, keys, generation):
        assert generation != -1, "a bug"
        return super().reset(keys, generation)

    def fitness(self, state):
        return super().fitness(state) + 100 - float(os.environ.get("TOLL", 0))

    def metrics(self, state):
        return {"x": state.shot[0], "y": state.shot[1]}
"""


class Project:
    def __init__(self, folder):
        self.file, self.out = folder / "world.py", folder / "run"
        self.file.write_text(SOURCE)
        self.env = f"{self.file}:Mine"

    def edit(self, old, new):
        source = self.file.read_text()
        assert old in source
        self.file.write_text(source.replace(old, new))

    def train(self, *overrides, **settings):
        return train_darts(self.out, "stop.generations=5", *overrides, env=self.env, **settings)

    def resume(self, *overrides, **settings):
        return neuroevo.resume(self.out, *overrides, env=self.env, **settings)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def assert_holds_no_old_score(run):
    saved = torch.load(run.path / "checkpoint.pt", weights_only=True)
    scores = run.status["champion"]["score"]["validation"], float(rows(run)[-1]["fitness_best"])
    assert max(*scores, *saved["search"]["fitness"]) <= 0


@pytest.mark.parametrize("search", [*Catalog().names("search"), "ga search.replay_elites=false"])
def test_an_edit_has_everything_scored_again(project, capsys, search):
    before = project.train(*f"search={search}".split()).status["champion"]["score"]
    project.edit("+ 100", "- 100")
    run = project.resume("stop.generations=6")
    assert_holds_no_old_score(run)
    record, after = run.status["changes"][0]["rescored"], run.status["champion"]["score"]
    assert record["validation"] < -100 < 0 < record["validation_before"]
    assert record["because"] == ["the world's code or data has changed"]
    assert record["because"][0] in capsys.readouterr().err
    assert before["code"] != after["code"] and before["rules"] != after["rules"]


def test_a_change_that_no_digest_shows_is_caught(project, monkeypatch):
    project.train("search=map_elites")
    monkeypatch.setenv("TOLL", "200")
    assert project.resume().score < -100
    assert_holds_no_old_score(project.resume("stop.generations=6"))


def test_a_finished_run_trains_on_if_its_goal_is_no_longer_reached(project):
    assert project.train("stop.fitness=0").status["generation"] == 1
    project.edit("+ 100", "- 100")
    assert project.resume().status["stopped_by"] == "stop.generations"


def test_a_setting_that_counts_only_in_training_has_the_archive_scored_again(tmp_path):
    words = "search=map_elites", "env.players=3", "env.practice_bonus=100", "stop.generations=3"
    train_darts(tmp_path, *words)
    assert_holds_no_old_score(resume_darts(tmp_path, "env.practice_bonus=0", "stop.generations=4"))


def test_an_edit_that_decides_no_score_is_no_change(project, tmp_path):
    words = "search=map_elites", "stop.generations=8"
    whole = train_darts(tmp_path / "whole", *words, env=project.env)
    project.train("search=map_elites")
    project.edit("    def fitness", "    # a comment\n    def fitness")
    assert outcome(project.resume("stop.generations=8")) == outcome(whole)


def test_a_rewrite_that_is_known_to_play_alike_is_no_change(project, tmp_path, monkeypatch, capsys):
    before = project.train().status["champion"]["score"]["code"]
    project.edit('"a bug"', '"a fault"')
    neuroevo.evaluate(project.out, env=project.env, episodes=2)
    assert "code has changed" in capsys.readouterr().err
    monkeypatch.setattr("neuroevo.rules.REWRITTEN", (before,))
    neuroevo.evaluate(project.out, env=project.env, episodes=2)
    whole = train_darts(tmp_path / "whole", "stop.generations=8", env=project.env)
    assert outcome(project.resume("stop.generations=8")) == outcome(whole)
    assert "has changed" not in capsys.readouterr().err


@pytest.mark.parametrize("search", ["ga", "cosyne", "pgpe"])
def test_a_checkpoint_with_no_digests_resumes_exactly(tmp_path, search):
    words = f"search={search}", *["search.score_memory=0.5"] * (search == "ga")
    whole = train_darts(tmp_path / "whole", *words, "stop.generations=7")
    train_darts(tmp_path / "parts", *words, "stop.generations=3")
    edit(tmp_path / "parts/checkpoint.pt", lambda old: {k: old[k] for k in old if k != "rules"})
    assert outcome(resume_darts(tmp_path / "parts", "stop.generations=7")) == outcome(whole)


@dataclass(frozen=True)
class Climb(Search):
    def start(self, task):
        return Climber(task, self.population)


class Climber:
    """It has no `rescore`, and would never beat its old record."""

    def __init__(self, task, population):
        self.task, self.population = task, population
        self.state = {"best": task.origin, "record": -torch.inf}

    def ask(self, seed):
        best, generator = self.state["best"], torch.Generator().manual_seed(seed)
        self.genomes = best + 0.1 * torch.randn(self.population, len(best), generator=generator)
        return self.genomes

    def tell(self, outcome):
        genomes, fitness = self.genomes, outcome.fitness
        if fitness.max() > self.state["record"]:
            self.state = {"best": genomes[fitness.argmax()], "record": float(fitness.max())}

    def favourites(self):
        return [self.state["best"]]

    def figures(self):
        return {"record": self.state["record"]}

    def state_dict(self):
        return self.state

    def load_state_dict(self, state):
        self.state = state


def test_a_search_that_cannot_score_again_starts_from_the_champion(project):
    project.train(search=Climb)
    project.edit("+ 100", "- 100")
    project.resume(search=Climb)
    assert float(rows(project.resume("stop.generations=6", search=Climb))[-1]["record"]) < -100


@pytest.mark.parametrize("search", ["ga", "map_elites"])
def test_metrics_may_come_and_go(project, search):
    before = rows(project.train(f"search={search}"))
    project.edit('"x": state.shot[0], "y": state.shot[1]', '"a, b": state.generation')
    log = rows(project.resume("stop.generations=7"))
    assert [row["metric/a, b"] for row in log] == [""] * 5 + ["6", "7"]
    assert [row["metric/x"] for row in log] == [row["metric/x"] for row in before] + [""] * 2
    assert len(rows(project.resume("stop.generations=8"))) == 8


def test_a_setting_may_be_removed_from_the_world(project):
    project.train()
    project.edit("spare: int = 0", "")
    assert len(rows(project.resume("stop.generations=6"))) == 6


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [('"x"', '"z"', UserError), ("!= -1", "!= 5", neuroevo.UserError)],
)
def test_a_refused_resume_changes_nothing(project, old, new, error):
    project.train("search=map_elites", "search.axes=[x]")
    project.edit(old, new)
    before = contents(project.out)
    with pytest.raises(error):
        project.resume("stop.generations=9")
    assert contents(project.out) == before


@pytest.mark.parametrize("seconds", [0, 1e9], ids=["saved", "never saved"])
def test_a_run_that_fails_resumes_once_the_world_is_mended(project, capsys, monkeypatch, seconds):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", seconds)
    project.edit("!= -1", "!= 4")
    with pytest.raises(neuroevo.UserError, match="a bug"):
        project.train(progress=True)
    assert "Once that is mended: neuroevo resume" in capsys.readouterr().err
    assert json.loads((project.out / "status.json").read_text())["state"] == "failed"
    project.edit("!= 4", "!= -1")
    assert [row["generation"] for row in rows(project.resume())] == list("12345")


@pytest.mark.parametrize("method", ["tell", "conclude"])
def test_a_failure_in_the_first_generation_or_the_closing_round(tmp_path, monkeypatch, method):
    out = tmp_path / "failed"
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Evolution if method == "tell" else Training, method, lambda *_: 1 / 0)
        train_darts(out, "stop.generations=3")
    if method == "conclude":
        assert neuroevo.load(out, env=Darts).origin["score"]["validation"] < 0
    whole = train_darts(tmp_path / "whole", "stop.generations=3")
    assert outcome(resume_darts(out)) == outcome(whole)
