"""Finds tensors that would stay on the CPU, by running a world on the `meta` device."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch.control import compiled_by
from neuroevo.blame import AuthorError, blaming, current_line
from neuroevo.checks.names import describe, named
from neuroevo.checks.probe import Probe
from neuroevo.compiler.flow import EveryPath
from neuroevo.engines.watching import Watcher

META = torch.device("meta")
ADVICE = "Make it inside the function with no device named, or in reset as part of the state."


def devices(probe: Probe) -> Iterator[str]:
    for name, function, moment in probe.calls(0, probe.start()):
        moved = tree_map(lambda leaf: leaf.to(META), moment)
        with blaming(f"{name}, off the CPU,"), META, compiled_by(EveryPath()), _OneDevice():
            result = function(moved)
        for field, leaf in named(result, f"{name}(...)").items():
            if isinstance(leaf, Tensor) and leaf.device != META:
                yield f"{field} would stay on the CPU when the world runs on a GPU. {ADVICE}"


class _OneDevice(Watcher):
    def watch(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        if op is torch.ops.aten._local_scalar_dense.default and args[0].device == META:
            return 0  # reading a value is for other checks to judge
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        # On every device, torch takes a CPU tensor with no axes as a number.
        strays = [tensor for tensor in tensors if tensor.device != META and tensor.dim()]
        if strays and any(tensor.device == META for tensor in tensors):
            stray = f"a tensor ({describe(strays[0])}) would stay on the CPU"
            raise AuthorError(f"{stray} when the world runs on a GPU. {ADVICE}{current_line()}")
        return op(*args, **kwargs)
