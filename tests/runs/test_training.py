import json
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import neuroevo
from neuroevo import UserError
from neuroevo.engines.hardware import torch_threads
from neuroevo.runs import loop
from neuroevo.runs.evaluator import Evaluator
from neuroevo.store.folder import RunFolder
from tests.match_worlds import Relay
from tests.runs.helpers import events, outcome, resume_darts, rows, train_darts
from tests.toy_worlds import Darts, Spot


@pytest.mark.parametrize("search", ["ga", "pgpe"])
def test_training_improves(tmp_path, search):
    run = train_darts(tmp_path, "stop.generations=80", "search.population=40", search=search)
    assert float(rows(run)[0]["fitness_mean"]) < -0.5
    assert run.score > -0.15


def test_the_log_counts_generations_steps_and_defined_metrics(tmp_path):
    log = rows(train_darts(tmp_path, "stop.generations=3", "episodes=20"))
    assert [row["generation"] for row in log] == ["1", "2", "3"]
    assert [row["metric/generation"] for row in log] == ["1", "2", "3"]
    assert [row["steps"] for row in log] == ["240", "480", "720"]
    assert all(float(row["metric/right"]) > 0.5 and row["metric/never"] == "" for row in log)


def test_tensorboard_gets_curves_settings_and_a_gif(tmp_path):
    run = train_darts(tmp_path, "stop.generations=2", gif=True)
    values = {value.tag: value for _, value in events(run)}
    last = {key: float(text or "nan") for key, text in rows(run)[-1].items()}
    expected = {
        "fitness/best": last["fitness_best"],
        "fitness/validation": last["fitness_validation"],
        "fitness/test": run.score,
        "spread/mean_plus_sd": last["fitness_mean"] + last["fitness_std"],
        "metric/generation": 2,
        "search/diversity": last["diversity"],
        "search/mutation_rate": 0.05,
    }
    assert {tag: values[tag].simple_value for tag in expected} == pytest.approx(expected, rel=1e-4)
    assert values["speed/steps_per_second"].simple_value > 0
    assert values["champion"].image.encoded_image_string.startswith(b"GIF89a")
    assert b"search.population" in values["_hparams_/session_start_info"].SerializeToString()


@pytest.mark.parametrize("search", ["ga", "pgpe"])
def test_a_seed_gives_one_result_whatever_the_threads(tmp_path, search):
    def play(threads, seed):
        words = f"search={search}", "search.population=200", "validation.episodes=20"
        with torch_threads(threads):
            settings = {"seed": seed, "gif": False, "progress": False, "stop": {"generations": 6}}
            run = neuroevo.train(*words, out=tmp_path / f"{threads}-{seed}", **settings)
            assert torch.get_num_threads() == threads
        return outcome(run)

    assert play(1, seed=0) == play(3, seed=0) != play(1, seed=1)


def test_stop_fitness_reads_the_validation_score(tmp_path):
    run = train_darts(tmp_path, "stop.fitness=-0.3", "env.practice_bonus=100", "validation.every=1")
    *before, last = [float(row["fitness_validation"]) for row in rows(run)]
    assert max(before) < -0.3 <= last <= 0
    assert float(rows(run)[0]["fitness_best"]) > 90
    assert run.status["stopped_by"] == "stop.fitness"


def test_a_generation_that_would_overrun_the_seconds_is_not_begun(tmp_path, monkeypatch):
    now, score = [0.0], Evaluator.score

    def play_for_eight_seconds(*arguments):
        now[0] += 8
        return score(*arguments)

    monkeypatch.setattr(Evaluator, "score", play_for_eight_seconds)
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    assert train_darts(tmp_path, "stop.seconds=10").status["seconds"] == 8
    assert resume_darts(tmp_path, "stop.seconds=30").status["seconds"] == 24
    assert resume_darts(tmp_path, "stop.seconds=31").status["seconds"] == 32


def test_every_log_ends_with_the_closing_rounds_champion(tmp_path):
    def logged(run):
        curve = {s: v.simple_value for s, v in events(run) if v.tag == "fitness/validation"}
        assert sum(v.tag == "fitness/validation" for _, v in events(run)) == len(curve)
        column = [float(row["fitness_validation"]) for row in rows(run)]
        assert list(curve.values()) == pytest.approx(column)
        assert column[-1] == pytest.approx(run.status["champion"]["score"]["validation"])
        return column

    first, *_, last = logged(train_darts(tmp_path, "validation.every=99", "stop.generations=8"))
    assert last > first
    assert logged(resume_darts(tmp_path, "stop.generations=9"))[:8] == [first] * 8


def test_the_shortest_run_still_leaves_a_champion(tmp_path):
    run = train_darts(tmp_path, "stop.seconds=0")
    assert len(rows(run)) == 1
    assert neuroevo.evaluate(run, env=Darts, engine="batched", episodes=8)["fitness"][
        "mean"
    ] == pytest.approx(run.score)


