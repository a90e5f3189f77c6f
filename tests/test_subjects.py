"""Loading, scoring and exporting champions and baselines."""

import random
import shutil
import statistics
from pathlib import Path

import pytest
import torch
import yaml
from torch import nn

import neuroevo
from neuroevo import UserError, subjects
from neuroevo.engines.hardware import Engines
from neuroevo.rendering.replay import record_episode
from neuroevo.subjects.evaluation import Trial
from tests import plain_snake
from tests.config.users import become_another_user
from tests.runs.helpers import rows, train_darts
from tests.toy_worlds import QUICK, Darts, Spot

TOYS = Path(__file__).with_name("toy_worlds.py")


@pytest.fixture(scope="module")
def snake(tmp_path_factory):
    words = "experiment=snake-coiling", "stop.generations=200", "gif=false"  # which eats sooner
    return neuroevo.train(*words, out=tmp_path_factory.mktemp("snake"), progress=False)


def sequential(path):
    network = nn.Sequential(
        nn.Linear(18, 14), nn.ReLU(), nn.Linear(14, 8), nn.ReLU(), nn.Linear(8, 4)
    )
    network.load_state_dict(torch.load(path, weights_only=True)["state_dict"])
    return network.requires_grad_(False)


def test_best_pt_scores_what_eval_says_in_a_plain_snake(snake):
    network, rng = sequential(snake.path / "best.pt"), random.Random(0)

    def think(senses):
        return network(torch.tensor(senses)).tolist()

    meals = [plain_snake.play(think, rng.choice)[0] for _ in range(200)]
    said = neuroevo.evaluate(snake, episodes=4000)["metrics"]["meals"]
    assert said["mean"] > 8
    assert statistics.mean(meals) == pytest.approx(said["mean"], abs=3.5 * said["sd"] / 200**0.5)

    # Given the same food, the games agree move for move, and the replay is the scored episode.
    [scored], engines = neuroevo.compare([snake], episodes=3), Engines()
    for episode in range(3):
        states = record_episode(scored.subject, Trial(), engines, episode + 1).states
        foods = iter({int(state.length): tuple(state.food.tolist()) for state in states}.values())
        result = plain_snake.play(think, lambda free, foods=foods: next(foods))
        assert result == (scored.metrics["meals"][episode], scored.metrics["steps"][episode])


def test_every_kind_of_subject_plays_alike(snake, tmp_path, monkeypatch):
    for module in (subjects.reading, subjects.shipped):
        monkeypatch.setattr(module, "CHAMPIONS", tmp_path)
    [exported] = neuroevo.export(snake, tmp_path / "ours.pt")
    torch.save(sequential(exported).state_dict(), tmp_path / "bare.pt")
    kinds = [tmp_path / "bare.pt", snake, exported, "champion:ours", neuroevo.load(snake)]
    first, *others = neuroevo.evaluate(kinds)
    assert others == [first] * 4
    assert first["fitness"]["mean"] == snake.score
    assert neuroevo.evaluate(snake, seed=1) != first


