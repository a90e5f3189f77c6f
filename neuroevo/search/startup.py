"""Imports EvoTorch quietly, and for the command line quickly."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

# EvoTorch imports these wherever they are installed, which takes seconds. No search needs them.
UNUSED_EXTRAS = ("cma", "jax", "matplotlib", "pandas")


def import_evotorch(without: Sequence[str] = ()) -> None:
    """The parts of EvoTorch that need a package in `without` stay off for the whole process."""
    os.environ.setdefault("EVOTORCH_VERBOSE_LEVEL", "-1")
    hidden = [name for name in without if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".*torch\.jit\.script")  # a FutureWarning in 2.14
            import_module("evotorch")
    finally:
        for name in hidden:
            del sys.modules[name]
