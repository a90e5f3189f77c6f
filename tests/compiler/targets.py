"""Runs a function as a kernel on each fused target, and compares it with eager torch."""

import importlib.util

import pytest
import torch
from torch.utils._pytree import tree_map

from neuroevo.compiler.kernel import Kernel

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
TARGETS = ["llvm", pytest.param("triton", marks=needs_triton)]


def device_of(target):
    return torch.device("cuda" if target == "triton" and torch.cuda.is_available() else "cpu")


def compile_kernel(function, examples, target):
    return Kernel(lambda *given: (function(*given), ()), examples, target, device_of(target))


def assert_fuses(function, instances, target, rtol=2e-6, atol=2e-6):
    """`instances` holds each instance's arguments. The kernel is traced on the first alone."""
    kernel = compile_kernel(function, instances[0], target)
    stacked = tree_map(lambda *rows: torch.stack(rows)[None].to(device_of(target)), *instances)
    results = kernel(*stacked)
    for n, instance in enumerate(instances):
        fused = tree_map(lambda result, n=n: result[0, n].cpu(), results)
        torch.testing.assert_close(fused, function(*instance), rtol=rtol, atol=atol, equal_nan=True)
    return kernel
