from dataclasses import dataclass

import pytest
import torch
import yaml

import neuroevo
from neuroevo import UserError
from neuroevo.policies.mlp import MLP
from neuroevo.store.folder import RunFolder
from neuroevo.store.populations import read_sample
from neuroevo.viewer.history import History
from tests.match_worlds import Chase
from tests.runs.helpers import events, outcome
from tests.toy_worlds import QUICK

SMALL = "search.population=12", "policy.hidden=[3]", "validation.episodes=8"
UNLIKE = "roles.hider.search=pgpe", "roles.hider.search.population=8", "roles.hider.policy=gru"


@dataclass(frozen=True)
class Mine(MLP):
    pass


def train(out, *overrides, **settings):
    return neuroevo.train(*SMALL, *overrides, out=out, **{"env": Chase, **QUICK, **settings})


def resume(out, *overrides):
    return neuroevo.resume(out, *overrides, progress=False)


def whole_outcome(run):
    hider = neuroevo.load(run, role="hider")
    logged = (run.path / "champions-hider.bin").read_bytes()
    return outcome(run), hider.genome.tolist(), hider.origin, logged


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("roles"), *UNLIKE, "stop.generations=6")


def test_each_role_has_its_own_policy_search_and_champion(run):
    roles = yaml.safe_load((run.path / "config.yaml").read_text())["roles"]
    parts = [(own["policy"]["name"], own["search"]["name"]) for own in roles.values()]
    assert parts == [("mlp", "ga"), ("gru", "pgpe")]
    assert [own["search"]["population"] for own in roles.values()] == [12, 8]
    for role, population, outputs in ("seeker", 12, 1), ("hider", 8, 2):
        champion = neuroevo.load(run, role=role)
        assert len(champion.policy.world.outputs) == outputs
        assert champion.origin == run.status["roles"][role]
        sample = read_sample(RunFolder(run.path).population_of(role), 6)
        assert sample.genomes.shape == (population, len(champion.genome))
        assert torch.equal(neuroevo.load(run, role=role, generation=6).genome, sample.genomes[0])
        rating = pytest.approx(champion.origin["score"]["rating"])
        assert run.history[f"{role}/rating"][-1] == rating
        assert History(RunFolder(run.path), role).read()["curves"]["rating"][-1] == rating
        assert [v.simple_value for _, v in events(run) if v.tag == f"{role}/rating"][-1] == rating
    assert run.history["steps"][-1] == 6 * (12 + 8) * 4 * 2


def test_a_roles_test_score_is_what_a_match_against_generation_1_gives(run):
    for role, origin in run.status["roles"].items():
        champion, first = neuroevo.load(run, role=role), neuroevo.load(run, generation=1)
        other = first if origin["score"]["against"] == "generation 1" else champion
        rival = other.in_role("hider" if role == "seeker" else "seeker")
        match = neuroevo.evaluate(champion, against=rival, episodes=8, engine="batched")
        assert match["fitness"]["mean"] == pytest.approx(origin["score"]["test"]["fitness"]["mean"])


def test_a_resume_is_exact(run, tmp_path):
    train(tmp_path, *UNLIKE, "stop.generations=3")
    assert whole_outcome(resume(tmp_path, "stop.generations=6")) == whole_outcome(run)


def test_a_resume_sets_all_roles_or_one_and_no_policy(tmp_path):
    train(tmp_path, "stop.generations=1")
    words = "search.mutation_rate=0.2", "roles.hider.search.mutation_rate=0.3"
    history = resume(tmp_path, *words, "stop.generations=2").history
    assert [history[f"{role}/mutation_rate"][-1] for role in Chase.roles] == [0.2, 0.3]
    for word in "roles.hider.policy.hidden=[9]", "roles.hider.search=pgpe", "policy=gru":
        with pytest.raises(UserError, match=r"roles\..* cannot change on resume"):
            resume(tmp_path, word)


def test_a_line_added_to_config_yaml_sets_every_role(tmp_path):
    config = RunFolder(train(tmp_path, "stop.generations=1").path).config
    config.write_text(f"search.mutation_rate: 0.2\n{config.read_text()}")
    history = resume(tmp_path, "stop.generations=2").history
    assert [history[f"{role}/mutation_rate"][-1] for role in Chase.roles] == [0.2, 0.2]


def test_one_role_may_grow_its_network_past_a_raised_cap(tmp_path):
    train(tmp_path, "roles.seeker.search=neat", "stop.generations=2")
    before = neuroevo.load(tmp_path, role="hider", generation=2).genome
    seeker = neuroevo.load(tmp_path).policy
    caps = [f"roles.seeker.policy.{cap}={2 * getattr(seeker, cap)}" for cap in seeker.CAPS]
    run = resume(tmp_path, *caps, "stop.generations=3")
    assert len(run.genome) > seeker.genes and "rescored" not in run.status["changes"][0]
    assert torch.equal(neuroevo.load(run, role="hider", generation=2).genome, before)


def test_a_roles_own_class_is_named_once(tmp_path):
    train(tmp_path, "stop.generations=1", roles={"hider": {"policy": Mine}})
    run = resume(tmp_path, "stop.generations=2")
    assert type(neuroevo.load(run, role="hider").policy) is Mine


def test_init_starts_every_role_from_its_champion(run, tmp_path):
    words = "stop.generations=1", "search.population=6"
    neuroevo.train(*words, init=run, out=tmp_path, **QUICK)
    champions = [neuroevo.load(run, role=role).genome for role in Chase.roles]
    assert torch.equal(RunFolder(tmp_path).read_start(), torch.cat(champions))


def test_partners_learn_a_signal_and_their_champions_suit_each_other(tmp_path):
    words = "env.partners=true", "search=cmaes", "policy.hidden=[]", "episodes=16"
    run = train(tmp_path, *words, "validation.episodes=64", "stop.generations=40")
    seeker, hider = run.status["roles"].values()
    assert seeker["generation"] == hider["generation"] and seeker["score"]["against"] == "itself"
    assert run.score > -0.15  # -0.5 without a signal


def test_evolve_a_scorer_and_top_take_a_role(run, tmp_path):
    steps = neuroevo.evolve(*SMALL, *UNLIKE, env=Chase, out=tmp_path / "run", **QUICK)
    generation = next(steps)
    steps.close()
    assert [len(one.fitness) for one in generation.roles.values()] == [12, 8]
    scorer = neuroevo.scorer(init=run, role="hider", engine="batched")
    assert scorer(scorer.origin.repeat(3, 1)).fitness.std() == 0
    assert scorer.subject(scorer.origin).role == "hider"
    files = neuroevo.export(run, tmp_path / "top.pt", top=2, role="hider", engine="batched")
    assert [neuroevo.load(file).role for file in files] == ["hider"] * 2


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("roles.hidr.policy=gru", "no role hidr. Did you mean hider"),
        ("roles.hider.episodes=3", "no other setting"),
        ("roles=hider", "roles holds each role's settings"),
        ("roles.hider.search.population=1", "For the role hider: search.population"),
        ("env=snake", "this world has no roles"),
    ],
)
def test_a_wrong_setting_of_a_role_is_named(tmp_path, word, message):
    words = [word, "roles.hider.policy=gru"] if word == "env=snake" else [word]
    with pytest.raises(UserError, match=message):
        neuroevo.train(f"env={Chase.__module__}:Chase", *words, out=tmp_path)
