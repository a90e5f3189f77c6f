"""Every op against eager torch, on seeded random shapes and values."""

import math
import random
import zlib

import pytest
import torch
import torch.nn.functional as F

from envs_torch import random as keyed
from neuroevo.compiler import ops
from neuroevo.compiler.cpu.processor import host
from neuroevo.compiler.trace import trace
from tests.compiler.targets import TARGETS, assert_fuses, compile_kernel

SPECIAL = torch.tensor([0.0, -0.0, 1.0, -1.0, 0.5, 1.5, 2.5, math.inf, -math.inf, math.nan])


def floats(*shape):
    return 3 * torch.randn(shape)


def awkward(*shape):
    """Numbers with ties, zeros, infinities and NaN among them."""
    special = SPECIAL[torch.randint(len(SPECIAL), shape)]
    return torch.where(torch.rand(shape) < 0.15, special, floats(*shape))


def ties(*shape):
    return torch.where(torch.rand(shape) < 0.03, awkward(*shape), floats(*shape).round())


def of_any_size(*shape, dtype=torch.float32):
    digits = 37 if dtype == torch.float32 else 290
    return torch.randn(shape, dtype=dtype) * 10 ** integers(*shape, low=-digits, high=digits).to(
        dtype
    )


def integers(*shape, low=-50, high=50, dtype=torch.int64):
    return torch.randint(low, high, shape, dtype=dtype)


def flags(*shape):
    return torch.rand(shape) < 0.5


def distinct(count, size):
    return torch.randperm(size)[:count]


def in_place(x):
    y = x * 2
    y += 1
    y.clamp_(min=0)
    return y, torch.zeros_like(x).add_(x), (x + 1).fill_(2.0), torch.empty_like(x).copy_(x)


def casts(x, i, b):
    kinds = torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
    kinds += torch.float32, torch.float64
    return [source.to(kind) for kind in kinds for source in (x.abs(), i * 100, i.byte(), b)]


def divisions(a, b):
    b = torch.where(b == 0, 7, b)
    return (
        a // b,
        a % b,
        a.fmod(b),
        a.div(b, rounding_mode="trunc"),
        a.div(b, rounding_mode="floor"),
    )


def extremes(x):
    whole = [x.min(), x.max(), x.argmin(), x.argmax(), x.amax((0, 1), keepdim=True)]
    return whole + [[*x.min(d), *x.max(d, keepdim=True), x.amin(d), x.argmax(d)] for d in (0, 1)]


def pairwise(a, b):
    delta = a[:, None] - b
    distance = delta.norm(dim=-1)
    near = distance < 4
    return (delta * near[..., None]).sum(1), distance.amin(1), near.sum(1), distance.argmin(0)


def systems(a, b):
    a = a.roll(1, 0)  # so that rows must be swapped
    solved = torch.linalg.solve(a, b), torch.linalg.solve(a, b[:, 0]), torch.linalg.inv(a)
    return *solved, torch.linalg.solve(a, b.T, left=False), a.det(), *a.slogdet()


def convolutions(x, w):
    return (
        F.conv2d(x[None], w, w[:, 0, 0, 0], padding=1),
        F.conv2d(x, w[:2, :1, :2], stride=(1, 2), padding=(1, 2), dilation=(1, 2), groups=2),
        F.conv1d(x[:, 0], w[..., 0], padding="same"),
        F.conv2d(x[:1], torch.ones(1, 1, 5, 5), padding=2),
    )


def pools(x, y):
    return (
        *F.max_pool2d(x[None], 3, 2, 1, ceil_mode=True, return_indices=True),
        *(F.max_pool2d(x[None], 2), F.max_pool1d(x, 2), F.avg_pool1d(y, 2)),
        F.avg_pool2d(y[None], 3, 2, 1, ceil_mode=True, count_include_pad=False),
    )


def sampled(picture, points):
    kinds = ("bilinear", "zeros"), ("nearest", "border"), ("bilinear", "reflection")
    return [F.grid_sample(picture, points, *kind, align_corners=False) for kind in kinds]


