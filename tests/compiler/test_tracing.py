"""What cannot fuse is refused with its line; what does fuse is lean, cached and checked."""

from dataclasses import dataclass, field
from functools import cache

import pytest
import torch
import torch.nn.functional as F

from envs_torch import branch, loop
from neuroevo.compiler import functions, ops
from neuroevo.compiler.kernel import Kernel
from neuroevo.compiler.program import Reduce
from neuroevo.compiler.trace import trace
from neuroevo.engines import Engine, FusionError, KernelMismatchError, agreement
from neuroevo.policies.mlp import MLP
from tests.compiler.targets import TARGETS, assert_fuses, compile_kernel, device_of
from tests.engines.mini_worlds import Walker


def writes_its_input(x):
    return x.add_(1)


def writes_a_part(x):
    y = torch.zeros(6)
    y[0] = x.sum()
    return y


def sets_data(x):
    y = x * 1
    y.data = x * 3
    return y


def sums_into_a_constant(x):
    total = torch.zeros(6)
    return loop(lambda y: y[0] > 0, lambda y: y + total.add_(1), x, 3)


def remembers(work):
    """What a loop's dry run leaves in a cache must not pass for a constant."""

    def function(x):
        remembered = cache(lambda: work(x))
        return loop(lambda y: y[0] > 0, lambda y: y - remembered(), x, 3)

    return function


def writes_from_a_branch(x):
    y = x + 1
    return branch(x[0] > 0, lambda: y.mul_(2), lambda: y)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[x.argmax()], "use branch, loop, take or put"),
        (lambda x: x if x[0] > 0 else -x, "reads a tensor's value"),
        (lambda x: x * sum(x.tolist()), "reads a tensor's value"),
        (lambda x: x * x.numpy().max(), "reads a tensor's value"),
        (lambda x: torch.tensor([x[0], x[1]]), "reads a tensor's value"),
        (lambda x: torch.as_tensor([x[0], x[1]]), "torch.stack"),
        (lambda x: x.new_tensor([x[0], x[1]]), "torch.stack"),
        (lambda x: x.new([x[0], x[1]]), "torch.stack"),
        (sets_data, "a write to .data"),
        (lambda x: torch.Tensor([x[0], x[1]]), "reads a tensor's value"),
        (lambda x: x[None][:, [x.argmax(), x.argmin()]], "torch.stack"),
        (lambda x: torch.nn.Parameter(x), "rewrapped"),
        (sums_into_a_constant, "a tensor that was passed in"),
        (lambda x: x + torch.rand(6), "draw from envs_torch.random"),
        (lambda x: x[x > 0], "no fixed shape"),
        (lambda x: x.nonzero(), "no op torch.Tensor.nonzero; .* torch.where"),
        (lambda x: torch.fft.fft(x).abs(), "no op torch.fft.fft; multiply"),
        (lambda x: torch.vmap(torch.fft.rfft)(x[None]).abs(), "no op torch.fft.rfft; "),
        (lambda x: torch.linalg.pinv(x.view(3, 2)), "no op torch.linalg.pinv; use torch.linalg"),
        (lambda x: (x + 1).lgamma_(), "no op torch.Tensor.lgamma_; write it"),
        (lambda x: x.repeat(40)[:33].diag().det(), "fuse for 1 to 32 rows"),
        (lambda x: F.adaptive_max_pool2d(x.view(1, 2, 3), 2), "no op .*adaptive_max_pool2d"),
        (lambda x: x.half(), "no torch.float16"),
        (lambda x: branch(x > 0, lambda: x, lambda: x), "one bool tensor"),
        (
            lambda x: loop(lambda y: y[0] > 0, lambda y: y.int(), x, 3),
            "float32 .6. and torch.int32",
        ),
        (remembers(lambda x: x * 2), "used without being returned"),
        (remembers(lambda x: (x * 2).sum().item()), "reads a tensor's value"),
        (remembers(lambda x: (x * 2).tolist()[0]), "reads a tensor's value"),
        (writes_its_input, "a tensor that was passed in"),
        (writes_a_part, "part of a tensor that is read later"),
        (writes_from_a_branch, "a tensor that was passed in"),
    ],
)
def test_refusal_names_the_cause_and_the_line(function, message):
    with pytest.raises(FusionError, match=message) as refusal:
        trace(lambda x: (function(x) + 0, ()), torch.ones(6))
    assert "test_tracing.py:" in str(refusal.value)


