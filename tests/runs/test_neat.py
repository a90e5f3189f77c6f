"""NEAT through the commands: choosing it, resuming, raising its caps, `init=` and sweeps."""

import pytest
import torch
import yaml

import neuroevo
from neuroevo.config import layers
from neuroevo.config.catalog import Catalog
from neuroevo.errors import UserError
from neuroevo.runs.config import compose
from neuroevo.store.logs import read_kept_champion
from tests.runs.helpers import contents, events, outcome, resume_darts, rows
from tests.toy_worlds import QUICK, Darts

GROWING = "search=neat", "search.population=24", "search.add_node=0.5", "validation.episodes=8"


def train(out, *words, **settings):
    return neuroevo.train(*GROWING, *words, out=out, **{"env": Darts, **QUICK, **settings})


def composed(**overrides):
    return compose(layers.user_layer(overrides, catalog := Catalog()), catalog)


def scores(subject, *words, **settings):
    given = {"env": Darts, "engine": "batched", "episodes": 6} | settings
    return neuroevo.compare([subject], *words, **given)[0].fitness


@pytest.mark.parametrize("env", [name for name in Catalog().names("env") if name != "gym"])
def test_the_search_alone_chooses_it_in_every_world(env):
    assert composed(env=env, search="neat").names == {
        "env": env,
        "policy": "neat",
        "search": "neat",
    }


@pytest.mark.parametrize("half", ["search", "policy"])
def test_it_keeps_what_the_recipe_knows_of_the_world(half):
    plain, neat = composed(env="swingup"), composed(env="swingup", **{half: "neat"})
    assert neat.policy.input_scale == plain.policy.input_scale != {}
    assert neat.policy.output_activation == "tanh"
    assert neat.search.population == 150  # the recipe's 128 would leave species too little room
    own = {half: "neat", "search.population": 20, "policy.output_activation": "identity"}
    neat = composed(env="swingup", **own)
    assert (neat.search.population, neat.policy.output_activation) == (20, "identity")


@pytest.mark.parametrize(("policy", "search"), [("mlp", "neat"), ("neat", "cmaes")])
def test_half_of_it_is_refused(policy, search):
    with pytest.raises(UserError, match="evolves only"):
        composed(env="flappy", policy=policy, search=search)


@pytest.mark.parametrize("defaults", ["- override /search: neat", "- override /policy: neat"])
def test_a_recipe_that_chooses_it_can_be_run_with_another_search(tmp_path, defaults):
    (tmp_path / "experiment").mkdir()
    settings = "policy: {recurrent: true, output_activation: tanh}\nsearch: {species: 3}"
    text = f"# @package _global_\ndefaults:\n{defaults}\n{settings}"
    (tmp_path / "experiment/mine.yaml").write_text(text)
    catalog, given = Catalog([tmp_path]), {"env": "flappy", "experiment": "mine"}
    own = compose(layers.user_layer(given, catalog), catalog)
    assert (own.policy.recurrent, own.search.species) == (True, 3)
    for other in {"search": "ga"}, {"policy": "mlp"}:
        fixed = compose(layers.user_layer(given | other, catalog), catalog)
        assert (fixed.names["policy"], fixed.names["search"]) == ("mlp", "ga")
        assert (fixed.policy.output_activation, fixed.search.mutation_rate) == ("tanh", 0.1)


def test_a_checkpoints_size_does_not_follow_the_caps(tmp_path):
    train(tmp_path, "search.population=500", "policy.max_connections=20000", "stop.generations=2")
    assert (tmp_path / "checkpoint.pt").stat().st_size < 2e6  # the population's table takes 80 MB


@pytest.mark.parametrize("words", [(), ("policy.recurrent=true", "env.players=2")])
def test_a_run_resumes_exactly(tmp_path, words):
    train(tmp_path / "whole", *words, "stop.generations=7")
    train(tmp_path / "parts", *words, "stop.generations=3")
    resume_darts(tmp_path / "parts", "stop.generations=7")
    whole, parts = (outcome(tmp_path / run) | {"curves": None} for run in ("whole", "parts"))
    assert whole == parts


def test_tensorboard_gets_the_graph_the_species_and_the_counts(tmp_path):
    tags = {value.tag for _, value in events(train(tmp_path, "stop.generations=3").path)}
    names = "champion", "species_over_time", "species", "nodes_mean", "connections_best"
    assert tags >= {f"neat/{name}" for name in names}


