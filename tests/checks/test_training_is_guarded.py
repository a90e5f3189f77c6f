"""With no option set, `train` gives what plain Python gives, or ends with the author's line."""

import inspect
import json
from copy import deepcopy

import pytest
import torch

import neuroevo
from envs_torch.control import native_compiler
from neuroevo.checks import check_world
from neuroevo.engines import Engine, KernelMismatchError
from neuroevo.policies.mlp import MLP
from tests.checks import ordinary_worlds as worlds


@pytest.fixture
def train(tmp_path):
    short = "search=ga", "search.population=8", "stop.generations=9", "validation.episodes=2"

    def run(world, *words):
        return neuroevo.train(*short, *words, env=world, out=tmp_path / "run", progress=False)

    return run


def marked_line(world):
    lines, first = inspect.getsourcelines(world)
    marked = (number for number, line in enumerate(lines, first) if "# here" in line)
    return next((f"ordinary_worlds.py:{number}: " for number in marked), "")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Corridor", "index"),
        ("InPlace", "an in-place write changes state.score"),
        ("RarelyInPlace", "an in-place write changes state.score"),
        ("Gusts", "step draws from Python's global generator"),
        ("OwnGenerator", "step draws from a generator of NumPy's"),
        ("NewGenerator", "the system's randomness is read"),
        ("Clock", "the clock is read"),
        ("Typo", "unexpected keyword argument 'colour'"),
    ],
)
def test_a_slip_is_refused_before_anything_is_written(name, cause, train, tmp_path, monkeypatch):
    monkeypatch.setattr(worlds, "WEATHER", deepcopy(worlds.WEATHER))  # out of `gc.freeze`
    world = getattr(worlds, name)
    with pytest.raises(neuroevo.UserError, match=cause) as refusal:
        train(world)
    assert marked_line(world) in str(refusal.value)
    assert not (tmp_path / "run").exists()


def test_a_scene_that_is_never_drawn_does_not_matter(train):
    assert train(worlds.Typo, "gif=false").status["state"] == "finished"


@pytest.mark.parametrize("engine", ["fused", "batched"])
@pytest.mark.parametrize("world", [worlds.LateIndex, worlds.LateDivision])
def test_a_late_fault_ends_the_run_which_resumes_once_mended(world, engine, train, tmp_path):
    with pytest.raises(neuroevo.UserError, match=r"out of (range|bounds)|[zZ]ero") as refusal:
        train(world, f"engine={engine}", "gif=false")
    assert marked_line(world) in str(refusal.value)
    status = json.loads((tmp_path / "run/status.json").read_text())
    assert status["state"] == "failed" and marked_line(world) in status["error"]
    run = neuroevo.resume(tmp_path / "run", "env.levels=20", env=world, progress=False)
    assert (run.status["state"], run.status["generation"]) == ("finished", 9)


def test_scoring_refuses_a_write_in_place_too(train):
    run = train(worlds.Base, "gif=false")
    state_dict = run.path / "weights.pt"
    torch.save(neuroevo.load(run, env=worlds.Base).module().state_dict(), state_dict)
    with pytest.raises(neuroevo.UserError, match=r"in[ -]place"):
        neuroevo.evaluate(state_dict, env=worlds.InPlace)


@pytest.mark.parametrize(
    ("world", "score"),
    [
        (worlds.Digits, 328_350),
        (worlds.Light, sum(n / 10 % 0.2 < 0.1 for n in range(1, 101))),
        (worlds.NoLimit, 45),
    ],
)
def test_a_kernel_scores_what_python_does(world, score, train):
    assert train(world, "engine=fused", "gif=false").score == score


def test_ties_that_matter_are_named_and_left_to_torch(train):
    (fault,) = check_world(worlds.Nearest()).faults
    assert "sort(stable=True)" in fault and marked_line(worlds.Nearest) in fault
    assert train(worlds.Nearest, "gif=false", "stop.generations=1").status["engine"] == "batched"


@pytest.mark.parametrize("steps", [range(40, 50), range(99, 100)])
def test_the_first_use_finds_a_kernel_that_goes_wrong_late(steps):
    class Late(worlds.Counting):
        def reward(self, state):
            return (state.x >= steps.start) & (state.x < steps.stop) & bool(native_compiler())

    with pytest.raises(KernelMismatchError, match=r"disagree on state\.score"):
        Engine(Late(), MLP(Late()))