ELEMENTARY = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sigmoid", "erf", "sin", "cos"),
    *("tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
# name: (function, its arguments for sizes n and m)
CASES = {
    "arithmetic": (
        lambda a, b: (a + b, a.sub(b, alpha=2), 2 - a, a * b, a / b, -a, a.abs(), a.reciprocal()),
        lambda n, m: (awkward(n, m), awkward(m)),
    ),
    "rounding": (
        lambda x: (x.floor(), x.ceil(), x.round(), x.trunc(), x.frac(), x.round(decimals=1)),
        lambda n, m: (awkward(n, m),),
    ),
    "signs": (
        lambda x, y: (
            x.sign(),
            x.sgn(),
            x.signbit(),
            x.copysign(y),
            x.isnan(),
            x.isfinite(),
            x.isinf(),
            x.isposinf(),
            x.isneginf(),
        ),
        lambda n, m: (awkward(n, 1), awkward(n, m)),
    ),
    "limits": (
        lambda a, b: (
            *(a.minimum(b), torch.max(a, b), a.clamp(-1, 2), a.clamp(max=b), a.clamp(min=0.5)),
            *(a.relu(), a.nan_to_num(), a.clamp_min(b), a.clamp_max(1), a.fmax(b), a.fmin(b)),
        ),
        lambda n, m: (awkward(n, m), awkward(n, m)),
    ),
    "exponentials": (
        lambda x: ((x * 12).exp(), x.expm1(), x.log(), x.log1p(), x.log2(), x.exp2(), x.erf()),
        lambda n, m: (awkward(n, m),),
    ),
    "large angles": (
        lambda x: (x.sin(), x.cos(), x.log10(), x.hypot(x.flip(0)), x.hypot(0 * x) / x),
        lambda n, m: (of_any_size(n, m),),
    ),
    "powers": (
        lambda x, y: (
            x**2,
            x**3,
            x**-1,
            x**0.5,
            x**y,
            2**x,
            x.abs() ** (2 / 3),
            x.sqrt(),
            x.rsqrt(),
        ),
        lambda n, m: (floats(n, m), (floats(n, m) / 2).round() / 2),
    ),
    "trigonometry": (
        lambda x, y: (x.sin(), (x * 900).cos(), x.tanh(), x.atan(), y.atan2(x), x.asin(), x.acos()),
        lambda n, m: (awkward(n, m), awkward(n, m)),
    ),
    "activations": (
        lambda x: [
            *(
                f(x)
                for f in (F.sigmoid, F.silu, F.gelu, F.elu, F.leaky_relu, F.softplus, F.hardtanh)
            ),
            *(x.softmax(0), x.softmax(-1), x.log_softmax(-1), (x / 9).tan(), x.hypot(x + 1)),
            x.lerp(x * x, 0.25),
        ],
        lambda n, m: (floats(n, m),),
    ),
    "comparisons": (
        lambda x, i, b: [
            compare(left, right)
            for compare in (torch.lt, torch.le, torch.gt, torch.ge, torch.eq, torch.ne)
            for left, right in ((x, i), (i, 0.5), (b, x > 0), (i.byte(), i.byte().flip(0)))
        ],
        lambda n, m: (ties(n), integers(n, low=-3, high=3), flags(n)),
    ),
    "logic": (
        lambda i, j, a, b: (
            *(i & j, i | j, i ^ j, ~i, i << 3, i >> 2, ~a, a & b, a | b, a ^ b, a + b, a * b),
            *(i.logical_and(a), i.logical_or(b), i.logical_xor(j), i.logical_not(), i**2),
            *(i.bitwise_left_shift(j & 7), i.bitwise_right_shift(j & 7), i.byte() >> 1),
            *(torch.where(a, i, 0.5), i.masked_fill(b, 3), i.int() * 0x7FFFFFF1, i.abs()),
        ),
        lambda n, m: (integers(n, m), integers(m), flags(n, m), flags(n, 1)),
    ),
    "casts": (casts, lambda n, m: (floats(n), integers(n), flags(n))),
    "integer division": (divisions, lambda n, m: (integers(n, m), integers(m, low=-4, high=5))),
    "float division": (divisions, lambda n, m: (50 * floats(n, m), floats(m))),
    "float64": (
        lambda x: (x * 0.1 + 1e-12, x.abs().sqrt(), x.sum(0), x.amax(1), x / 3, x.floor()),
        lambda n, m: (floats(n, m).double(),),
    ),
    "float64 functions": (
        lambda x, y: (x.tanh(), x.sin(), x.log10(), x**y, x.atan2(y)),
        lambda n, m: (awkward(n, m).double(), ties(m).double()),
    ),
    "hyperbolic": (
        lambda x: (x.sinh(), x.cosh(), x.asinh(), x.acosh(), x.atanh()),
        lambda n, m: (awkward(n, m),),
    ),
    "distances": (
        lambda a, b: [
            *(torch.cdist(a, b, p) for p in (2, 1, math.inf)),
            torch.cdist(a, b.repeat(26, 1)[:26]),
        ],
        lambda n, m: (floats(n, 2).round(), floats(m, 2).round()),
    ),
    "linear systems": (
        systems,
        lambda n, m: (floats(k := min(n, 6), k) / 9 + 2 * torch.eye(k), floats(k, min(m, 5))),
    ),
    "searches": (
        lambda edges, x: (
            *(torch.searchsorted(edges, x), torch.searchsorted(edges[0], x[0, 0], side="right")),
            *(torch.bucketize(x, edges[0], right=True), torch.bucketize(x, SPECIAL[[3, 0, 4]])),
        ),
        lambda n, m: (floats(n, m).round().sort().values, ties(n, 5)),
    ),
    "medians": (
        lambda x: (x[:3, :3].median(), *x.median(0), *x.nanmedian(1, True), x.sign().cumprod(0)),
        lambda n, m: (ties(n, min(m, 9)),),
    ),
    "convolutions": (
        convolutions,
        lambda n, m: (floats(2, min(n, 9), m).round(), floats(5, 2, 3, 3).round()),
    ),
    "pools": (pools, lambda n, m: (ties(n, m), floats(n, m))),
    "sampling": (sampled, lambda n, m: (floats(1, 2, n, m) / 20, floats(1, 5, 1, 2) / 3)),
    "views": (
        lambda x: (
            *(x.T, x[1:], x[:, ::2], x[-1], x[None, :, 0], x.flatten(), x.T.reshape(-1)[1::3]),
            *(x.view(x.shape[::-1]), x.diagonal(), x[:1].expand(7, -1), *x.split(3)[:2]),
            *(x.unbind(1)[0], x.flip(0), x.flip(0, 1), x.repeat(2, 1, 2), x.roll(2, 0), x.roll(-1)),
            (x.flatten() + 1).view_as(x),
        ),
        lambda n, m: (floats(n, m),),
    ),
    "joins": (
        lambda x, y: (
            *(torch.cat([x, y[None], x[:0]]), torch.cat([x, x[:, :1].int(), x], 1)),
            *(torch.stack([y, -y], -1), torch.stack([y] * 5, 1), torch.stack([*y[:3], *y[:3]])),
            F.pad(x, (1, 2, 0, -1), value=7.0),
            F.pad(x[None], (1, 2, 0, 1), "circular"),
        ),
        lambda n, m: (floats(n, m), floats(m)),
    ),
    "constants": (
        lambda x: (
            x + torch.arange(x.numel()).view_as(x),
            x * torch.eye(*x.shape),
            x.T + torch.linspace(-1, 1, len(x)) + x.new_ones(len(x)),
            x[torch.arange(len(x) - 1, -1, -1)],
            torch.full_like(x, 3),
        ),
        lambda n, m: (floats(n, m),),
    ),
    "sums": (
        lambda x, b: (
            *(x.sum(), x.sum(0), x.sum(-1, keepdim=True), x.mean(1), x.mean(), x.var(0), x.std()),
            *(x.norm(dim=1), x.norm(1), x.norm(math.inf, 0), (1 + x / 50).prod(0), x.cumsum(0)),
            *(b.sum(1), b.any(0), b.all(1), b.any(), b.cumsum(1), b.count_nonzero(), b.amax(0)),
        ),
        lambda n, m: (floats(n, m).round() / 4, torch.rand(n, m) < 0.9),
    ),
    "extremes": (extremes, lambda n, m: (ties(n, m),)),
    "integer extremes": (extremes, lambda n, m: (integers(n, m, dtype=torch.int16),)),
    "all equal extremes": (extremes, lambda n, m: (torch.full((n, m), -math.inf),)),
    "order": (
        lambda x, y: (
            *x.sort(dim=0, stable=True),
            *x.sort(descending=True, stable=True),
            *(*y.topk(2), *y.kthvalue(2)),
        ),
        lambda n, m: (ties(n, min(m, 9)), floats(m)),
    ),
    "products": (
        lambda a, b, v: (a @ b, a @ v, v @ b, v @ v, F.linear(a, b.T, b[0]), a[None] @ b[None]),
        lambda n, m: (floats(n, m).round(), floats(m, n + 1).round(), floats(m).round()),
    ),
    "pairwise": (pairwise, lambda n, m: (floats(n, 2).round(), floats(m, 2).round())),
    "reads": (
        lambda x, i, j: (
            *(x[i], (x + 1)[i, j], x[:, j], (x * 2)[i[:, None], j], x[i[:1]], (x > 0)[i, j]),
            *(x.index_select(1, j.abs() // 2), x.gather(0, (i.abs() // 2)[:, None].expand(-1, 2))),
            (x[:, None] * x[..., None])[i, :, j],
        ),
        lambda n, m: (floats(n, m), integers(6, low=-n, high=n), integers(6, low=-m, high=m)),
    ),
    "writes": (
        lambda x, i, j, new: (
            *(x.index_put((i,), new), x.index_put((i[:1], j[:1]), new[0, 0])),
            *(x.index_put((i % 2,), new, accumulate=True), x.index_add(0, i % 2, new)),
            *(x.scatter(0, i[:, None], new), x.scatter(1, j[None], 9.0)),
            x.index_put((i[:1],), x[-1].flip(0)),
            x[0].scatter_add(0, j // 2, torch.ones(len(j))),
            x.scatter_reduce(1, (j // 3).expand(2, -1), x[:2], "amax"),
        ),
        lambda n, m: (
            *(floats(n, m).round(), distinct(min(n, 6), n), distinct(m, m)),
            floats(min(n, 6), m).round(),
        ),
    ),
    "writes to the first entries": (
        lambda x, i: (
            *(
                x[0].index_put((torch.arange(m),), -x[1, :m])
                for m in (x.shape[1] - 1, x.shape[1] // 2)
            ),
            x.index_put((i[:1], torch.arange(x.shape[1] - 2)), x[0, 2:]),
        ),
        lambda n, m: (floats(n, m + 3), distinct(1, n)),
    ),
    "exact cases": (
        lambda k, x: (
            *((2.0**k).long(), k.exp2().long(), (1 << k).log2().long(), F.one_hot(k, 40)),
            *(x.lerp(x * 0.1, 1.0) == x * 0.1, (k % 3 + 1).byte().all(), k.byte().any()),
            *(k.int() << k.int(), -k.int() >> k.int(), x[0].cumsum(0)),
        ),
        lambda n, m: (integers(m, low=0, high=40), floats(n)),
    ),
    "in place": (in_place, lambda n, m: (floats(n, m),)),
    "one hot": (
        lambda i: torch.vmap(lambda row: (row == torch.arange(5)).float() @ torch.ones(5, 6))(i),
        lambda n, m: (integers(n, low=0, high=5),),
    ),
    "random numbers": (
        lambda key, x: (
            *(keyed.bits(key, x.shape), keyed.uniform(key), keyed.normal(key, x.shape)),
            *(keyed.integers(key, (7,), 3, 9), keyed.choice(key, x > 0), keyed.fold(key, key)),
            keyed.categorical(key, x),
        ),
        lambda n, m: (integers(low=-(2**62), high=2**62), floats(m)),
    ),
}
# Unrolled, within one vector, and of several vectors with or without a tail.
SIZES = [(2, 3, 4), (5, 7, 8, 13, 16), (17, 32, 45, 70)]
KINDS = (0, 2), (2, 1), (1, 0)  # of the two sizes
SLOW = "float64 functions", "hyperbolic", "convolutions", "pools", "sampling", "medians"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("name", "kinds"),
    [(name, kinds) for name in CASES for kinds in KINDS[2 if name in SLOW else 0 :]],
    ids=str,
)
def test_op_matches_eager(name, kinds, target):
    function, arguments = CASES[name]
    seed = zlib.crc32(f"{name}{kinds}".encode())
    torch.manual_seed(seed)
    n, m = (random.Random(seed + kind).choice(SIZES[kind]) for kind in kinds)
    assert_fuses(function, [arguments(n, m) for _ in range(2)], target, rtol=1e-5)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["sums", "extremes", "products", "reads", "writes", "joins"])
def test_op_matches_eager_beyond_one_tile(name, target):
    function, arguments = CASES[name]
    torch.manual_seed(0)
    assert_fuses(function, [arguments(33, 130) for _ in range(2)], target, rtol=1e-5)


@pytest.mark.parametrize("name", sorted(set(CASES) - {"in place", "exact cases"}))
def test_op_matches_eager_under_vmap(name):
    function, arguments = CASES[name]
    torch.manual_seed(1)
    rows = [
        torch.stack(column) for column in zip(*(arguments(3, 6) for _ in range(5)), strict=True)
    ]
    assert_fuses(torch.vmap(function), [rows], "llvm", rtol=1e-5)


def test_every_op_in_the_tables_has_a_case(monkeypatch):
    untested = set(ops.LOWERINGS) | set(ops.DECOMPOSITIONS)

    def watched(name, function):
        def watch(*args, **kwargs):
            untested.discard(name)
            return function(*args, **kwargs)

        return watch

    for table in (ops.LOWERINGS, ops.DECOMPOSITIONS):
        for name, function in table.items():
            monkeypatch.setitem(table, name, watched(name, function))
    for function, arguments in CASES.values():
        trace(lambda *given, function=function: (function(*given), ()), *arguments(5, 6))
    assert not untested


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        *(("exp", -87, 88), ("expm1", -1e-3, 1e-3), ("log", 1e-40, 1e-38), ("log", 0.01, 100)),
        *(("tanh", -12, 12), ("tanh", -1e-4, 1e-4), ("atan", -30, 30), ("erf", -5, 5)),
        *(("sin", -1e4, 1e4), ("cos", -7, 7), ("sigmoid", -30, 30)),
    ],
)
def test_function_is_accurate_to_a_few_roundings(name, low, high):
    x = torch.linspace(low, high, 20_000, dtype=torch.float64).float()
    fused = compile_kernel(getattr(torch, name), [x], "llvm")(x[None, None])[0, 0]
    torch.testing.assert_close(fused.double(), getattr(torch, name)(x.double()), rtol=5e-7, atol=0)


@pytest.mark.parametrize("name", ELEMENTARY)
def test_float64_function_is_accurate_to_a_few_roundings(name):
    torch.manual_seed(0)
    near = torch.randn(3, 2000, dtype=torch.float64) * torch.tensor([[0.5], [3], [300]])
    x = torch.cat([*near, of_any_size(2000, dtype=torch.float64), SPECIAL, near[0] * 1e-310])
    fused = compile_kernel(getattr(torch, name), [x], "llvm")(x[None, None])[0, 0]
    expected = getattr(torch, name)(x)
    if name in ("sin", "cos", "tan"):  # a large angle is itself rounded, once it is within a turn
        large = x.abs() > 2**26
        slope = 1 + expected**2
        assert ((fused - expected).abs() < 1e-15 * slope)[large & x.isfinite()].all()
        fused, expected = fused[~large], expected[~large]
    torch.testing.assert_close(fused, expected, rtol=1.5e-15, atol=1e-322, equal_nan=True)


@pytest.mark.parametrize("name", ["reads", "writes", "extremes", "products", "trigonometry"])
def test_op_matches_eager_without_avx_512(name, monkeypatch):
    if not host().has("avx512f"):
        pytest.skip("every other test runs without it here")
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", "avx2")
    function, arguments = CASES[name]
    torch.manual_seed(0)
    assert_fuses(function, [arguments(7, 19) for _ in range(2)], "llvm", rtol=1e-5)
