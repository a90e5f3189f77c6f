"""A torch function of one instance, compiled to run a whole grid of instances in one launch."""

import gc
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_unflatten

from neuroevo.blame import AuthorError
from neuroevo.compiler.angles import avoiding_float64
from neuroevo.compiler.errors import TargetError
from neuroevo.compiler.expr import Buffer
from neuroevo.compiler.program import Program
from neuroevo.compiler.trace import Results, trace

TargetName = Literal["llvm", "triton"]
HUGE_BYTES = 2**22


class Target(Protocol):
    source: str

    def launch(self, rows: int, columns: int, arguments: Sequence[Tensor]) -> None:
        """Runs the program on `[rows, columns, ...]` arguments, contiguous within an instance."""


def target_for(device: torch.device) -> TargetName:
    return "llvm" if device.type == "cpu" else "triton"


def _build(name: TargetName, program: Program, device: torch.device) -> Target:
    # Imported late: a CPU build of torch comes without Triton, and a GPU run needs no LLVM.
    if name == "llvm":
        from neuroevo.compiler.cpu.target import CpuTarget

        return CpuTarget(program)
    from neuroevo.compiler.gpu.target import TritonTarget

    return TritonTarget(program, device)


@contextmanager
def _reporting(failure: str) -> Iterator[None]:
    """Compilers and drivers raise every kind of error, such as for a missing C compiler."""
    try:
        yield
    except (TargetError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        # Triton puts the source ahead of its message, and CUDA its hints after it.
        cause = lines[0 if isinstance(error, RuntimeError) else -1]
        raise TargetError(f"{failure}: {cause}") from error


@contextmanager
def _without_collections() -> Iterator[None]:
    """Compiling makes many lasting objects, and each full collection walks all of torch's."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class Kernel:
    """Compiles `function(*examples)`, which returns a summary and details, each a tree of tensors.

    The examples are one instance's arguments, on the CPU. Those at the positions in `picked` may
    later be tables, from which each row of the grid picks a row, so that nothing is gathered.
    """

    @_without_collections()
    def __init__(
        self,
        function: Callable[..., tuple[Any, Any]],
        examples: Sequence[Any],
        target: TargetName,
        device: torch.device,
        picked: Sequence[int] = (),
    ) -> None:
        with avoiding_float64(target == "triton"):
            self.trace = trace(function, *examples)
        program = self.trace.program
        self._picks = {position: Buffer((1,), torch.int64, "input") for position in picked}
        positions = [n for n, example in enumerate(examples) for _ in tree_leaves(example)]
        for buffer, position in zip(program.inputs[1:], positions, strict=True):
            if position in self._picks:
                program.picks[buffer] = self._picks[position]
        program.inputs += self._picks.values()
        with _reporting("the kernel cannot be built"):
            self.target = _build(target, program, device)
        self._device = device
        self._kinds = [(leaf.shape, leaf.dtype) for leaf in tree_leaves(examples)]
        self._flags = [_shared(torch.tensor(flag, device=device)) for flag in (False, True)]
        self._constants = {b: _shared(table.to(device)) for b, table in program.constants.items()}
        self._unwritten = {
            buffer: _shared(torch.empty((), dtype=buffer.dtype, device=device))
            for buffer, _ in self.trace.details.leaves
            if buffer.space == "output"
        }

    def __call__(
        self, *arguments: Any, details: bool = False, rows: dict[int, Tensor] | None = None
    ) -> Any:
        """The summary, or it and the details, for arguments with two leading axes to broadcast.

        `rows` gives, by position, the int64 rows to pick. They must lie within the table.
        """
        program, inputs = self.trace.program, _leaves(arguments)
        if (kinds := [(leaf.shape[2:], leaf.dtype) for leaf in inputs]) != self._kinds:
            raise ValueError(f"the kernel was compiled for {self._kinds}, but got {kinds}")
        given = dict(zip(program.inputs[1:], map(_dense_instances, inputs), strict=False))
        given |= {self._picks[position]: own[:, None] for position, own in (rows or {}).items()}
        tables = {buffer for buffer, pick in program.picks.items() if pick in given}
        sizes = {buffer: tensor.shape[:2] for buffer, tensor in given.items()}
        grid = (
            max(size[0] for buffer, size in sizes.items() if buffer not in tables),
            max(size[1] for size in sizes.values()),
        )
        for buffer, size in sizes.items():
            if size != (wanted := (size[0], grid[1]) if buffer in tables else grid):
                given[buffer] = given[buffer].expand(*wanted, *given[buffer].shape[2:])
        for pick in self._picks.values() - given.keys():
            given[pick] = torch.arange(grid[0], device=self._device).as_strided(grid, (1, 0))
        given |= {program.inputs[0]: self._flags[details]} | self._constants
        given |= {} if details else self._unwritten
        for buffer in program.outputs:
            if buffer not in given:
                given[buffer] = _empty((*grid, *buffer.shape), buffer.dtype, self._device)
        with _reporting("the kernel cannot be launched"):
            self.target.launch(*grid, [given[buffer] for buffer in program.arguments])
        if self.trace.faults and (failed := given[program.outputs[-1]].numpy(force=True)).any():
            raise AuthorError(self.trace.faults[failed[failed > 0][0] - 1])

        def result(buffer: Buffer, shape: tuple[int, ...]) -> Tensor:
            tensor = given[buffer]
            if buffer in tables:  # an input that came through unchanged
                tensor = tensor[given[program.picks[buffer]][:, 0]]
            return tensor.view(*grid, *shape)

        def gathered(results: Results) -> Any:
            return tree_unflatten([result(*leaf) for leaf in results.leaves], results.spec)

        summary = gathered(self.trace.summary)
        return (summary, gathered(self.trace.details)) if details else summary


def _leaves(tree: Any) -> list[Tensor]:
    """As `tree_leaves`, which is slow on named tuples."""
    if isinstance(tree, tuple):
        return [leaf for branch in tree for leaf in _leaves(branch)]
    return [tree] if isinstance(tree, Tensor) else tree_leaves(tree)


def _shared(tensor: Tensor) -> Tensor:
    """The same tensor for every instance of any grid."""
    return tensor.as_strided((1, 1, *tensor.shape), (0, 0, *tensor.stride()))


def _empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    size = math.prod(shape) * dtype.itemsize
    if device.type != "cpu" or size < HUGE_BYTES:
        return torch.empty(shape, dtype=dtype, device=device)
    # NumPy asks for huge pages, which are many times quicker to touch first.
    return torch.from_numpy(np.empty(size, np.uint8)).view(dtype).view(shape)


def _dense_instances(tensor: Tensor) -> Tensor:
    """Makes each instance's elements contiguous, without copying what instances share."""
    if tensor.dim() == 2 or tensor.stride()[2:] == (1,) or tensor[0, 0].is_contiguous():
        return tensor
    rows, columns = (
        size if step else 1 for size, step in zip(tensor.shape, tensor.stride()[:2], strict=False)
    )
    return tensor[:rows, :columns].contiguous().expand_as(tensor)
