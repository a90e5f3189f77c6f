"""A run's populations, through the API and the page's requests."""

import shutil
import sys

import pytest
import torch
from PIL import Image

import neuroevo
from neuroevo import UserError
from neuroevo.runs.results import Run
from neuroevo.store.folder import RunFolder
from neuroevo.store.populations import read_sample
from neuroevo.viewer import waiting
from neuroevo.viewer.session import Session
from neuroevo.viewer.watched import Choice
from tests.viewer.helpers import EAGER, Walk, train_walkers, walker, watched_of


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train_walkers(tmp_path_factory.mktemp("run"), 5).path


def opened(run, **choice):
    session = Session(watched_of(run, env=Walk))
    return session.answer({"ask": "open", "steps": [0], "choice": {"population": True} | choice})


def test_a_run_keeps_the_generations_that_it_scored(run):
    history, folder = Run.read(RunFolder(run)).history, RunFolder(run)
    for generation in range(1, 6):
        sample = read_sample(folder.population, generation)
        best = neuroevo.load(run, env=Walk, generation=generation).genome
        assert torch.equal(sample.genomes[0], best)
        assert sample.fitness.mean() == pytest.approx(
            history["fitness_mean"][generation - 1], abs=1e-6
        )


def test_each_member_scores_as_it_does_alone(run):
    watched, choice = watched_of(run, env=Walk), {"population": True, "generation": 3, "episode": 2}
    picture, rows = watched.population(Choice(**choice))
    alone = [opened(run, **choice, member=row)["fitness"] for row in rows]
    assert picture.generation.fitness == pytest.approx(alone, abs=1e-5) and len(set(alone)) > 1
    assert opened(run, **choice)["fitness"] == pytest.approx(max(alone), abs=1e-5)


def test_a_time_lapse_is_written_in_each_format(run, tmp_path):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    for name in "a.gif", "a.mp4", "a.html":
        small = {} if name == "a.html" else {"size": 101}
        options = {"env": Walk, "population": True, "picture": small, **EAGER}
        assert neuroevo.replay(run, tmp_path / name, **options).generations == (1, 2, 3, 4, 5)
    assert Image.open(tmp_path / "a.gif").n_frames == 5 * 7
    facts, first, *rest = ffmpeg.read_frames(str(tmp_path / "a.mp4"))
    picture = Image.frombytes("RGB", facts["size"], first)
    assert (facts["fps"], facts["size"][0]) == (30, 102) and len(rest) > 5 * 9
    assert picture.getpixel((10, 5)) == pytest.approx((0, 0, 255), abs=20)


def test_a_video_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(UserError, match=r"neuroevo\[video\]"):
        neuroevo.replay(walker(), tmp_path / "a.mp4")


def test_a_run_without_samples_says_so_and_shows_its_last_generation(run, tmp_path, capsys):
    old = RunFolder(shutil.copytree(run, tmp_path / "old"))
    old.population.unlink()
    lapse = neuroevo.replay(old.path, env=Walk, population=True, picture={"size": 32}, **EAGER)
    assert lapse.generations == (5,) and "only its last one" in capsys.readouterr().err
    reply = opened(old.path, generation=1)
    assert reply["generation"] == 5 and "only its last one" in reply["standing"]["caveat"]
    assert reply["fitness"] == opened(run)["fitness"]
    old.checkpoint.unlink()
    with pytest.raises(UserError, match="holds no population"):
        neuroevo.watch(old.path, env=Walk, population=True, browser=False, **EAGER)


def test_what_has_no_population_is_refused(run):
    with pytest.raises(UserError, match="Only a run folder has a population"):
        neuroevo.replay(walker(), population=True, **EAGER)
    with pytest.raises(UserError, match="from 1 to 5"):
        neuroevo.replay(run, env=Walk, population=True, generation=6, **EAGER)
    with pytest.raises(UserError, match="Add --population"):
        neuroevo.replay(run, env=Walk, layout="tiles", **EAGER)
    assert "no genome 8" in opened(run, member=8)["error"]


def test_watch_waits_for_a_run_that_is_starting(run, tmp_path, monkeypatch):
    folder, told = RunFolder(tmp_path / "new"), []

    def train_on(seconds):
        if not folder.path.exists():
            folder.write_status({"state": "running"})
        else:
            shutil.copytree(run, folder.path, dirs_exist_ok=True)

    monkeypatch.setattr(waiting, "_tell", told.append)
    monkeypatch.setattr(waiting, "sleep", train_on)
    waiting.wait_for_folder(str(folder.path))
    neuroevo.watch(folder.path, env=Walk, browser=False, **EAGER).close()
    assert "holds no run yet" in told[0] and "first champion" in told[1]

    folder.best.unlink()
    folder.write_status({"state": "failed"})
    with pytest.raises(UserError, match="no champion"):
        neuroevo.watch(folder.path, env=Walk, browser=False, **EAGER)
