import csv
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
import torch

import neuroevo
from neuroevo import UserError
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.standings import read_jobs
from neuroevo.sweeps import comparison
from neuroevo.sweeps.charts import aligned, read_log
from neuroevo.sweeps.comparison import judge
from tests.sweeps.helpers import sweep_darts
from tests.toy_worlds import Darts

LABEL = "=1+1<script>$x_$é"
BATCHED = {"env": Darts, "engine": "batched"}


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
    return neuroevo.report(sweep, by="fitness")


def summary(report):
    with report.csv.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_page_needs_no_other_file_and_keeps_text_as_text(report):
    page = Page(report.html)
    sources = [own[key] for _, own in page.tags for key in ("src", "href") if key in own]
    assert len(sources) == 3 and all(s.startswith("data:image/svg+xml") for s in sources)
    assert "script" not in dict(page.tags)
    assert f"episodes: env.spread=0 env.label=plain; env.spread=0 env.label={LABEL}." in page.text
    assert "Worse: env.spread=30 env.label=plain; env.spread=30" in page.text
    assert "scored in worlds that differ in env.spread, env.label" in page.text


def test_the_summary_has_each_runs_scores_best_first(sweep, report):
    table, runs = summary(report), {run.path.name: run for run in sweep.runs}
    assert [float(row["test"]) for row in table] == [runs[row["run"]].score for row in table]
    scores = [float(row["validation"]) for row in table]
    assert len(scores) == 12 and scores == sorted(scores, reverse=True)
    assert {row["env.label"] for row in table} == {"plain", f"'{LABEL}"}
    assert [int(row["rank"]) for row in table] == [scores.index(one) + 1 for one in scores]
    assert {row["verdict"] for row in table} == {"tied", "worse"}  # a label changes no score
    best = [row for row in table if (row["verdict"], row["env.label"]) == ("tied", "plain")]
    assert float(best[0]["setting_mean"]) == pytest.approx(sum(float(r["test"]) for r in best) / 3)


def test_exporting_a_sweep_takes_the_best_on_validation(sweep, tmp_path):
    best = max(sweep.runs, key=lambda run: run.status["champion"]["score"]["validation"])
    [file] = neuroevo.export(sweep, tmp_path / "winner.pt", env=Darts, by="fitness")
    assert torch.equal(neuroevo.load(file, env=Darts).genome, neuroevo.load(best, env=Darts).genome)
    assert len(neuroevo.export(sweep, file, top=2, by="fitness", **BATCHED)) == 2


def test_the_viewer_shows_the_winner(sweep, report, tmp_path):
    shown = neuroevo.replay(sweep, tmp_path / "winner.html", by="fitness", **BATCHED)
    best = sweep.path / summary(report)[0]["run"]
    scores = neuroevo.evaluate(best, env=Darts, engine="batched", episodes=1)
    assert shown.fitness == pytest.approx(scores["fitness"]["mean"])


def test_a_failed_job_is_named_and_left_out(sweep, tmp_path):
    copy = RunFolder(shutil.copytree(sweep, tmp_path / "copy"))
    for job in copy.jobs()[1:]:
        job.write_status({"state": "failed", "error": "OSError: <no room>"})
    report = neuroevo.report(copy.path, by="fitness")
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


@pytest.mark.parametrize(
    ("scores", "verdicts"),
    [
        ([[100], [0]], ["too few seeds", "too few seeds"]),
        ([[100], [0, 1]], ["too few seeds", "too few seeds"]),
        ([[100, 101], [0]], ["too few seeds", "too few seeds"]),
        ([[5, 5], [5, 5], [1, 1]], ["tied", "tied", "worse"]),
        ([[0.1, 0.2, 0.3], [0.3, 0.2, 0.1]], ["tied", "tied"]),
        ([[1, 2]], ["no rival"]),
        ([[100, 101, 102], [0, 1, 2]], ["best", "worse"]),
        ([[0, 1, 2], [100, 101, 102]], ["leads on validation", "better on the test episodes"]),
    ],
)
def test_a_best_needs_repeats_and_a_lead(scores, verdicts):
    assert [verdict for _, verdict in judge([np.array(own, float) for own in scores])] == verdicts


def test_the_champions_curve_ends_on_the_closing_round(sweep, tmp_path):
    copy = RunFolder(shutil.copytree(sweep, tmp_path / "copy"))
    status = copy.jobs()[0].read_status()
    status["champion"]["score"]["validation"] = 75.3
    copy.jobs()[0].write_status(status)
    assert read_log(read_jobs(copy)[0])["fitness_validation"][-1] == 75.3
