"""Imports EvoTorch on any torch, quietly, and for the command line quickly."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from unittest.mock import patch

import torch

# EvoTorch imports these wherever they are installed, which takes seconds. No search needs them.
UNUSED_EXTRAS = ("cma", "jax", "matplotlib", "pandas")


def import_evotorch(without: Sequence[str] = ()) -> None:
    """The parts of EvoTorch that need a package in `without` stay off for the whole process."""
    if "evotorch" in sys.modules:
        return
    os.environ.setdefault("EVOTORCH_VERBOSE_LEVEL", "-1")
    hidden = [name for name in without if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        # EvoTorch scripts two one-line functions as it loads, and torch 2.16 has no `script`.
        with patch.object(torch.jit, "script", lambda function: function, create=True):
            import_module("evotorch")
    finally:
        for name in hidden:
            del sys.modules[name]
