"""Runs a function of one episode as plain Python, under the batched engine's vmap, and fused."""

import torch
from torch.utils._pytree import tree_map

from neuroevo.plain.entry import enter
from neuroevo.plain.interface import _tensors
from tests.compiler.targets import TARGETS, compile_kernel, device_of

ENGINES = ["batched", *TARGETS]


def inputs(seed=0, rows=12):
    """Eighths, so that float32 and float64 agree on every test; and small ints."""
    generator = torch.Generator().manual_seed(seed)
    x = torch.randint(-16, 17, (rows, 6), generator=generator) / 8
    return x, torch.randint(-2, 8, (rows, 3), generator=generator)


def entered(function):
    return lambda x, n: _tensors(enter(function, {"x": x, "n": n}), x.device)


def plainly(function, x, n):
    """With no part of the layer involved."""
    rows = [function(a.clone(), b.clone()) for a, b in zip(x, n, strict=True)]
    return tree_map(
        lambda *leaves: torch.stack([torch.as_tensor(v).double() for v in leaves]), *rows
    )


def on_engine(engine, function, x, n):
    if engine == "batched":
        result = torch.vmap(entered(function))(x, n)
    else:
        device, kernel = device_of(engine), compile_kernel(entered(function), (x[0], n[0]), engine)
        result = tree_map(lambda leaf: leaf[0], kernel(x[None].to(device), n[None].to(device)))
    return tree_map(lambda leaf: leaf.cpu().double(), result)


def assert_as_plain(engine, function, x, n):
    got, expected = on_engine(engine, function, x, n), plainly(function, x, n)
    torch.testing.assert_close(got, expected, rtol=1e-6, atol=1e-6, equal_nan=True)
