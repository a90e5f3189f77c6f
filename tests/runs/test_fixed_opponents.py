import math
import shutil
from dataclasses import dataclass

import pytest
import torch

import neuroevo
from envs_torch import World
from neuroevo import UserError
from neuroevo.config import trust
from neuroevo.policies import Policy
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.standings import winner
from tests.match_worlds import Chase, Contest
from tests.runs.helpers import edit, outcome
from tests.runs.test_self_play import PAPER, ROCK, resume, train
from tests.toy_worlds import QUICK, Darts

BATCHED = {"engine": "batched"}
SCRIPT = """
from dataclasses import dataclass
from pathlib import Path
from envs_torch import World
from neuroevo.policies import Policy

Path(__file__).with_name("ran").touch()

@dataclass(frozen=True)
class Far(Policy):
    world: World

    def act(self, genome, observation, memory, key):
        return [-9.0, 0.0, 0.0], memory
"""


@dataclass(frozen=True)
class Rock(Policy):
    world: World

    def act(self, genome, observation, memory, key):
        return [20.0, 0.0, 0.0], memory


def scorer(*overrides, **settings):
    return neuroevo.scorer(*overrides, **{"env": Contest, "policy": "vector", **BATCHED} | settings)


def player(file, genome):
    neuroevo.export(scorer().subject(genome), file)
    return file


def test_opponents_take_their_share_of_the_games_in_turn_and_on_each_side(tmp_path):
    near, far = (player(tmp_path / f"{spot}.pt", [-spot, 0, 0]) for spot in (10, 40))
    own = scorer("env.head_start=100", "episodes=3", opponents=[near, near, far], opponent_share=1)
    scores = [float(own(torch.zeros(1, 3)).fitness) for _ in range(2)]
    assert sum(scores) / 2 == pytest.approx((10 + 10 + 40) / 3 / 2, abs=1e-4)
    mixed = scorer("episodes=1", opponents=far, opponent_share=0.25)
    scores = [float(mixed(torch.zeros(1, 3)).fitness) for _ in range(8)]
    assert scores == pytest.approx([0, 0, 0, 20] * 2, abs=1e-4)


def test_a_run_learns_the_answer_to_a_scripted_opponent_and_is_scored_against_it(tmp_path):
    words = "env.game=cycle", "search=cmaes", "stop.fitness=0.9", "validation.every=1"
    run = train(tmp_path, *words, opponents=Rock, opponent_share=1)
    assert run.genome.argmax() == PAPER.argmax()
    assert run.status["champion"]["score"]["against"] == "the fixed opponents"
    match = neuroevo.evaluate(run, against=Rock, episodes=8, **BATCHED)
    assert 0.9 <= run.score == pytest.approx(match["fitness"]["mean"])
    files = neuroevo.export(run, tmp_path / "top.pt", top=2, **BATCHED)
    scores = [neuroevo.load(file).origin["score"]["validation"] for file in files]
    assert scores[0] == pytest.approx(run.score) and scores[1] < scores[0]


@pytest.mark.parametrize("search", ["search=pgpe", "search=map_elites"])
def test_a_resume_is_exact_after_the_opponent_has_gone_and_the_run_has_moved(tmp_path, search):
    other = train(tmp_path / "other", "policy=gru", "stop.generations=2")
    words = search, f"opponents=[{other.path},{other.path}@1]", "episodes=3", "validation.every=2"
    whole = train(tmp_path / "whole", *words, "stop.generations=7")
    train(tmp_path / "parts", *words, "stop.generations=3")
    shutil.rmtree(other.path)
    parts = resume(shutil.move(tmp_path / "parts", tmp_path / "moved"), "stop.generations=7")
    assert outcome(parts) == outcome(whole)
    assert not any("rescored" in change for change in parts.status["changes"])


def test_a_resume_may_add_opponents_and_drop_them(tmp_path):
    far, out = player(tmp_path / "far.pt", [-40, 0, 0]), tmp_path / "run"
    train(out, "stop.generations=2")
    run = resume(out, f"opponents={far}", "stop.generations=3")
    assert run.score > 19 and "opponents" in run.status["changes"][0]["rescored"]["because"][0]
    run = resume(out, "opponents=null", "stop.generations=4")
    assert run.status["champion"]["score"]["against"] == "generation 1" and run.score < 1


