"""A .py export gives what the network gives, with nothing but the standard library."""

import ast
import inspect
import json
import runpy
import subprocess
import sys
from dataclasses import dataclass

import gymnasium
import pytest
import torch
from torch import nn
from torch.nn import functional

import neuroevo
from envs_torch.snake import Snake
from neuroevo import UserError
from neuroevo.policies.mlp import MLP
from neuroevo.policies.module import as_policy
from neuroevo.policies.network import ACTIVATIONS
from neuroevo.policies.recurrent import GRU, Elman
from neuroevo.policies.smooth import SmoothMLP
from neuroevo.subjects import Subject
from tests.config.users import become_another_user
from tests.policies import networks
from tests.runs.helpers import edit, train_darts
from tests.toy_worlds import QUICK, Darts

SNAKE = Snake()
GROUP = next(iter(SNAKE.inputs))
SCALED = {"input_centre": {GROUP: 0.5}, "input_scale": {GROUP: -3.0}}
TEXT = "\"\"\"\\\n\r\x00'''\ud800{x}; raise SystemExit #\\"


class Applying(nn.Linear):
    def __init__(self, function):
        super().__init__(18, 16)
        self.function, self.head = function, nn.LazyLinear(4)

    def forward(self, observation):
        return self.head(self.function(super().forward(observation)).float().flatten(1))


def written_in_place(x):
    y = torch.zeros_like(x)
    y[:, 2:5] = x[:, :3]
    y[:, 0] += x[:, 7].abs()
    return y.mul_(2)


def picture():
    layers = nn.Conv2d(1, 2, 2, padding=1), nn.GroupNorm(1, 2), nn.PReLU(), nn.MaxPool2d(2)
    return nn.Sequential(nn.Unflatten(1, (1, 4, 4)), *layers, nn.AvgPool2d(2, 1))


FUNCTIONS = {
    "in place": written_in_place,
    "choices": lambda x: torch.where((x > 0) & ~(x > 1), x.sin(), x.clamp(-1, 0.5) ** 2),
    "statistics": lambda x: (x - x.mean(1, True)) / x.std(1, keepdim=True) + x.max(1, True)[0],
    "lengths": lambda x: functional.normalize(x.view(-1, 4, 4), dim=1).cumsum(2).flip(1)[:, [0, 2]],
    "softness": lambda x: functional.softplus(x) + functional.mish(x) + x.log_softmax(1),
    "a choice": lambda x: functional.embedding(x.argmax(1), torch.eye(16)),
    "padding": lambda x: functional.pad(x, (1, 2), value=3.0).roll(2, 1).repeat(1, 2),
    "far out": lambda x: (1000 * x).sigmoid() + (1000 * x).exp().clamp(max=1) + x.relu().sqrt(),
}
POLICIES = {
    **{name: lambda name=name: MLP(SNAKE, (5, 3), name, name, **SCALED) for name in ACTIVATIONS},
    "smooth": lambda: SmoothMLP(SNAKE, **SCALED),
    "elman": lambda: Elman(SNAKE, (5, 3), **SCALED),
    "gru": lambda: GRU(SNAKE, (5, 3), "tanh", **SCALED),
    **{
        kind.__name__: lambda kind=kind: as_policy(kind)(SNAKE)
        for kind in (networks.Residual, networks.Attention, networks.Cells)
    },
    "picture": lambda: applying(picture()),
    **{name: lambda one=one: applying(one) for name, one in FUNCTIONS.items()},
}


def applying(function):
    return as_policy(Applying(function))(SNAKE)


def exported(policy, path):
    genome = 0.4 * torch.randn(policy.genes, generator=torch.Generator().manual_seed(1))
    neuroevo.export(
        Subject("mine", {"env": "own:World", "policy": "own:Net"}, policy, genome), path
    )
    return genome, runpy.run_path(str(path))


