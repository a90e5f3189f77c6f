"""What the benchmark runs on."""

import platform
import re
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

import torch

from neuroevo.hardware import Hardware
from scripts.benchmark.jobs import cores
from scripts.benchmark.probes.timing import Read, median_seconds

PACKAGES = ("torch", "triton", "llvmlite", "evotorch", "jax", "evojax", "jumanji")


def describe(device: str) -> Read:
    Hardware(device)  # refuses a GPU that is not there
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    processor = named[1] if named else platform.processor()
    hardware = f"{cores()} cores of {processor} ({torch.backends.cpu.get_cpu_capability()})"
    if device == "cuda":
        hardware = f"{torch.cuda.get_device_name()}, with {hardware}"
    found = [(name, next(iter(distributions(name=name)), None)) for name in PACKAGES]
    versions = [f"{name} {package.version}" for name, package in found if package]
    python = f"Python {platform.python_version()}"
    return lambda: {"hardware": hardware, "versions": ", ".join([python, *versions])}


def peak(device: str) -> Read:
    """Operations a second in a large float32 matrix product, by the fastest library at hand."""
    side = 2048 if device == "cpu" else 8192
    matrix = torch.rand(side, side, device=device)
    matrices = [matrix, matrix.numpy()] if device == "cpu" else [matrix]
    products = [partial(one.__matmul__, one) for one in matrices]
    for product in products:
        product()
    return lambda: {"operations": 2 * side**3 / min(map(median_seconds, products))}
