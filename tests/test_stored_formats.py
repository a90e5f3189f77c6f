"""Every version must open what earlier ones wrote. Add archives to fixtures/; never remake one.

Each holds a snake `run`, its `export.pt`, and a swing-up `sweep` with a job for each search, all
three generations old.
"""

import csv
import tarfile
from pathlib import Path

import pytest
import torch

import neuroevo
from neuroevo.storage import FORMAT_VERSION
from neuroevo.store.folder import RunFolder
from tests.runs.helpers import edit, events, rows

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path, monkeypatch):
    with tarfile.open(FIXTURES / f"format-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def weights(path):
    return torch.load(path, weights_only=True)["state_dict"]


def assert_carries_on(path):
    folder = RunFolder(path)
    runs = folder.jobs() if folder.sweep.exists() else [folder]
    before = [(rows(run.path), run.champions.read_bytes()) for run in runs]
    saved = [run.checkpoint.read_bytes() for run in runs]
    neuroevo.resume(path, progress=False)
    assert [run.checkpoint.read_bytes() for run in runs] == saved  # known to have finished
    neuroevo.resume(path, "stop.generations=5", progress=False)
    for run, (log, champions) in zip(runs, before, strict=True):
        status, now = run.read_status(), rows(run.path)
        assert (status["state"], len(now), now[:3]) == ("finished", 5, log)
        assert status["changes"] == [{"after_generation": 3, "set": {"stop.generations": 5}}]
        assert float(now[-1]["fitness_validation"]) >= float(log[-1]["fitness_validation"])
        assert run.champions.read_bytes().startswith(champions)
        assert [s for s, value in events(run.path) if value.tag == "fitness/mean"] == [
            1,
            2,
            3,
            4,
            5,
        ]


def test_an_export_plays_exports_and_starts_a_run(stored):
    assert neuroevo.evaluate("export.pt", episodes=4) == neuroevo.evaluate("run", episodes=4)
    neuroevo.export("export.pt", "again.pt")
    torch.testing.assert_close(weights("again.pt"), weights("export.pt"))
    small = "search.population=12", "stop.generations=1", "validation.episodes=4", "gif=false"
    assert neuroevo.train(*small, init="export.pt", progress=False).status["state"] == "finished"


def test_a_run_exports_and_resumes(stored):
    assert len(neuroevo.export("run", "top.pt", top=2)) == 2
    assert neuroevo.load("run", generation=2).genome.numpy().tobytes() in (
        (stored / "run/champions.bin").read_bytes()
    )
    assert_carries_on(stored / "run")


def test_a_score_with_no_digest_is_not_trusted(stored):
    def inflate(checkpoint):
        genome, generation, _ = checkpoint["selection"]["champion"]
        checkpoint["selection"]["champion"] = genome, generation, 1e6
        checkpoint["search"]["fitness"] += 1e6
        return checkpoint

    edit(job := stored / "sweep/search-map_elites/checkpoint.pt", inflate)
    run = neuroevo.resume(job.parent, "stop.generations=4", progress=False)
    assert run.status["changes"][0]["rescored"]["validation_before"] == 1e6
    assert max(float(rows(run)[-1][key]) for key in ("fitness_best", "fitness_validation")) <= 1000


def test_a_setting_that_the_recipe_gained_later_is_not_switched_on(stored):
    neuroevo.resume("run", "stop.generations=4", progress=False)
    assert [neuroevo.load(name).world.roaming_reward for name in ("run", "export.pt")] == [0, 0]


def test_a_sweep_reports_and_resumes(stored):
    with neuroevo.report("sweep").csv.open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == 9
    neuroevo.export("sweep", "winner.pt")
    torch.testing.assert_close(weights("winner.pt"), weights("sweep/search-cosyne/best.pt"))
    assert_carries_on(stored / "sweep")