def test_each_role_meets_the_opponents_other_roles(tmp_path):
    held = scorer(env=Chase, role="hider").subject([3, 0])
    neuroevo.export(held, tmp_path / "pair.pt")
    words = "policy=mlp", "policy.hidden=[]", "search=cmaes", "stop.generations=25"
    run = train(tmp_path / "run", *words, env=Chase, opponents=tmp_path / "pair.pt")
    for role, champion in run.status["roles"].items():
        match = neuroevo.evaluate(run, against=held, role=role, episodes=8, **BATCHED)
        assert champion["score"]["test"]["fitness"]["mean"] == pytest.approx(
            match["fitness"]["mean"]
        )


def test_an_opponent_that_breaks_every_game_leaves_the_choice_to_self_play(tmp_path):
    broken = player(tmp_path / "broken.pt", [math.nan, 0, 0])
    run = train(tmp_path / "run", "search=cmaes", "stop.generations=20", opponents=broken)
    assert run.genome[0] == pytest.approx(1, abs=0.4)


def test_a_sweep_against_the_same_opponents_alone_is_ranked_by_its_scores(tmp_path):
    rock = player(tmp_path / "rock.pt", ROCK)
    words = "env.game=cycle", "policy=vector", "search.population=12", "stop.generations=3"
    for shares, has_tournament in (("1", False), ("0.5,1", True)):
        result = neuroevo.sweep(
            *words, "seed=0,1", f"opponent_share={shares}", opponents=rock, env=Contest,
            out=tmp_path / shares, **QUICK,
        )  # fmt: skip
        assert bool(winner(RunFolder(result.path)).tournament) == has_tournament
    alone = train(tmp_path / "alone", *words, "validation.episodes=100", opponents=rock)
    assert outcome(result.runs[0]) == outcome(alone)


def test_a_strangers_run_does_not_run_the_script_that_it_names(tmp_path, monkeypatch):
    (tmp_path / "far.py").write_text(SCRIPT)
    word, out, ran = f"opponents={tmp_path}/far.py:Far", tmp_path / "run", tmp_path / "ran"
    train(out, word, "stop.generations=1")
    assert resume(out, "stop.generations=2").score > 4
    monkeypatch.setattr(trust, "_made_here", {})
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    ran.unlink()
    for _ in range(2):  # with the run's copy, and without
        with pytest.raises(UserError, match="list it in opponents"):
            resume(out, "stop.generations=3")
        for file in out.glob("opponent-*.pt"):
            file.unlink()
    assert not ran.exists()
    assert resume(out, word, "stop.generations=3").score > 4


def test_a_strangers_run_does_not_run_a_script_that_it_starts_from(tmp_path):
    (tmp_path / "far.py").write_text(SCRIPT)
    out = train(tmp_path / "run", "stop.generations=1").path
    edit(out / "config.yaml", lambda config: config | {"init": f"{tmp_path}/far.py:Far"})
    for name in ("checkpoint.pt", "best.pt"):
        (out / name).unlink()
    with pytest.raises(UserError, match="no genes to start from"):
        resume(out)
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_from_before_the_setting_notices_new_opponents(tmp_path):
    def as_it_was(stored):
        for key in ("opponents", "opponent_share"):
            del stored.get("config", stored)[key]
        return stored

    train(tmp_path, "stop.generations=2")
    for name in ("config.yaml", "checkpoint.pt"):
        edit(tmp_path / name, as_it_was)
    assert resume(tmp_path, f"opponents={player(tmp_path / 'far.pt', [-40, 0, 0])}").score > 19


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"opponents": "nobody"}, "nobody does not exist"),
        ({"opponents": "baseline:volley"}, "plays only in env=volley"),
        ({"opponents": "champion:snake"}, "champion:snake cannot be an opponent in env="),
        ({"opponents": "champion:tag"}, "plays the role predator"),
        ({"opponents": [{"a": 1}]}, "opponents lists runs"),
        ({"opponents": Rock, "opponent_share": 2}, "opponent_share must"),
        ({"opponents": Rock, "env": Darts}, "needs a world with roles"),
    ],
)
def test_bad_opponents_are_refused_before_anything_is_written(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()
