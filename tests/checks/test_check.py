import inspect
import re

import pytest
import torch

from neuroevo.checks import check_world
from neuroevo.checks.probe import Probe
from neuroevo.cli import main
from neuroevo.engines.agreement import is_close_call
from neuroevo.engines.hardware import Hardware
from neuroevo.policies.mlp import MLP
from tests.checks import broken_worlds as worlds
from tests.engines.mini_worlds import Crowd

MISTAKES = {
    "NamesAsText": ("declarations", "outputs must be a tuple of names"),
    "NoSteps": ("declarations", "max_steps must be a whole number"),
    "VariantWithOtherInputs": ("declarations", "the same in every variant"),
    "UnbatchedReset": ("reset", "state.position as float32 [3] for 1 episodes"),
    "PythonNumberInState": ("reset", "state.steps as a Python int"),
    "FailingReset": ("reset", "reset fails. AttributeError"),
    "ThreeInputs": ("shapes", "'position' as float32 [2], but it must be float32 [3]"),
    "MissingGroup": ("shapes", "inputs declares 'place', but observe gives only ['position']"),
    "WideObservation": ("shapes", "as float64 [2], but it must be float32 [2]"),
    "ThreeOutputs": ("shapes", "step, with 3 declared outputs, fails"),
    "VectorFitness": ("shapes", "fitness gives its score as float32 [2]"),
    "VectorMetric": ("shapes", "metrics gives 'place' as float32 [2]"),
    "ChangingDtype": ("shapes", "step turns state.steps from int32 [] into float32 []"),
    "ChangingShape": ("shapes", "step turns state.steps from int32 [] into int32 [1]"),
    "BrokenOnlyInEvaluation": ("shapes", "fitness gives its score as float32 [2]"),
    "InPlace": ("purity", "an in-place write changes state.position"),
    "TorchGenerator": ("purity", "torch.randn draws from torch's global generator"),
    "NumpyGenerator": ("purity", "reset draws from NumPy's global generator"),
    "PythonGenerator": ("purity", "step draws from Python's global generator"),
    "Counter": ("purity", "fitness(...) differs between two calls"),
    "RemembersReset": ("purity", "observe(...)['position'] differs between two calls"),
    "DependsOnBatch": ("independence", "another state.position for the same key"),
    "Unfusable": ("fusion", "the fused engine has no op torch.fft."),
    "CompiledDifferently": ("agreement", "disagree on state.position in step"),
    "LateNan": ("numbers", "state.position is NaN after step 27"),
    "InfiniteInput": ("numbers", "an infinite value in 'position' after step 0"),
    "RareNanFitness": ("numbers", "fitness is NaN"),
    "BadColor": ("scene", "#00zz00"),
    "LateSceneFailure": ("scene", "scene, at step 30, fails. IndexError"),
}


@pytest.mark.parametrize(
    "world",
    [
        *(worlds.Sound(), worlds.UndefinedAtFirst(), Crowd(), Crowd(own_genomes=False)),
        *(worlds.PythonDone(), worlds.PythonIf(), worlds.Item(), worlds.TensorIndex()),
        *(worlds.ModuleLevelTensor(), worlds.NamedDeviceInRareBranch()),
    ],
    ids=repr,
)
def test_a_sound_world_passes_every_check(world):
    report = check_world(world, steps=12)
    assert all(outcome.passed for outcome in report.outcomes.values()), str(report)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_fails_its_own_check_alone_and_is_placed(name):
    world, (check, message) = getattr(worlds, name), MISTAKES[name]
    report = check_world(world(), steps=12)
    assert [key for key, outcome in report.outcomes.items() if outcome.faults] == [check], report
    assert message in str(report)
    lines, first = inspect.getsourcelines(world)
    for number, line in enumerate(lines, first):
        if "# here" in line:
            assert f"broken_worlds.py:{number}: {line.strip()}" in str(report)


def test_all_findings_come_at_once():
    report = check_world(worlds.ManySlips(), steps=12)
    lines = [line.strip() for line in inspect.getsource(worlds.ManySlips).splitlines()]
    marked = [line for line in lines if "# here" in line]
    assert [str(report).count(line) for line in marked] == [1] * len(report.faults), str(report)


def test_a_world_meant_for_the_batched_engine_need_not_fuse():
    report = check_world(worlds.Unfusable(), hardware=Hardware(engine="batched"), steps=12)
    assert not report.faults
    assert [key for key, one in report.outcomes.items() if one.skipped] == ["fusion", "agreement"]


def test_only_a_step_on_a_knife_edge_counts_as_a_close_call():
    class Ledge(worlds.Sound):
        def moved(self, state, key):
            return torch.where(state.position > 0.5, 1.0, 0.0)

    probe = Probe(MLP(Ledge()), Ledge(), Hardware(), steps=1)
    start = probe.start()

    def is_close(x, field="state.position"):
        moment = start._replace(state=start.state._replace(position=torch.tensor([x, 0.0])))
        return is_close_call(probe.game.step, (probe.team(0), moment), field)

    assert is_close(0.5)
    assert not is_close(0.5, "state.steps")
    assert not is_close(0.501)


def test_the_command_names_the_line_and_fails(capsys):
    assert main(["check", f"{worlds.__file__}:InPlace"]) == 1
    out = capsys.readouterr().out
    assert re.search(r"FAIL  the functions are pure\n.*\n.*broken_worlds.py:\d+: state.pos", out)
    assert "skip  it fuses" in out
    assert "Found 1 fault in" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["swingupp"], "Did you mean swingup?"),
        (["swingup", "env.hrad=true"], "Did you mean env.hard?"),
        (["swingup", "episodes=3"], "episodes is not a setting"),
        (["swingup", "--steps", "0"], "--steps must be at least 1"),
        (["missing.py:World"], "Cannot import env=missing.py:World"),
    ],
)
def test_the_command_explains_a_slip(words, message, capsys):
    assert main(["check", *words]) == 2
    assert message in capsys.readouterr().err
