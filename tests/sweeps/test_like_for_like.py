"""Scores stand side by side only if the same rules and budget made them, or say otherwise."""

import csv
import shutil
import signal
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

import neuroevo
from neuroevo import UserError
from neuroevo.cli import main
from neuroevo.runs.evolution import Evolution
from neuroevo.runs.interrupts import Interrupted
from neuroevo.store.folder import RunFolder
from neuroevo.sweeps.board import NOTICE
from tests import toy_worlds
from tests.config.users import become_another_user
from tests.runs.helpers import resume_darts
from tests.sweeps.helpers import sweep_darts
from tests.toy_worlds import Darts

DARTS = f"env={toy_worlds.__file__}:Darts"
RATES = "search.mutation_rate=0,0.3", "seed=0,1"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    sweep_darts(folder / "rates", *RATES)
    sweep_darts(folder / "spreads", "env.spread=9,1", "stop.generations=1")
    return folder


@pytest.fixture
def rates(originals, tmp_path):
    return shutil.copytree(originals / "rates", tmp_path / "rates")


@pytest.fixture
def spreads(originals, tmp_path):
    return shutil.copytree(originals / "spreads", tmp_path / "spreads")


@pytest.fixture
def cli(capsys):
    def run(*words, status=0):
        capsys.readouterr()
        assert main([str(word) for word in words]) == status
        return "".join(capsys.readouterr())

    return run


def summary(sweep, **options):
    with neuroevo.report(sweep, **options).csv.open(encoding="utf-8", newline="") as file:
        return {row["run"]: row for row in csv.DictReader(file)}


def notice(sweep):
    runs = EventMultiplexer().AddRunsFromDirectory(str(sweep)).Reload()
    if NOTICE not in runs.Runs():
        return None
    [event] = runs.Tensors(NOTICE, "why/text_summary")
    return event.tensor_proto.string_val[0].decode()


def set_scores(job, validation, test):
    status = job.read_status()
    score = status["champion"]["score"]
    score["validation"], score["test"]["fitness"]["mean"] = validation, test
    job.write_status(status)


def test_a_city_with_more_health_wins_nothing(tmp_path, cli):
    words = "env=city", "env.health=100,200", "search.population=8", "stop.generations=1"
    brief = "validation.episodes=2", "engine=batched", "gif=false", f"out={tmp_path}"
    printed = cli("train", "-m", *words, *brief)
    assert "wrecked" in printed and "Best" not in printed and "export" not in printed
    assert "differ in env.health" in notice(tmp_path)
    rows = summary(tmp_path).values()
    assert [(row["rank"], row["verdict"]) for row in rows] == [("", "not comparable")] * 2
    assert "stands for" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no winner" in cli("export", tmp_path, "-o", tmp_path / "a.pt", status=2)
    cli("export", tmp_path, "-o", tmp_path / "a.pt", "--by", "fitness")
    assert neuroevo.load(tmp_path / "a.pt").world.health == 200


@pytest.mark.parametrize("sweep", ["env.label=a,b", "env.practice_bonus=1,2"])
def test_no_setting_of_a_world_is_known_to_be_harmless(tmp_path, sweep):
    with pytest.raises(UserError, match=f"differ in {sweep.partition('=')[0]}"):
        neuroevo.load(sweep_darts(tmp_path, sweep, "stop.generations=1"), env=Darts)


def test_experiments_are_compared_by_the_worlds_that_they_make(tmp_path):
    (tmp_path / "experiment").mkdir()
    for name, text in ("a", "episodes: 4"), ("b", "env.spread: 1"), ("c", "env.spread: 2"):
        (tmp_path / f"experiment/{name}.yaml").write_text(f"env: {DARTS[4:]}\n{text}")
    options = {"config_dir": tmp_path, "env": DARTS[4:]}
    alike = sweep_darts(tmp_path / "ab", "experiment=a,b", "stop.generations=1", **options)
    assert neuroevo.load(alike, env=Darts).world.spread == 1 and not notice(alike.path)
    unlike = sweep_darts(tmp_path / "ac", "experiment=a,c", "stop.generations=1", **options)
    with pytest.raises(UserError, match=r"differ in env\.spread"):
        neuroevo.load(unlike, env=Darts)


@pytest.mark.parametrize(
    ("by", "run"),
    [(["--by", "right"], 9), (["--by", "-right"], 1), (["--by=-right"], 1), (["--by=fitness"], 1)],
)
def test_the_user_says_what_decides(spreads, cli, by, run):
    printed = cli("eval", spreads, *by, DARTS, "engine=batched", "--episodes", 2)
    assert f"stands for spread-{run}," in printed and f"{spreads / f'spread-{run}'} in" in printed
    assert "not shown to be better" in printed and "differ in env.spread" in printed


def test_a_metric_is_chosen_on_validation_if_the_world_can_be_played(
    spreads, cli, monkeypatch, tmp_path
):
    job = RunFolder(spreads / "spread-1")
    status = job.read_status()
    status["champion"]["score"]["test"]["metrics"]["right"]["mean"] = 99
    job.write_status(status)
    rows = summary(spreads, by="right", env=Darts, engine="batched")
    assert list(rows) == ["spread-9", "spread-1"]
    narrow, wide = (float(rows[f"spread-{n}"]["validation/right"]) - 0.5 for n in (1, 9))
    assert wide == pytest.approx(9 * narrow)
    become_another_user(monkeypatch, tmp_path)
    printed = cli("report", spreads, "--by", "right")
    assert "Ahead on the test episodes: env.spread=1." in printed
    assert "flatters" in printed and "not defined in every episode" in printed


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--by", "rigth"], "Did you mean right?"),
        (["--by", "never"], "has a value of never"),
        (["--by", "-"], "--by must be"),
        (["--by"], "expected one argument"),
        (["env.spread=2"], "Leave out env.spread"),
    ],
)
def test_a_mistaken_criterion_is_named(spreads, cli, words, message):
    assert message in cli("report", spreads, DARTS, "engine=batched", *words, status=2)
    assert not (spreads / "report.html").exists()


