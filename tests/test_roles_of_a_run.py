"""The commands that take a role or a generation, on runs in worlds with sides."""

import runpy

import pytest
import torch

import neuroevo
from neuroevo import UserError
from neuroevo.api.loading import Seats, watched_subjects
from neuroevo.viewer.watched import Choice
from tests.engines.sided_worlds import Dash, Hunt
from tests.viewer.helpers import EAGER

SMALL = {"search": {"population": 8}, "episodes": 2, "validation": {"episodes": 2}}
QUIET = {"stop": {"generations": 3}, "gif": False, "progress": False}


@pytest.fixture(scope="module")
def hunt(tmp_path_factory):
    out = tmp_path_factory.mktemp("roles") / "hunt"
    return neuroevo.train("roles.fox.policy.hidden=[3]", env=Hunt, out=out, **SMALL, **QUIET)


def test_a_role_exports_as_an_ordinary_network(hunt, tmp_path):
    inputs = torch.tensor([0.3, -1.0, 0.5])
    expected = neuroevo.load(hunt, role="fox").module()(inputs)
    for name in ("fox.py", "fox.pt2", "fox.pt"):
        neuroevo.export(hunt, tmp_path / name, role="fox")
    brain = runpy.run_path(str(tmp_path / "fox.py"))
    assert brain["INPUTS"] == ["me.x", "hounds.first", "hounds.second"]
    assert brain["act"](inputs.tolist()) == pytest.approx(expected.tolist(), abs=1e-5)
    program = torch.export.load(tmp_path / "fox.pt2").module()
    torch.testing.assert_close(program(inputs[None])[0], expected)
    scored = neuroevo.evaluate(hunt, role="fox", episodes=4, **EAGER)
    assert neuroevo.evaluate(tmp_path / "fox.pt", episodes=4, **EAGER) == scored
    with pytest.raises(UserError, match="Add --role hound or fox"):
        neuroevo.export(hunt, tmp_path / "either.py")


def test_a_strangers_role_exports_without_its_world(hunt, tmp_path):
    record = torch.load(hunt.path / "best.pt", weights_only=True)
    for one in (record, *record["others"]):
        one["env"]["name"] = "elsewhere.py:Hunt"
    torch.save(record, tmp_path / "theirs.pt")
    neuroevo.export(tmp_path / "theirs.pt", tmp_path / "fox.pt", role="fox")
    again = torch.load(tmp_path / "fox.pt", weights_only=True)
    assert (again["role"], again["others"][0]["role"]) == ("fox", "hound")
    assert again["architecture"]["sizes"] == [3, 3, 2]


def test_a_roles_population_plays_against_the_other_roles_champion(hunt):
    watched = watched_subjects([hunt], (), EAGER, None, (), Seats(role="fox"))
    shown = watched.population(Choice(population=True, generation=1, layout="tiles"))
    fox = neuroevo.load(hunt, role="fox")
    for genome, fitness in zip(
        watched.populations(0).sample(1).genomes, shown.picture.generation.fitness, strict=True
    ):
        fox.genome.copy_(genome)
        assert neuroevo.evaluate(fox, episodes=1, **EAGER)["fitness"]["mean"] == fitness


def test_a_generation_is_watched_in_every_role(hunt):
    watched = watched_subjects([hunt], (), EAGER, None, (), Seats(role="fox"))
    replay = watched.subject_episode(Choice(generation=1)).replay()
    scored = neuroevo.evaluate(f"{hunt.path}@1", episodes=1, **EAGER)["roles"]
    assert replay.scores == pytest.approx([scored[role]["mean"] for role in Hunt.roles])


def test_a_self_play_run_is_scored_against_its_first_generation(tmp_path):
    run = neuroevo.train(env=Dash, out=tmp_path / "dash", **SMALL, **QUIET)
    summary = neuroevo.evaluate(run, episodes=4, **EAGER)
    match = neuroevo.evaluate(run, against=f"{run.path}@1", episodes=4, **EAGER)
    assert summary["against"] == match["against"] == f"{run.path} at generation 1"
    assert summary["fitness"]["mean"] == pytest.approx(match["fitness"]["mean"], abs=1e-7)
    assert neuroevo.load(f"{run.path}@2").origin["score"] == {"against": "generation 1"}
    watched = watched_subjects([run], (), EAGER, None, ())
    population = Choice(population=True, generation=1)
    assert len(set(watched.population(population).picture.generation.fitness)) > 1
    assert watched.describe(population)["poster"]["match"] == "as near against the champion"