@pytest.mark.parametrize("name", ["champion", "baseline"])
def test_a_run_may_be_named_like_a_kind_of_subject(snake, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(snake, name)
    assert torch.equal(neuroevo.load(name).genome, neuroevo.load(snake).genome)


def test_pt2_and_onnx_match_the_network_at_any_batch_size(snake, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    [pt2], [onnx] = (neuroevo.export(snake, tmp_path / name) for name in ("é 1.pt2", "é 1.onnx"))
    session, program = onnxruntime.InferenceSession(onnx), torch.export.load(pt2).module()
    for batch in (1, 5):
        inputs = torch.rand(batch, 18)
        expected = sequential(snake.path / "best.pt")(inputs)
        torch.testing.assert_close(program(inputs), expected)
        [outputs] = session.run(["action"], {"observation": inputs.numpy()})
        torch.testing.assert_close(torch.from_numpy(outputs), expected, atol=1e-4, rtol=1e-4)
    assert sorted(tmp_path.iterdir()) == [onnx, pt2]
    notes = {"neuroevo_format_version": ""}
    torch.export.load(pt2, extra_files=notes)
    assert notes == session.get_modelmeta().custom_metadata_map == {"neuroevo_format_version": "1"}
    with pytest.raises(UserError, match="a network without its world"):
        neuroevo.load(pt2)


def test_top_gives_distinct_genomes_in_order(snake, tmp_path):
    files = neuroevo.export(snake, tmp_path / "top.pt", top=3)
    assert [file.name for file in files] == ["top-1.pt", "top-2.pt", "top-3.pt"]
    loaded = [neuroevo.load(file) for file in files]
    scores = [subject.origin["score"]["validation"] for subject in loaded]
    assert scores == sorted(scores, reverse=True)
    assert scores[0] >= snake.status["champion"]["score"]["validation"]
    assert len({tuple(subject.genome.tolist()) for subject in loaded}) == 3
    assert max(file.stat().st_size for file in files) < 10_000  # not the whole population


def test_a_genome_that_is_no_network_exports_each_generations_best(tmp_path):
    parts = {"env": Darts(spread=0), "policy": Spot}
    run = neuroevo.train("stop.generations=5", out=tmp_path / "run", **parts, **QUICK)
    for row in rows(run):
        [file] = neuroevo.export(run, tmp_path / "a.pt", generation=int(row["generation"]), **parts)
        genome = torch.load(file, weights_only=True)["state_dict"]["genome"]
        assert -(genome - 0.5).square().sum().item() == pytest.approx(float(row["fitness_best"]))
    with pytest.raises(UserError, match="from 1 to 5"):
        neuroevo.load(run, generation=6, **parts)
    with pytest.raises(UserError, match="no network"):
        neuroevo.export(run, tmp_path / "a.pt2", **parts)


def test_top_refuses_a_world_that_changes_the_genome(snake, tmp_path):
    with pytest.raises(UserError, match="as they were trained"):
        neuroevo.export(snake, tmp_path / "top.pt", "env.senses=keen", top=2)


@pytest.mark.parametrize("name", ["best.pt", "checkpoint.pt", "start.pt"])
def test_export_leaves_a_runs_own_files_alone(snake, name):
    with pytest.raises(UserError, match="belongs to a run"):
        neuroevo.export(snake, snake.path / name)


@pytest.fixture
def own(tmp_path):
    files = {
        "env/darts.yaml": f"env:\n  _target_: {TOYS}:Darts",
        "policy/marksman.yaml": f"_target_: {TOYS}:Marksman\nworld: darts\nmiss: 0.5",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    return {"config_dir": tmp_path, "engine": "batched"}


def test_a_baseline_is_scored_over_the_episodes_where_a_metric_is_defined(own):
    result = neuroevo.evaluate("baseline:marksman", "env.practice_bonus=9", episodes=1500, **own)
    assert (result["episodes"], result["fitness"]["n"]) == (1500, 1500)
    assert result["fitness"]["mean"] == pytest.approx(-0.5)
    assert 650 < result["metrics"]["right"]["n"] < 850
    assert result["metrics"]["right"]["median"] == pytest.approx(1, abs=0.06)
    undefined = {"n": 0, "mean": None, "sd": None, "median": None, "min": None, "max": None}
    assert result["metrics"]["never"] == undefined


def test_a_baseline_plays_in_the_world_of_the_subject_beside_it(own, tmp_path):
    words = "env=darts", "env.spread=3", "stop.generations=1", "gif=false"
    run = neuroevo.train(*words, out=tmp_path / "run", progress=False, **own)
    baseline, champion = neuroevo.compare(["baseline:marksman", run], **own)
    assert baseline.subject.world.spread == 3
    assert baseline.summary()["metrics"] == champion.summary()["metrics"]


def test_a_baseline_neither_trains_nor_leaves_its_world(own):
    with pytest.raises(UserError, match="no genes"):
        neuroevo.train("env=darts", "policy=marksman", **own)
    with pytest.raises(UserError, match="only in env=darts"):
        neuroevo.evaluate("baseline:marksman", "env=snake", **own)
    with pytest.raises(UserError, match="Did you mean marksman"):
        neuroevo.evaluate("baseline:marksmen", **own)


def test_eval_refuses_a_world_that_lacks_an_input(tmp_path):
    run = train_darts(tmp_path, "env.sees_wind=true", "stop.generations=1")
    with pytest.raises(UserError, match=r"wind\.speed"):
        neuroevo.evaluate(run, "env.sees_wind=false", env=Darts)


def test_code_that_a_strangers_file_names_runs_only_when_named_again(tmp_path, monkeypatch):
    world, trace = tmp_path / "mön de=1.py", tmp_path / "imported"
    world.write_text(f"{TOYS.read_text()}\nopen({str(trace)!r}, 'w').close()\n")
    named = f"env={world}:Darts"
    run = neuroevo.train(named, "env.spread=2", "stop.generations=1", out=tmp_path / "run", **QUICK)
    trace.unlink()
    become_another_user(monkeypatch, tmp_path)
    for attempt in (neuroevo.evaluate, neuroevo.resume, lambda run: neuroevo.train(init=run)):
        with pytest.raises(UserError, match="never run unasked"):
            attempt(run)
    assert not trace.exists()
    moved = world.rename(tmp_path / "moved.py")
    assert neuroevo.load(run, f"env={moved}:Darts").world.spread == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"_target_": "os.system"}, "env._target_ is not a setting"),
        ({"size": "${oc.env:HOME}"}, r"\$\{"),
        ({"name": "../experiment/snake-original"}, "There is no env"),
    ],
)
def test_stored_settings_are_only_data(snake, tmp_path, change, message):
    run = shutil.copytree(snake, tmp_path / "run")
    best, config = torch.load(run / "best.pt"), yaml.safe_load((run / "config.yaml").read_text())
    for content in (best, config):
        content["env"] |= change
    torch.save(best, run / "best.pt")
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    (run / "checkpoint.pt").unlink()
    for attempt in (neuroevo.evaluate, lambda run: neuroevo.train(init=run)):
        with pytest.raises(UserError, match=message):
            attempt(run)
    (run / "best.pt").unlink()
    with pytest.raises(UserError, match=message):
        neuroevo.resume(run)


def test_files_that_are_no_subject_are_named(snake, tmp_path):
    best = torch.load(snake.path / "best.pt")
    contents = {
        "Upgrade neuroevo": best | {"format_version": 99},
        "not written by neuroevo": {"model": {}, "epoch": 3},
        "holds Python objects": nn.Linear(18, 4),
        "not the state dict of Linear": nn.Conv1d(2, 2, 2).state_dict(),
        r"layers are \[5, 4\], not \[18, 4\]": nn.Linear(5, 4).state_dict(),
        "no exported genome": torch.load(snake.path / "checkpoint.pt"),
    }
    file = tmp_path / "file.pt"
    for message, content in contents.items():
        torch.save(content, file)
        with pytest.raises(UserError, match=f"file.pt.*{message}"):
            neuroevo.load(file)
    file.write_bytes((snake.path / "best.pt").read_bytes()[:2000])
    with pytest.raises(UserError, match="cut short"):
        neuroevo.load(file)