def test_the_champion_is_not_the_luckiest_of_training(tmp_path):
    # A spot that happens to lie on a generation's one target scores near 0. The best is the middle.
    words = "episodes=1", "validation.episodes=500", "validation.every=1", "stop.generations=60"
    run = neuroevo.train(
        *words, env=Darts, policy=Spot, engine="batched", gif=False, progress=False, out=tmp_path
    )
    champion = neuroevo.load(run, env=Darts, policy=Spot)
    assert champion.genome.tolist() == pytest.approx([0.5, 0.5], abs=0.25)
    assert champion.origin["score"]["validation"] < -0.5
    assert max(float(row["fitness_best"]) for row in rows(run)) > -0.01


@pytest.mark.parametrize("search", ["ga", "pgpe"])
def test_non_finite_fitness_ranks_last_and_is_counted(tmp_path, search):
    words = "env.void_beyond=0.1", "env.spread=0", "search.population=40", "stop.generations=30"
    run = train_darts(tmp_path, *words, search=search)
    counts = [int(row["non_finite"]) for row in rows(run)]
    assert run.status["non_finite"] == sum(counts) > 0
    assert counts[-1] < 30
    assert -0.3 < run.score <= -0.16 + 1e-6  # the best legal throw misses by 0.4


def test_a_run_with_no_finite_fitness_ends_with_valid_files(tmp_path):
    run = train_darts(
        tmp_path, "env.void_beyond=-1e9", "stop.generations=3", "search.selection=roulette"
    )
    assert run.score is None
    assert {row["fitness_mean"] for row in rows(run)} == {""}
    json.loads((tmp_path / "status.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize("world", [Darts, Relay])
def test_each_agent_is_scored_for_its_own_genome(tmp_path, world):
    words = "env.players=3", "env.spread=0", "search.population=12", "stop.generations=1"
    run = neuroevo.train(
        *words, env=world, policy=Spot, engine="batched", gif=False, progress=False, out=tmp_path
    )
    last = RunFolder(run.path).read_checkpoint()["search"]
    torch.testing.assert_close(last["fitness"], -(last["genomes"] - 0.5).square().sum(1))
    assert run.score == pytest.approx(float(last["fitness"].max()))


def test_a_population_must_fill_its_teams(tmp_path):
    with pytest.raises(UserError, match=r"search.population must be a multiple of the 5 .* 15"):
        train_darts(tmp_path, "env.players=5", env=Relay)


def test_a_run_is_never_overwritten(tmp_path):
    train_darts(tmp_path, "stop.generations=1")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UserError, match="already holds a run"):
        train_darts(tmp_path, "stop.generations=2")
    with pytest.raises(UserError, match="already holds a run"):
        neuroevo.sweep("seed=0,1", out=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_runs_started_in_the_same_second_get_their_own_folders(tmp_path):
    assert len({RunFolder.create(tmp_path, "snake").path for _ in range(5)}) == 5


def test_one_writer_per_folder(tmp_path):
    train_darts(tmp_path, "stop.generations=1")
    with RunFolder(tmp_path).locked(), pytest.raises(UserError, match="Another process"):
        resume_darts(tmp_path, "stop.generations=2")


def test_a_world_that_cannot_fuse_is_refused_before_any_file_is_made(tmp_path):
    @dataclass(frozen=True)
    class Exotic(Darts):
        def step(self, state, action, key):
            return state._replace(shot=torch.fft.fft(action).real)

    with pytest.raises(UserError, match="fft"):
        train_darts(tmp_path / "run", env=Exotic, engine="fused")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("search", ["ga", "pgpe"])
def test_init_matches_inputs_by_name_and_keeps_the_subject(tmp_path, search):
    first = train_darts(tmp_path / "first", "stop.generations=20", "policy.hidden=[5]")
    words = "env.sees_wind=true", "search.population=2", "stop.generations=1", "search.elites=0"
    wild = ["search.sigma=50", "validation.finalists=1"]
    wild = (
        wild
        if search == "pgpe"
        else [words[3], "search.mutation_rate=1", "search.mutation_scale=50"]
    )
    second = neuroevo.train(
        *words[:3], *wild, env=Darts, search=search, init=first, engine="batched", gif=False,
        progress=False, out=tmp_path / "second",
    )  # fmt: skip
    old, new = (neuroevo.load(run, env=Darts).module() for run in (first, second))
    assert torch.equal(new[0].weight, nn.functional.pad(old[0].weight, (1, 0)))
    assert torch.equal(new[2].weight, old[2].weight)


def test_init_acts_as_before_under_another_input_scaling(tmp_path):
    first = train_darts(tmp_path / "first", "stop.generations=3", "policy.input_scale.target=3")
    words = "policy.input_centre.target=0.5", "validation.finalists=1", "stop.generations=1"
    second = train_darts(tmp_path / "second", *words, init=first)
    assert second.status["champion"]["generation"] == 0
    assert second.score == pytest.approx(first.score, rel=1e-5)


def test_init_refuses_another_shape(tmp_path):
    first = train_darts(tmp_path / "first", "stop.generations=1")
    with pytest.raises(UserError, match=r"layers are \[2, 4, 2\], not \[2, 7, 2\]"):
        train_darts(tmp_path / "second", "policy.hidden=[7]", init=first)
    with pytest.raises(UserError, match="its outputs differ, with x in place of right"):
        neuroevo.train("env=snake", init=first, out=tmp_path / "third")