@pytest.mark.parametrize("words", [(), ("env.players=2",)])
def test_reaching_a_cap_is_reported_and_a_resume_raises_it(tmp_path, capsys, words):
    train(tmp_path, *words, "policy.max_nodes=1", "stop.generations=8", progress=True)
    said = " ".join("".join(capsys.readouterr()).split())
    assert said.count("Networks have reached policy.max_nodes=1") == 1
    assert sum(int(row["neat/capped"]) for row in rows(tmp_path)) > 0
    early, files = scores(neuroevo.load(tmp_path, env=Darts, generation=5)), contents(tmp_path)
    for refused in ("policy.max_nodes=0", "policy.recurrent=true"):
        with pytest.raises(UserError, match=refused.partition("=")[0]):
            resume_darts(tmp_path, refused, "stop.generations=9")
    assert contents(tmp_path) == files

    resume_darts(
        tmp_path, "policy.max_nodes=30", "policy.max_connections=400", "stop.generations=40"
    )
    assert max(read_kept_champion(tmp_path / "champions.bin", n)[1][0] for n in range(1, 41)) > 1
    assert torch.equal(scores(neuroevo.load(tmp_path, env=Darts, generation=5)), early)
    status = yaml.safe_load((tmp_path / "status.json").read_text())
    assert "rescored" not in status["changes"][-1]
    neuroevo.replay(tmp_path, tmp_path / "all.gif", env=Darts, population=True, generation=2)


def test_init_takes_a_graph_under_other_caps_scaling_and_inputs(tmp_path):
    first = train(tmp_path / "first", "stop.generations=12")
    words = "env.sees_wind=true", "policy.max_nodes=99", "policy.input_scale={target:3}"
    start = neuroevo.scorer(*words, env=Darts, init=first, engine="batched")
    assert torch.allclose(scores(start.subject(start.origin), words[0]), scores(first), atol=1e-4)
    second = neuroevo.train(
        *words, "stop.generations=2", init=first, env=Darts, out=tmp_path / "2", **QUICK
    )
    assert "neat/species" in rows(second.path)[0]
    with pytest.raises(UserError, match=r"such as policy.max_connections=\d+"):
        train(tmp_path / "third", "policy.max_connections=1", "stop.generations=1", init=first)


def test_init_turns_an_mlp_into_a_graph():
    with pytest.raises(UserError, match=r"activation=relu policy\.max_connections=1212"):
        neuroevo.scorer("policy=neat", init="champion:snake")
    words = "policy=neat", "policy.activation=relu", "policy.max_connections=2000"
    scorer = neuroevo.scorer(*words, init="champion:snake", engine="batched")
    layered, graph = (
        neuroevo.load("champion:snake").module(),
        scorer.subject(scorer.origin).module(),
    )
    inputs = torch.rand(9, layered[0].in_features, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(graph(inputs), layered(inputs), atol=1e-3, rtol=1e-4)


def test_a_sweeps_jobs_get_what_they_would_alone(tmp_path):
    words = *GROWING[1:], "stop.generations=4"
    over = {"search": ["ga", "neat"], "search.mutation_rate": [0.1, 0.9]}
    sweep = neuroevo.sweep(
        *words[:1], *words[2:], over=over, env=Darts, out=tmp_path / "all", **QUICK
    )
    alone = train(tmp_path / "one", "search.add_node=0.1", "search.mutation_rate=0.9", words[-1])
    assert outcome(sweep.runs[3].path)["weights"] == outcome(alone.path)["weights"]
    assert outcome(sweep.runs[2].path)["rows"] != outcome(alone.path)["rows"]


def test_ablation_and_an_export_work_on_a_graph(tmp_path):
    run = train(tmp_path / "run", "env.sees_wind=true", "stop.generations=30")
    [path] = neuroevo.export(run, tmp_path / "net.pt", env=Darts)
    assert torch.equal(scores(path), scores(run))
    assert set(torch.load(path)["state_dict"]) == {
        "weight",
        "bias",
        "source",
        "target",
        "activation",
    }
    for best in neuroevo.export(run, tmp_path / "top.pt", top=3, env=Darts, engine="batched"):
        assert scores(best).mean() > -1
    ablation = neuroevo.ablate(run, env=Darts, engine="batched", episodes=20)
    assert "target" in str(ablation)
