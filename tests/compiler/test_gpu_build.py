"""What the interpreter cannot tell. With no GPU, these tests run each kernel's PTX for sm_90."""

import math

import pytest
import torch
from torch.utils._pytree import tree_map

from envs_torch import put, take
from neuroevo.blame import AuthorError
from neuroevo.compiler.gpu import target as gpu
from neuroevo.compiler.kernel import Kernel
from neuroevo.engines import TargetError, agreement
from neuroevo.engines.fused import FusedRunner
from neuroevo.engines.game import Game
from tests.compiler.sm90 import Simulated
from tests.compiler.targets import assert_fuses, compile_kernel, device_of, needs_triton
from tests.compiler.test_control import repeat
from tests.compiler.test_ops import CASES, SPECIAL
from tests.engines.mini_worlds import POLICIES

pytestmark = needs_triton
DEVICE = device_of("triton")
simulated_only = pytest.mark.skipif(DEVICE.type == "cuda", reason="looks inside the simulator")
needs_gpu = pytest.mark.skipif(DEVICE.type != "cuda", reason="needs a GPU")


@pytest.fixture(autouse=True)
def simulator(monkeypatch):
    build = gpu.TritonTarget.__init__

    def build_and_simulate(target, *given):
        build(target, *given)
        target.function = Simulated(target)

    if DEVICE.type != "cuda":
        monkeypatch.setattr(gpu.TritonTarget, "__init__", build_and_simulate)


def rewrite_a_table(table, n):
    return repeat(n, lambda i, t: put(t.flip(0), i, take(t, 7 * i) + t.sum()), table)


def tables(count):
    """A grid of one column."""
    numbers = torch.randint(-9, 9, (count, 1, 600), generator=torch.Generator().manual_seed(0))
    return numbers.float().to(DEVICE), torch.full((1, 1), 2, device=DEVICE)


def table_kernel(device=DEVICE):
    examples = torch.ones(600), torch.tensor(2)
    return Kernel(lambda *given: (rewrite_a_table(*given), ()), examples, "triton", device)


def layer(x, weights, n):
    first = x, torch.zeros(weights.shape[1])
    return repeat(n, lambda _, c: (c[0].roll(1), (c[1] + c[0] @ weights) / 2), first)[1]


def layer_instance(inputs, outputs, steps):
    x, weights = torch.randint(-1, 2, (inputs,)), torch.randint(-3, 4, (inputs, outputs))
    return x.float(), weights.float(), torch.tensor(steps)


@pytest.mark.parametrize("name", CASES)
def test_op_matches_eager(name):
    function, arguments = CASES[name]
    torch.manual_seed(0)
    assert_fuses(function, [arguments(6, 19)], "triton", rtol=1e-5)


def test_tiled_loops_match_eager():
    def wide(x, i):
        y = x.index_put((i,), -x[0])
        return y.max(0), y.argmin(1), y.sum(), (y > 0).flip(1), y @ x[:5].T

    torch.manual_seed(0)
    assert_fuses(wide, [(torch.randint(-9, 9, (70, 130)).float(), torch.tensor([1]))], "triton")


@pytest.mark.parametrize("name", POLICIES)
def test_a_miniature_world_steps_as_eager_torch_does(name, monkeypatch):
    runner = FusedRunner(Game(POLICIES[name].world, POLICIES[name]), DEVICE, "triton")
    monkeypatch.setattr(agreement, "HORIZON", 2)  # the simulator is slow
    assert agreement.verify(runner, steps=6) == 6


@pytest.mark.parametrize(
    ("inputs", "outputs", "warps"), [(64, 64, 1), (152, 100, 4), (700, 14, 4), (200, 250, 8)]
)
def test_a_layer_takes_as_few_warps_as_hold_its_weights(inputs, outputs, warps):
    torch.manual_seed(0)
    kernel = assert_fuses(layer, [layer_instance(inputs, outputs, 2)], "triton")
    assert kernel.target.options["num_warps"] == warps


@simulated_only
@pytest.mark.parametrize(("inputs", "outputs", "products"), [(64, 64, 128), (152, 100, 152)])
def test_a_step_of_a_layer_is_little_more_than_its_products(inputs, outputs, products):
    kernel = compile_kernel(layer, layer_instance(inputs, outputs, 1), "triton")
    counts = []
    for steps in (1, 2):
        kernel(*(x[None, None] for x in layer_instance(inputs, outputs, steps)))
        (build,) = kernel.target.function.builds.values()
        counts.append(build.counts.copy())
        build.counts.clear()
    step = counts[1] - counts[0]
    assert step["fma"] + step["mul"] >= products
    assert step.total() < 2.5 * products


