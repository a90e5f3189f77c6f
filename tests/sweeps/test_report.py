import csv
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
import torch

import neuroevo
from neuroevo import UserError
from neuroevo.cli import main
from neuroevo.runs.folder import RunFolder
from neuroevo.sweeps import comparison
from neuroevo.sweeps.charts import aligned
from neuroevo.sweeps.comparison import judge
from tests.sweeps.helpers import sweep_darts
from tests.toy_worlds import Darts

LABEL = "=1+1<script>$x_$é"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    words = (
        "env.spread=choice(0,30)",
        f"env.label=plain,'{LABEL}'",
        "seed=0,1,2",
        "stop.generations=2",
    )
    return sweep_darts(tmp_path_factory.mktemp("sweep"), *words)


@pytest.fixture(scope="module")
def report(sweep):
    return neuroevo.report(sweep)


def summary(report):
    with report.csv.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_page_needs_no_other_file_and_keeps_text_as_text(report):
    page = Page(report.html)
    sources = [own[key] for _, own in page.tags for key in ("src", "href") if key in own]
    assert len(sources) == 3 and all(s.startswith("data:image/svg+xml") for s in sources)
    assert "script" not in dict(page.tags)
    assert f"Cannot be told from the best: env.spread=0 env.label={LABEL}." in page.text
    assert "Worse than the best: env.spread=30 env.label=plain; env.spread=30" in page.text
    assert "scored in its own world" in page.text


def test_the_summary_has_each_runs_scores_best_first(sweep, report):
    table, runs = summary(report), {run.path.name: run for run in sweep.runs}
    assert [float(row["test"]) for row in table] == [runs[row["run"]].score for row in table]
    scores = [float(row["validation"]) for row in table]
    assert len(scores) == 12 and scores == sorted(scores, reverse=True)
    assert {row["env.label"] for row in table} == {"plain", f"'{LABEL}"}
    best = [row for row in table if row["verdict"] == "best"]
    assert float(best[0]["setting_mean"]) == pytest.approx(sum(float(r["test"]) for r in best) / 3)


def test_exporting_a_sweep_takes_the_best_on_validation(sweep, tmp_path):
    best = max(sweep.runs, key=lambda run: run.status["champion"]["score"]["validation"])
    [file] = neuroevo.export(sweep, tmp_path / "winner.pt", env=Darts)
    assert torch.equal(neuroevo.load(file, env=Darts).genome, neuroevo.load(best, env=Darts).genome)
    assert len(neuroevo.export(sweep, file, top=2, env=Darts, engine="batched")) == 2


def test_the_viewer_shows_the_winner(sweep, report, tmp_path):
    shown = neuroevo.replay(sweep, tmp_path / "winner.html", env=Darts, engine="batched")
    best = sweep.path / summary(report)[0]["run"]
    scores = neuroevo.evaluate(best, env=Darts, engine="batched", episodes=1)
    assert shown.fitness == pytest.approx(scores["fitness"]["mean"])


def test_a_failed_job_is_named_and_left_out(sweep, tmp_path):
    copy = RunFolder(shutil.copytree(sweep, tmp_path / "copy"))
    for job in copy.jobs()[1:]:
        job.write_status({"state": "failed", "error": "OSError: <no room>"})
    report = neuroevo.report(copy.path)
    assert "OSError: <no room>" in Page(report.html).text
    assert [row["rank"] for row in summary(report)] == ["1"] + [""] * 11
    copy.jobs()[0].write_status({"state": "running"})
    with pytest.raises(UserError, match="No job of the sweep"):
        neuroevo.export(copy.path, tmp_path / "none.pt")
    with pytest.raises(UserError, match=r"holds no sweep\.yaml"):
        neuroevo.report(sweep.runs[0])


def test_curves_end_where_the_shortest_seed_does():
    logs = [
        {"steps": np.array([10, 20, 30]), "y": np.array([1, 2, 3])},
        {"steps": np.array([5, 25, 45, 65]), "y": np.array([0, 4, 8, 12])},
    ]
    x, seeds = aligned(logs, "steps", "y")
    assert (x.tolist(), seeds.tolist()) == ([10, 20, 30], [[1, 2, 3], [1, 3, 5]])


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_intervals_cover_and_equal_settings_are_rarely_called_worse(seeds, monkeypatch):
    monkeypatch.setattr(comparison, "RESAMPLES", 1000)
    covered, wronged = [], []
    for study in np.random.default_rng(1).normal(size=(200, 4, seeds)):
        order = np.argsort(-study.mean(1)).tolist()
        judged = judge(study[order])
        covered += [low <= 0 <= high for (low, high), _ in judged]
        wronged.append(judged[order.index(0)][1] == "worse")
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(wronged) <= 0.06


def test_one_seed_supports_no_verdict():
    assert judge([np.array([100.0]), np.array([0.0])]) == [(None, "best"), (None, "too few seeds")]


def test_a_larger_reward_wins_nothing(tmp_path, capsys):
    words = "env.meal_reward=1,100", "search.population=8", "seed=0,1", "stop.generations=1"
    brief = "validation.episodes=8", "gif=false", f"out={tmp_path}"
    assert main(["train", "-m", *words, *brief]) == 0
    printed = capsys.readouterr().out
    assert "meals" in printed and "Best on" not in printed and "export" not in printed
    report = neuroevo.report(tmp_path)
    assert {setting.verdict for setting in report.settings} == {"no rival with its rewards"}
    assert "winning run" not in Page(report.html).text
    with pytest.raises(UserError, match="rewarded differently"):
        neuroevo.load(tmp_path)
    with pytest.raises(UserError, match=r"raising env\.meal_reward"):
        neuroevo.sweep("hydra/sweeper=optuna", "env.meal_reward=interval(1,9)", out=tmp_path / "a")