@pytest.mark.parametrize("name", POLICIES)
def test_it_acts_as_the_policy_does(tmp_path, name):
    policy = POLICIES[name]()
    genome, module = exported(policy, tmp_path / "net.py")
    memory, own, chance = policy.start(genome), None, torch.Generator().manual_seed(2)
    for _ in range(6):
        seen = {
            key: torch.randn(len(names), generator=chance) for key, names in SNAKE.inputs.items()
        }
        action, memory = policy.act(genome, seen, memory, torch.tensor(0))
        inputs = torch.cat(list(seen.values())).tolist()
        if "MEMORY_SIZE" in module:
            outputs, own = module["act"](inputs, own)
            assert own == pytest.approx(memory.tolist(), abs=1e-4)
        else:
            outputs = module["act"](inputs)
        assert outputs == pytest.approx(action.tolist(), abs=1e-4, rel=1e-4)
        assert all(type(number) is float for number in outputs)


def test_it_runs_with_no_package_and_says_what_its_outputs_mean(tmp_path):
    neuroevo.export("champion:snake", tmp_path / "net.py")
    code = "import net; print(net.act([1] * len(net.INPUTS)))"
    printed = subprocess.check_output([sys.executable, "-ES", "-c", code], cwd=tmp_path)
    network = neuroevo.load("champion:snake").module()
    expected = network(torch.ones(network[0].in_features)).tolist()
    assert json.loads(printed) == pytest.approx(expected, rel=1e-4)
    module = runpy.run_path(str(tmp_path / "net.py"))
    assert "the snake takes the largest" in module["__doc__"]
    assert module["OUTPUTS"] == list(SNAKE.outputs)
    with pytest.raises(ValueError, match="numbers, not 17"):
        module["act"]([0] * 17)


def test_a_gymnasium_export_gives_the_action_also_without_its_environment(tmp_path):
    words = "env=gym", "env.id=Pendulum-v1", "stop.generations=1", "search.population=4"
    run = neuroevo.train(*words, "episodes=1", "validation.episodes=1", out=tmp_path / "a", **QUICK)
    actor, env = neuroevo.load(run).actor(), gymnasium.make("Pendulum-v1")
    edit(run.path / "best.pt", lambda best: best | {"env": best["env"] | {"id": "Theirs-v0"}})
    module = runpy.run_path(str(*neuroevo.export(run, tmp_path / "net.py")))
    for scale in (0.1, 1, 1000):
        observation = scale * env.reset(seed=0)[0]
        [expected] = actor(torch.tensor(observation)[None]).tolist()
        assert module["act"](observation) == pytest.approx(expected, abs=1e-4)
    assert module["ACTION_SPACE"] == {"type": "Box", "shape": [1], "dtype": "float32"}


def test_a_strangers_names_stay_text(tmp_path, monkeypatch):
    run = train_darts(tmp_path / "run", "stop.generations=1")
    names = {"inputs": [f"{TEXT}.x", f"{TEXT}.y"], "outputs": [TEXT, "y"]}
    names["action_space"] = {"type": TEXT, TEXT: [float("inf")]}
    edit(run.path / "best.pt", lambda best: best | {"architecture": best["architecture"] | names})
    become_another_user(monkeypatch, tmp_path)
    module = runpy.run_path(str(*neuroevo.export(run, tmp_path / "net.py")))
    assert (module["INPUTS"], module["OUTPUTS"]) == (names["inputs"], names["outputs"])


def test_a_worlds_docstring_stays_text(tmp_path):
    @dataclass(frozen=True)
    class Quoting(Darts):
        __doc__ = TEXT.replace("\ud800", "é")

    _, module = exported(MLP(Quoting()), tmp_path / "net.py")
    assert inspect.cleandoc(Quoting.__doc__) in module["__doc__"]
    tree = ast.parse((tmp_path / "net.py").read_text(encoding="utf-8"))
    assert not any(isinstance(node, ast.Raise) for node in tree.body)


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: x.sort().values, "uses sort"), (lambda x: x.half(), "rounds to torch.float16")],
)
def test_what_it_cannot_hold_is_named(tmp_path, function, message):
    with pytest.raises(UserError, match=f"{message}.*Export it as .onnx"):
        exported(applying(function), tmp_path / "net.py")
    assert not list(tmp_path.iterdir())


def test_it_replaces_an_export_and_never_the_users_code(tmp_path):
    for _ in range(2):
        neuroevo.export("champion:snake", tmp_path / "net.py")
    (tmp_path / "game.py").write_text("print('mine')\n")
    with pytest.raises(UserError, match="its code would be lost"):
        neuroevo.export("champion:snake", tmp_path / "game.py")
    assert (tmp_path / "game.py").read_text() == "print('mine')\n"
