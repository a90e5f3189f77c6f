"""Finds out whether a module's result depends on its earlier calls."""

from collections.abc import Sequence, Sized
from itertools import cycle, islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from neuroevo.policies.copying import copy_module

PROBES = 3
CALLS = 12
MAX_CALLS = 1000  # for a module that counts its calls, and may act on the count only late


def keeps_state(network: nn.Module, widths: Sequence[int], steps: int) -> bool:
    """It goes by results, so a module may keep a cache or a log. It draws from torch's generator.

    `widths` are those of the module's arguments, and `steps` is an episode's length.
    """
    probes = [[torch.randn(1, width) for width in widths] for _ in range(PROBES)]
    unused = copy_module(network)
    if any(map(nn.parameter.is_lazy, unused.parameters())):
        unused(*probes[0])
    for parameter in unused.parameters():
        if parameter.requires_grad:  # a layer that starts at zero would hide a memory
            parameter.add_(0.1 * torch.randn_like(parameter))
    firsts = [_result(copy_module(unused), probe) for probe in probes]
    used, before = copy_module(unused), _counters(unused)
    turns = cycle(zip(probes, firsts, strict=True))

    def differs(calls: int) -> bool:
        return not all(
            torch.allclose(_result(used, probe), first, atol=1e-6, equal_nan=True)
            for probe, first in islice(turns, calls)
        )

    return differs(CALLS) or (_counters(used) != before and differs(min(steps, MAX_CALLS)))


def _result(network: nn.Module, arguments: list[Tensor]) -> Tensor:
    torch.default_generator.manual_seed(0)  # random numbers are another fault, with its own message
    result = network(*(argument.clone() for argument in arguments))
    return torch.cat([leaf.flatten() for leaf in tree_leaves(result)])


def _counters(network: nn.Module) -> list[Any]:
    """The single numbers that it holds, and the lengths of its collections."""
    held = [value for layer in network.modules() for value in vars(layer).values()]
    counters: list[Any] = []
    for value in [*held, *network.buffers()]:
        if hasattr(value, "shape"):
            counters += value.flatten().tolist() if sum(value.shape) <= 1 else []
        elif isinstance(value, int | float | Sized):
            counters.append(len(value) if isinstance(value, Sized) else value)
    return counters
