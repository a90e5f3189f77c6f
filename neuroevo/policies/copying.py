"""Copies a user's module, without the wrappers that `torch.vmap` cannot run through."""

import sys
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

WRAPPED = ("module", "_orig_mod")  # where DataParallel and torch.compile keep what they wrap


def copy_module(network: nn.Module) -> nn.Module:
    """Unlike `deepcopy`, it takes a module that still holds a result with a gradient."""
    held = tree_leaves([vars(layer) for layer in network.modules()])
    results = [one for one in held if isinstance(one, Tensor) and not one.is_leaf]
    return deepcopy(network, {id(one): one.detach().clone() for one in results})


def unwrapped(network: nn.Module) -> nn.Module:
    """What is inside `torch.compile`, `DataParallel` and `DistributedDataParallel`."""
    while name := _wrapped_name(network):
        network = network.get_submodule(name)
    return network


def bypass_wrappers(network: nn.Module) -> None:
    """Replaces the wrappers around its submodules, and keeps its state dict's keys."""
    for name, child in network.named_children():
        bypass_wrappers(child)
        if inner := _wrapped_name(child):
            setattr(network, name, _Bypass(inner, child.get_submodule(inner)))


def uncompiled() -> AbstractContextManager[Any]:
    """Within it, a method under `@torch.compile` runs as written, and traces no engine's code."""
    in_use = "torch._dynamo" in sys.modules  # which is slow to import
    if in_use and not torch.compiler.is_compiling():
        return torch.compiler.set_stance("force_eager")
    return nullcontext()


def _wrapped_name(network: nn.Module) -> str | None:
    if isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return WRAPPED[0]
    return WRAPPED[1] if WRAPPED[1] in network._modules else None


class _Bypass(nn.Module):
    def __init__(self, name: str, inner: nn.Module) -> None:
        super().__init__()
        self.add_module(name, inner)

    def __getattr__(self, name: str) -> Any:
        """As torch.compile's wrapper does, it stands for the module inside."""
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("__") or not vars(self).get("_modules"):
                raise
            return getattr(next(self.children()), name)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return next(self.children())(*arguments, **keywords)
