"""A torch function of one job, compiled to run a whole grid of jobs in one launch."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_unflatten

from neuroevo.engines.fused.errors import FusionError
from neuroevo.engines.fused.program import Program
from neuroevo.engines.fused.trace import Results, trace

TargetName = Literal["numba", "triton"]


class Target(Protocol):
    source: str

    def launch(self, rows: int, columns: int, arguments: Sequence[Tensor]) -> None:
        """Runs the program on `[rows, columns, ...]` arguments, contiguous within a job."""


def target_for(device: torch.device) -> TargetName:
    if device.type not in ("cpu", "cuda"):
        raise FusionError(f"the fused engine runs on cpu and cuda, not on {device.type}")
    return "numba" if device.type == "cpu" else "triton"


def _build(name: TargetName, program: Program) -> Target:
    # Imported late: a CPU build of torch comes without Triton, and a GPU run needs no Numba.
    if name == "numba":
        from neuroevo.engines.fused.cpu.target import CpuTarget

        return CpuTarget(program)
    from neuroevo.engines.fused.gpu.target import TritonTarget

    return TritonTarget(program)


class Kernel:
    """Compiles `function(*examples)`, which returns a summary and details, each a tree of tensors.

    The examples are one job's arguments, on the CPU.
    """

    def __init__(
        self,
        function: Callable[..., tuple[Any, Any]],
        examples: Sequence[Any],
        target: TargetName,
        device: torch.device,
    ) -> None:
        self.trace = trace(function, *examples)
        self.target = _build(target, self.trace.program)
        self._device = device
        self._kinds = [(leaf.shape, leaf.dtype) for leaf in tree_leaves(examples)]
        self._flags = torch.tensor([False, True], device=device).view(2, 1, 1)
        self._constants = [
            table.to(device)[None, None] for table in self.trace.program.constants.values()
        ]

    def __call__(self, *arguments: Any, details: bool = False) -> Any:
        """The summary, or it and the details, for arguments with two leading axes to broadcast."""
        program, inputs = self.trace.program, tree_leaves(arguments)
        if (kinds := [(leaf.shape[2:], leaf.dtype) for leaf in inputs]) != self._kinds:
            raise ValueError(f"the kernel was compiled for {self._kinds}, but got {kinds}")
        grid = [max(leaf.shape[axis] for leaf in inputs) for axis in (0, 1)]
        given = [self._flags[int(details)], *map(_dense_jobs, inputs), *self._constants]
        tensors = {
            buffer: tensor.expand(*grid, *tensor.shape[2:])
            for buffer, tensor in zip(program.arguments, given, strict=False)
        }
        unwritten = set() if details else {buffer for buffer, _ in self.trace.details.leaves}
        for buffer in program.outputs:
            shape = (1, 1, 1) if buffer in unwritten else (*grid, *buffer.shape)
            tensors[buffer] = torch.empty(shape, dtype=buffer.dtype, device=self._device)
        self.target.launch(grid[0], grid[1], list(tensors.values()))

        def gathered(results: Results) -> Any:
            leaves = [tensors[buffer].view(*grid, *shape) for buffer, shape in results.leaves]
            return tree_unflatten(leaves, results.spec)

        summary = gathered(self.trace.summary)
        return (summary, gathered(self.trace.details)) if details else summary


def _dense_jobs(tensor: Tensor) -> Tensor:
    """Makes each job's elements contiguous, without copying what jobs share."""
    if tensor.dim() == 2 or tensor[0, 0].is_contiguous():
        return tensor
    rows, columns = (
        size if step else 1 for size, step in zip(tensor.shape, tensor.stride()[:2], strict=False)
    )
    return tensor[:rows, :columns].contiguous()
