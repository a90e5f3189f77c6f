"""Where a last bit or a sign decides a result, a kernel gives what eager torch does."""

import math
import sys

import pytest
import torch
from torch.utils._pytree import tree_leaves

from envs_torch import loop
from neuroevo.engines import FusionError
from tests.compiler.targets import TARGETS, assert_fuses, compile_kernel, device_of
from tests.compiler.test_ops import SPECIAL, of_any_size

T = torch.tensor
TENTHS = torch.arange(-40, 41, dtype=torch.float64) / 10
BASES, EXPONENTS = torch.cartesian_prod(torch.arange(-15.0, 16), torch.arange(7.0)).T


def divisions(a, b):
    return a // b, a % b, a.fmod(b), a.div(b, rounding_mode="floor")


CASES = {
    "float64 tenths": (lambda x: [divisions(x, b) for b in (0.1, -0.2, 3.0)], TENTHS),
    "float32 tenths": (lambda x: [divisions(x, b) for b in (0.1, -0.2, 3.0)], TENTHS.float()),
    "special divisions": (divisions, SPECIAL[:, None], SPECIAL),
    "whole powers": (lambda a, b: (a**b, 10**b, (a * a) ** (b * 0 + 0.5)), BASES, EXPONENTS),
    "special powers": (torch.pow, SPECIAL[[0, 1, 2, 3, 7, 8, 9], None], SPECIAL),
    "float64 powers": (lambda a, b: (a**b, 10**b), BASES.double(), EXPONENTS.double()),
    "float64 digits": (
        lambda x: (x.log10(), x.log10().exp2().log2()),
        T([10**n for n in range(19)]).double(),
    ),
    "large float64 angles": (
        lambda x: x.sin().float(),
        T([1e22, -1e300, 2.0**27], dtype=torch.float64),
    ),
    "digits": (lambda x: x.log10().floor(), 10 ** torch.arange(11.0)),
    "halves and signs": (lambda x: (x.round(), x.trunc(), x.ceil()), TENTHS.float()),
    "rounding large numbers": (torch.round, T([2.0**23 - 0.5, 2.0**23 + 1, -1e30, math.inf])),
    "narrow integers": (lambda x: (x.byte(), x.char(), x.short()), T([-1.5, 300.0, -129.0] * 4)),
    "hypot": (torch.hypot, T([1e25, 3 * 2.0**-100, math.inf, 0]), T([0, 2.0**-98, math.nan, 0])),
    "integer dot": (lambda x: x @ x, T([50000, 50000], dtype=torch.int32)),
    "no elements": (lambda x: (x[:0] + 1, x), T([1.0])),
    "no axes": (lambda x: (x.flip(0), *x.sort(), *x.topk(1), x.gather(0, T(0))), T(1.0)),
    "bool index_add": (lambda x: x.index_add(0, T([0]), x[1:]), T([False, True])),
    "no limit": (lambda x: loop(lambda c: c < 5, lambda c: c + 1, x, sys.maxsize), T(0.0)),
    "limit of 2**32": (lambda x: loop(lambda c: c < 5, lambda c: c + 1, x, 2**32 + 1), T(0.0)),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_a_result_is_the_same_to_the_bit(name, target):
    function, *given = CASES[name]
    kernel = compile_kernel(function, given, target)
    fused = kernel(*(x[None, None].to(device_of(target)) for x in given))
    for got, wanted in zip(tree_leaves(fused), tree_leaves(function(*given)), strict=True):
        got = got[0, 0].cpu()
        torch.testing.assert_close(got, wanted, rtol=0, atol=0, equal_nan=True)
        assert (got.signbit() == wanted.signbit())[wanted == 0].all() or got.dtype == torch.bool


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_remainder_is_exact_whatever_the_quotient(dtype, target):
    torch.manual_seed(0)
    a, b = of_any_size(2, 200, dtype=dtype)
    exact = T(list(map(math.fmod, a.tolist(), b.tolist())), dtype=dtype)
    kernel = compile_kernel(torch.fmod, [a, b], target)
    assert torch.equal(
        kernel(*(x[None, None].to(device_of(target)) for x in (a, b)))[0, 0].cpu(), exact
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("target", TARGETS)
def test_a_large_angle_with_no_axes(target):
    assert_fuses(torch.sin, [(T(x),) for x in (1.0, 1e11, -3e38, math.inf)], target)


def test_an_endless_loop_under_vmap_is_refused_and_not_unrolled():
    counting = torch.vmap(lambda x: loop(lambda c: c < 5, lambda c: c + 1, x, sys.maxsize))
    assert counting(torch.zeros(2)).tolist() == [5, 5]
    with pytest.raises(FusionError, match="use each in place of vmap"):
        compile_kernel(counting, [torch.zeros(2)], "llvm")
