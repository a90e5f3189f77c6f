"""A kernel for one instance, bound to its memory, so that a launch takes under a microsecond."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from neuroevo.compiler.cpu.target import CpuTarget
from neuroevo.compiler.cpu.worker import INSTANCES, instance_table
from neuroevo.compiler.kernel import Kernel, Target


class BoundKernel:
    """Write into `arguments`, call `launch`, and read `results`. It runs on the calling thread."""

    def __init__(self, function: Callable[..., Any], examples: Sequence[Any]) -> None:
        kernel = Kernel(lambda *own: (function(*own), ()), examples, "llvm", torch.device("cpu"))
        target, given = kernel.target, tree_map(_lone_instance, tuple(examples))
        assert isinstance(target, CpuTarget)
        kernel.target = noted = _Noted(target)
        self.arguments, results = tree_map(lambda leaf: leaf[0, 0], (given, kernel(*given)))
        unchanged: list[tuple[np.ndarray, np.ndarray]] = []

        def apart(result: Tensor) -> Tensor:
            """A kernel hands back an argument that came through unchanged, and no copy of it."""
            if not any(np.shares_memory(result.numpy(), one.numpy()) for one in tree_leaves(given)):
                return result
            own = result.clone()
            unchanged.append((own.numpy(), result.numpy()))
            return own

        self.results = tree_map(apart, results)
        scratch = torch.empty(1, target._scratch_bytes, dtype=torch.uint8, device="cpu")
        table = instance_table(1, 1, noted.arguments, scratch)
        self._alive = target, noted.arguments, scratch
        counters, address = table[:INSTANCES].data.cast("B"), ctypes.c_void_p(table.ctypes.data)
        zeros, work, program = bytes(len(counters)), target._work, kernel.trace.program
        fault = np.zeros(1)
        if kernel.trace.faults:
            fault = noted.arguments[program.arguments.index(program.outputs[-1])].numpy()

        def launch() -> None:
            counters[:] = zeros
            work(address)

        def launch_and_finish() -> None:
            launch()
            if fault.item():
                kernel(*given)  # which raises, with the author's line
            for own, argument in unchanged:
                own[...] = argument

        self.launch = launch_and_finish if unchanged or kernel.trace.faults else launch


class _Noted:
    """Keeps the arguments of its first launch."""

    def __init__(self, target: Target) -> None:
        self._target, self.source = target, target.source
        self.arguments: Sequence[Tensor] = ()

    def launch(self, rows: int, columns: int, arguments: Sequence[Tensor]) -> None:
        self.arguments = self.arguments or arguments
        self._target.launch(rows, columns, arguments)


def _lone_instance(leaf: Tensor) -> Tensor:
    return leaf[None, None].clone(memory_format=torch.contiguous_format)
