"""Imports EvoTorch on any torch, quietly, and for the command line quickly."""

import logging
import os
import sys
import warnings
from importlib import import_module
from unittest.mock import patch

import torch

# EvoTorch imports these wherever they are installed, which takes seconds. No search needs them.
UNUSED_EXTRAS = ("cma", "jax", "matplotlib", "pandas")


_left_out: list[str] = []


def leave_out_extras() -> None:
    """For a process of our own: the parts of EvoTorch that need those packages stay off."""
    _left_out[:] = UNUSED_EXTRAS


def import_evotorch() -> None:
    if "evotorch" in sys.modules:
        return
    os.environ.setdefault("EVOTORCH_VERBOSE_LEVEL", "-1")
    hidden = [name for name in _left_out if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    # In a notebook, Ray and tqdm each ask for widgets as they load. We use neither.
    disabled = logging.root.manager.disable
    logging.disable(max(disabled, logging.INFO))
    try:
        # EvoTorch scripts two one-line functions as it loads, and torch 2.16 has no `script`.
        unscripted = patch.object(torch.jit, "script", lambda function: function, create=True)
        with unscripted, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "IProgress not found")
            import_module("evotorch")
    finally:
        logging.disable(disabled)
        for name in hidden:
            del sys.modules[name]