def test_only_a_sweep_is_ranked():
    with pytest.raises(UserError, match="no subject is a sweep"):
        neuroevo.load("champion:snake", by="meals")


def test_the_leading_setting_is_chosen_on_validation(rates):
    for job, scores in zip(RunFolder(rates).jobs(), [(2, 0), (2, 4), (1, 1), (1, 5)], strict=True):
        set_scores(job, *scores)
    first, second = neuroevo.report(rates).settings
    assert (first.values, first.mean) == ({"search.mutation_rate": 0}, 2)
    assert (first.verdict, second.verdict) == (
        "leads on validation",
        "cannot be told from the leader",
    )
    assert not notice(rates)


def test_a_clear_lead_is_called_best(rates, cli):
    for job, score in zip(RunFolder(rates).jobs(), [1, 1.1, 90, 90.1], strict=True):
        set_scores(job, score, score)
    printed = cli("report", rates)
    assert "Best on held-out episodes: search.mutation_rate=0.3.\nWorse: search.mut" in printed
    assert "not shown" not in cli("export", rates, DARTS, "-o", rates / "best.pt")


def test_jobs_that_an_extension_never_reached_are_not_called_worse(rates, monkeypatch, cli):
    plan = Evolution.plan

    def stop_in_the_second_job(self):
        if (self.config.run.seed, self.config.search.mutation_rate) == (1, 0):
            signal.raise_signal(signal.SIGINT)
        return plan(self)

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Evolution, "plan", stop_in_the_second_job)
        resume_darts(rates, "stop.generations=9")
    assert "stop.generations" in notice(rates)
    resume_darts(rates / "mutation_rate-0_seed-1")
    for job, score in zip(RunFolder(rates).jobs(), [90, 90.1, 1, 1.1], strict=True):
        set_scores(job, score, score)
    rows = [(row["stop.generations"], row["verdict"]) for row in summary(rates).values()]
    assert rows == [("9", "not comparable")] * 2 + [("4", "not comparable")] * 2
    for command in ["report"], ["export", DARTS, "-o", rates / "best.pt"]:
        assert "different budgets: 4 to 9 generations" in cli(command[0], rates, *command[1:])
    resume_darts(rates, "stop.generations=4")  # which takes no generation back
    assert {row["verdict"] for row in summary(rates).values()} == {"not comparable"}
    resume_darts(rates, "stop.generations=9")
    assert "like for like" not in cli("report", rates) and not notice(rates)


@pytest.mark.parametrize("change", ["search.population=14", "search.mutation_rate=0.9"])
def test_a_job_that_was_resumed_alone_leaves_its_setting(rates, cli, change):
    resume_darts(rates / "mutation_rate-0_seed-1", change)
    settings = neuroevo.report(rates).settings
    [alone] = [one for one in settings if one.verdict == "not comparable"]
    assert change in alone.label and [job.name for job in alone.jobs] == ["mutation_rate-0_seed-1"]
    assert f"they differ in {change.partition('=')[0]}," in cli("report", rates)


@pytest.fixture
def edited(tmp_path):
    """A sweep of two seeds, and the word for its world, whose score has been doubled since."""
    file, source = tmp_path / "world.py", Path(toy_worlds.__file__).read_text(encoding="utf-8")
    file.write_text(source, encoding="utf-8")
    sweep = sweep_darts(tmp_path / "sweep", "seed=0,1", "stop.generations=1", env=f"{file}:Darts")
    file.write_text(source.replace(".square().sum(-1)", ".square().sum(-1) * 2"), encoding="utf-8")
    return sweep, f"env={file}:Darts"


def test_a_job_under_edited_code_leaves_the_sweep_without_a_winner(edited):
    sweep, world = edited
    neuroevo.resume(sweep.runs[0], world, "stop.generations=2", progress=False)
    with pytest.raises(UserError, match="differ in their code or files"):
        neuroevo.load(sweep, world)


def test_whatever_plays_a_stored_subject_says_that_the_code_has_changed(edited, cli, tmp_path):
    (sweep, world), changed = edited, "The world's code has changed since"
    run, file = sweep.runs[0].path, tmp_path / "out.pt"
    for words in (
        ("export", run, "-o", file),
        ("eval", file, "--json", "--episodes", 2),
        ("eval", run, "--generation", 1, "--episodes", 2),
        ("ablate", run, "--episodes", 2),
        ("replay", sweep.path, "-o", tmp_path / "out.html"),
    ):
        assert cli(*words, world, "engine=batched").count(changed) == 1
    assert changed not in cli("eval", run, DARTS, "env.spread=3", "engine=batched")
    record = torch.load(file)
    del record["score"]["code"], record["score"]["rules"]
    torch.save(record, file)
    assert changed not in cli("eval", file, world, "engine=batched")


def test_eval_gives_no_star_to_a_better_paid_subject(spreads, cli):
    both = "eval", spreads / "spread-9", spreads / "spread-1", DARTS, "engine=batched"
    lines = cli(*both).splitlines()
    assert next(line for line in lines if "spread-1" in line).rstrip().endswith("?")
    assert any("played with env.spread=1.0, so their scores are not like" in one for one in lines)
    assert "not like for like" in cli(*both, "--json")
    assert "like for like" not in cli(*both, "env.spread=2")
