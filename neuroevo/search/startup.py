"""Imports EvoTorch on any torch, quietly and quickly."""

import logging
import os
import sys
import warnings
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch

# No search needs these. They import matplotlib, SciPy, JAX and more, which takes seconds.
UNUSED_PARTS = ("evotorch.logging", "evotorch.neuroevolution")
UNUSED_PACKAGE = "cma"


class _Deferred(ModuleType):
    """Imports the module of its name when that is first used."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            raise AttributeError(name)
        return getattr(import_module(self.__name__), name)


def import_evotorch() -> None:
    if "evotorch" in sys.modules:
        return
    os.environ.setdefault("EVOTORCH_VERBOSE_LEVEL", "-1")
    deferred = [*UNUSED_PARTS]
    if UNUSED_PACKAGE not in sys.modules and find_spec(UNUSED_PACKAGE):
        deferred.append(UNUSED_PACKAGE)
    sys.modules.update({name: _Deferred(name) for name in deferred})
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
        for name in deferred:
            del sys.modules[name]
