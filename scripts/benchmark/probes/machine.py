"""What the benchmark runs on."""

import platform
import re
from importlib.metadata import distributions
from pathlib import Path

import torch

from neuroevo.engines.hardware import Hardware
from scripts.benchmark.jobs import cores
from scripts.benchmark.probes.timing import Read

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