def test_pairs_are_never_stored_and_share_one_loop():
    def flock(points):
        offsets = points[:, None] - points
        distances = offsets.norm(dim=-1)
        near = distances < 2
        return ((offsets * near[..., None]).sum(1), near.sum(1), distances.amax(1)), ()

    program = trace(flock, torch.randn(30, 2)).program
    assert all(len(buffer.shape) < 2 for buffer in program.locals)
    assert [len(s.terms) for s in program.body if isinstance(s, Reduce)] == [4]


@pytest.mark.parametrize("target", TARGETS)
def test_plain_arithmetic_rounds_exactly_as_eager_torch_does(target):
    def nearest(a, b):
        offsets = a[:, None] - b
        squares = offsets[..., 0] * offsets[..., 0] + offsets[..., 1] * offsets[..., 1]
        cross = a[:, 0] * a[:, 1] - a[:, 1] * a[:, 0]
        return (squares == squares.amin(1, keepdim=True)).sum(1), squares.amax(0), cross

    torch.manual_seed(0)
    assert_fuses(nearest, [(torch.randn(40, 2), torch.randn(30, 2))], target, rtol=0, atol=0)


def test_a_damaged_cache_entry_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROEVO_CACHE", str(tmp_path))
    compile_kernel(torch.cos, [torch.ones(6)], "llvm")
    (entry,) = tmp_path.iterdir()
    whole, written = entry.read_bytes(), entry.stat().st_mtime_ns
    compile_kernel(torch.cos, [torch.zeros(6)], "llvm")
    assert entry.stat().st_mtime_ns == written
    entry.write_bytes(whole[:-9])
    assert_fuses(torch.cos, [(torch.randn(6),)], "llvm")
    assert entry.read_bytes() == whole


def test_a_wrong_kernel_is_caught_before_use(monkeypatch):
    wrong = lambda call, x: call.compute(lambda at: functions.sigmoid(x.at(at)))  # noqa: E731
    monkeypatch.setitem(ops.LOWERINGS, "tanh", wrong)
    for _ in range(2):  # a failure is not remembered as a pass
        with pytest.raises(KernelMismatchError, match="disagree on"):
            Engine(Walker(), MLP(Walker(), (6,)))


def test_a_kernel_is_checked_once_for_each_set_of_rules(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Rewritten(Walker):
        def fitness(self, state):
            return Walker.fitness(self, state)

    monkeypatch.setenv("NEUROEVO_CACHE", str(tmp_path))
    checked = []
    monkeypatch.setattr(agreement, "verify", lambda runner: checked.append(runner.game.policy))
    policies = [MLP(world, ()) for world in (Walker(), Walker(), Rewritten())]
    for policy in policies:
        Engine(policy.world, policy)
    assert checked == policies[::2] and len(list(tmp_path.glob("*.o"))) == 1


@dataclass(frozen=True)
class Impure(Walker):
    calls: list = field(default_factory=list)

    def fitness(self, state):
        self.calls.append(None)
        return state.score + len(self.calls)


def test_a_world_with_hidden_state_is_caught_before_use():
    with pytest.raises(KernelMismatchError, match="disagree on fitness"):
        Engine(Impure(), MLP(Impure(), ()))


@pytest.mark.parametrize("target", TARGETS)
def test_rows_of_the_grid_pick_rows_of_tables(target):
    def function(first, second, own):
        return (first["x"] + 10 * second + 100 * own, first["y"]), ()

    device, one = device_of(target), torch.ones(7)
    kernel = Kernel(function, [{"x": one, "y": one[0]}, one, one], target, device, picked=[0, 1])
    x, y, second, own = (
        torch.rand(shape, device=device) for shape in [(9, 2, 7), (9, 2), (3, 1, 7), (4, 1, 7)]
    )
    a, b = torch.tensor([[8, 0, 8, 5], [2, 2, 0, 1]], device=device)
    picked = kernel({"x": x, "y": y}, second, own, rows={0: a, 1: b})
    assert all(map(torch.equal, picked, (x[a] + 10 * second[b] + 100 * own, y[a])))
    unpicked = kernel({"x": x[:4], "y": y[:4]}, second, own, rows={1: b})
    assert all(map(torch.equal, unpicked, (x[:4] + 10 * second[b] + 100 * own, y[:4])))
