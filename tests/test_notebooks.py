import base64
import html
import json
import math
import re
from dataclasses import dataclass

import pytest
import torch

import neuroevo
from neuroevo.runs.results import Run, Sweep
from neuroevo.store.folder import RunFolder
from tests.runs.helpers import rows, train_darts
from tests.toy_worlds import QUICK, Darts

BRIEF = {"picture": {"frames": 3, "size": 64}, "engine": "batched"}
TAG = "<script>alert(1)</script>"


@dataclass(frozen=True)
class Marked(Darts):
    def metrics(self, state):
        return {TAG: state.generation}


def test_a_replay_shows_itself_and_needs_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replay = neuroevo.replay("champion:snake", "env.meal_energy=3", **BRIEF)
    [shown] = re.findall(r'src="data:image/gif;base64,([^"]+)"', replay._repr_html_())
    assert repr(replay).startswith("<Replay of Snake: ")
    assert not list(tmp_path.iterdir())
    neuroevo.replay("champion:snake", "steps=7.gif", "env.meal_energy=3", **BRIEF)
    assert (tmp_path / "steps=7.gif").read_bytes() == base64.b64decode(shown)


def test_a_run_gives_its_history_and_genome(tmp_path):
    run = train_darts(tmp_path, "stop.generations=5")
    history, written = run.history, rows(run)
    assert list(history) == list(written[0]) and history["generation"] == [1, 2, 3, 4, 5]
    assert history["fitness_best"] == [float(row["fitness_best"]) for row in written]
    assert all(map(math.isnan, history["metric/never"]))
    assert torch.equal(run.genome, neuroevo.load(run, env=Darts).genome)


def test_a_run_that_is_still_training_gives_what_it_has_written(tmp_path):
    run = Run(tmp_path, {})
    assert (run.history, run.score, repr(run)) == ({}, None, f"<Run {tmp_path}: pending>")
    with pytest.raises(neuroevo.UserError, match="no genome yet"):
        _ = run.genome
    train_darts(tmp_path, "stop.generations=3")
    last = neuroevo.load(run, env=Darts, generation=3).genome
    folder = RunFolder(tmp_path)
    folder.best.unlink()
    folder.write_status({"state": "running"})
    with folder.metrics.open("a") as file:
        file.write("4,0.12")
    assert run.history["generation"] == [1, 2, 3]
    assert torch.equal(run.genome, last)
    assert "<img" in run._repr_html_()


def test_results_show_briefly_and_text_stays_text(tmp_path):
    out = tmp_path / "a&b"
    words = "stop.generations=2", "seed=0,1", "validation.episodes=4", "search.population=4"
    sweep = neuroevo.sweep(*words, "policy.hidden=[2],[3]", env=Marked, out=out, **QUICK)
    [evaluation] = neuroevo.compare(sweep.runs[0], env=Marked, engine="batched")
    summary = neuroevo.evaluate(sweep.runs[0], env=Marked, engine="batched")
    failed = Run(out, {"state": "failed", "error": TAG})
    for result in sweep, sweep.runs[0], neuroevo.report(sweep), evaluation, failed:
        assert len(repr(result).replace(str(out), "")) < 120
        assert "a&amp;b" in result._repr_html_() and "<script" not in result._repr_html_()
    for result in sweep.runs[0], evaluation, summary, Sweep(out, [failed]):
        assert html.escape(TAG) in result._repr_html_()
    assert json.loads(json.dumps(summary)) == evaluation.summary()
    assert len(Sweep(out, sweep.runs * 1000)._repr_html_()) < 10_000
