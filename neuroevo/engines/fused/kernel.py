"""A torch function of one job, compiled to run a whole grid of jobs in one launch."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_unflatten

from neuroevo.engines.fused.errors import FusionError
from neuroevo.engines.fused.expr import Buffer
from neuroevo.engines.fused.program import Program
from neuroevo.engines.fused.trace import Results, trace

TargetName = Literal["llvm", "triton"]


class Target(Protocol):
    source: str

    def launch(self, rows: int, columns: int, arguments: Sequence[Tensor]) -> None:
        """Runs the program on `[rows, columns, ...]` arguments, contiguous within a job."""


def target_for(device: torch.device) -> TargetName:
    if device.type not in ("cpu", "cuda"):
        raise FusionError(f"the fused engine runs on cpu and cuda, not on {device.type}")
    return "llvm" if device.type == "cpu" else "triton"


def _build(name: TargetName, program: Program) -> Target:
    # Imported late: a CPU build of torch comes without Triton, and a GPU run needs no LLVM.
    if name == "llvm":
        from neuroevo.engines.fused.cpu.target import CpuTarget

        return CpuTarget(program)
    from neuroevo.engines.fused.gpu.target import TritonTarget

    return TritonTarget(program)


class Kernel:
    """Compiles `function(*examples)`, which returns a summary and details, each a tree of tensors.

    The examples are one job's arguments, on the CPU. Those at the positions in `picked` may later
    be tables, from which each row of the grid picks a row, so that nothing has to be gathered.
    """

    def __init__(
        self,
        function: Callable[..., tuple[Any, Any]],
        examples: Sequence[Any],
        target: TargetName,
        device: torch.device,
        picked: Sequence[int] = (),
    ) -> None:
        self.trace = trace(function, *examples)
        program = self.trace.program
        self._picks = {position: Buffer((1,), torch.int64, "input") for position in picked}
        positions = [n for n, example in enumerate(examples) for _ in tree_leaves(example)]
        for buffer, position in zip(program.inputs[1:], positions, strict=True):
            if position in self._picks:
                program.picks[buffer] = self._picks[position]
        program.inputs += self._picks.values()
        self.target = _build(target, program)
        self._device = device
        self._kinds = [(leaf.shape, leaf.dtype) for leaf in tree_leaves(examples)]
        self._flags = torch.tensor([False, True], device=device).view(2, 1, 1)
        self._constants = {
            buffer: table.to(device)[None, None] for buffer, table in program.constants.items()
        }

    def __call__(
        self, *arguments: Any, details: bool = False, rows: dict[int, Tensor] | None = None
    ) -> Any:
        """The summary, or it and the details, for arguments with two leading axes to broadcast.

        `rows` gives, by position, the int64 rows to pick. They must lie within the table.
        """
        program, inputs = self.trace.program, tree_leaves(arguments)
        if (kinds := [(leaf.shape[2:], leaf.dtype) for leaf in inputs]) != self._kinds:
            raise ValueError(f"the kernel was compiled for {self._kinds}, but got {kinds}")
        leaves = [self._flags[int(details)], *map(_dense_jobs, inputs)]
        given = dict(zip(program.inputs, leaves, strict=False)) | self._constants
        given |= {self._picks[position]: own[:, None] for position, own in (rows or {}).items()}
        tables = {buffer for buffer, pick in program.picks.items() if pick in given}
        grid = (
            max(tensor.shape[0] for buffer, tensor in given.items() if buffer not in tables),
            max(tensor.shape[1] for tensor in given.values()),
        )
        for pick in self._picks.values() - given.keys():
            given[pick] = torch.arange(grid[0], device=self._device)[:, None]
        tensors = {
            buffer: tensor.expand(-1 if buffer in tables else grid[0], grid[1], *tensor.shape[2:])
            for buffer, tensor in given.items()
        }
        unwritten = set() if details else {buffer for buffer, _ in self.trace.details.leaves}
        for buffer in program.outputs:
            shape = (1, 1, 1) if buffer in unwritten else (*grid, *buffer.shape)
            tensors[buffer] = torch.empty(shape, dtype=buffer.dtype, device=self._device)
        self.target.launch(*grid, [tensors[buffer] for buffer in program.arguments])

        def result(buffer: Buffer, shape: tuple[int, ...]) -> Tensor:
            tensor = tensors[buffer]
            if buffer in tables:  # an input that came through unchanged
                tensor = tensor[given[program.picks[buffer]][:, 0]]
            return tensor.view(*grid, *shape)

        def gathered(results: Results) -> Any:
            return tree_unflatten([result(*leaf) for leaf in results.leaves], results.spec)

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