def test_a_division_by_zero_is_reported():
    kernel = compile_kernel(torch.floor_divide, torch.tensor([7, 2]).unbind(), "triton")
    a, b = torch.tensor([[[7, -(2**63), 7]], [[-2, -1, 0]]], device=DEVICE)
    assert kernel(a[:, :2], b[:, :2]).tolist() == [[-4, -(2**63)]]
    with pytest.raises(AuthorError, match="divided by zero"):
        kernel(a, b)


def test_floor_keeps_subnormals_and_products_are_rounded_before_sums():
    x = torch.tensor([-1e-40, 1e-40, 1 + 2**-12, 3.0, 0.1])
    exact = lambda x: (x.floor(), x * x - (1 + 2**-11), x / 3, x.abs().sqrt())  # noqa: E731
    assert_fuses(exact, [(x,)], "triton", rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_sines_take_no_float64_and_keep_their_digits_at_any_size():
    torch.manual_seed(0)
    every_exponent = (1 + torch.rand(4, 168)) * 2.0 ** torch.arange(-40, 128)
    near_zeros = (torch.arange(1, 2800, 5).double() * math.pi / 2).float()
    nearest = torch.tensor(
        [252.89820861816406, 16367173 * 2.0**72, 4096, 4096.0005]
    )  # and the two paths' ends
    x = torch.cat([every_exponent.flatten(), near_zeros, nearest, SPECIAL])
    x = torch.cat([x, -x])
    kernel = compile_kernel(lambda x: torch.stack([x.sin(), x.cos()]), [x], "triton")
    assert "float64" not in kernel.target.source
    got, exact = kernel(x[None, None].to(DEVICE))[0, 0].cpu(), x.double()
    wanted = torch.stack([exact.sin(), exact.cos()])
    torch.testing.assert_close(got.double(), wanted, rtol=2**-22, atol=0, equal_nan=True)


def test_an_instance_gives_the_same_in_any_batch_and_in_chunks(monkeypatch):
    kernel, (given, n) = table_kernel(), tables(5)
    together = kernel(given, n)
    assert torch.equal(together[3, 0].cpu(), rewrite_a_table(given[3, 0].cpu(), torch.tensor(2)))
    assert torch.equal(kernel(given[3:4], n), together[3:4])
    monkeypatch.setattr(gpu, "MAX_SCRATCH_BYTES", 2 * kernel.target.scratch_bytes)
    assert torch.equal(kernel(given, n), together)


@simulated_only
def test_no_population_stride_or_address_compiles_anew():
    kernel = compile_kernel(torch.neg, [torch.ones(1)], "triton")
    numbers = torch.arange(64.0)
    for first, rows, columns in [(0, 1, 1), (1, 16, 1), (4, 3, 16), (3, 1, 17)]:
        given = numbers[first : first + rows * columns].view(rows, columns, 1)
        assert torch.equal(kernel(given), -given)
    assert len(kernel.target.function.builds) == 1


def test_instances_may_lie_beyond_32_bits():
    rows = torch.empty(2**31 + 8, dtype=torch.uint8, device=DEVICE).as_strided(
        (3, 1, 8), (2**30, 8, 1)
    )
    rows.copy_(torch.arange(24).view(3, 1, 8))
    kernel = compile_kernel(lambda x: x + 1, [torch.zeros(8, dtype=torch.uint8)], "triton")
    assert kernel(rows).flatten().tolist() == list(range(1, 25))


@simulated_only
def test_the_simulator_notices_missing_barriers():
    kernel = table_kernel()
    kernel.target.function.source = kernel.target.source.replace(" barrier()", " pass")
    with pytest.raises(TargetError, match="a race"):
        kernel(*tables(1))


def test_a_triton_that_cannot_build_is_a_reason_not_to_fuse(monkeypatch):
    from triton.runtime import JITFunction
    from triton.runtime.interpreter import InterpretedFunction

    def fail(*_, **__):
        raise RuntimeError("Failed to find C compiler.")

    for kind in (JITFunction, InterpretedFunction):
        monkeypatch.setattr(kind, "run", fail)
    with pytest.raises(TargetError, match="cannot be built: Failed to find C"):
        table_kernel()


@needs_gpu
def test_a_million_instances_on_another_stream_and_gpu_agree():
    device = torch.device("cuda", torch.cuda.device_count() - 1)
    given = tables(5)
    expected, kernel = table_kernel()(*given).cpu(), table_kernel(device)
    with torch.cuda.stream(torch.cuda.Stream(device)):
        table, n = tree_map(lambda x: x.to(device), given)
        results = kernel(table, n.expand(1, 200_000))
        assert (results == expected.to(device)).all()
