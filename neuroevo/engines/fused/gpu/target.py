"""Compiles a program with Triton. Under `TRITON_INTERPRET=1` it runs on CPU tensors."""

import importlib.util
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from neuroevo.engines.fused import cache
from neuroevo.engines.fused.errors import FusionError
from neuroevo.engines.fused.expr import Buffer
from neuroevo.engines.fused.gpu.source import TYPES, Source, full
from neuroevo.engines.fused.gpu.statements import Statements
from neuroevo.engines.fused.gpu.tiles import Places, padded
from neuroevo.engines.fused.program import Program, Store, statements, writes

ELEMENTS_PER_WARP = 1024
MAX_SCRATCH_BYTES = 2**30
_MODULE = """import triton
import triton.language as tl


@triton.jit
def multiply(a, b):
    return a * b


# Nothing is specialised on sizes or addresses, so a new population compiles nothing anew.
@triton.jit(do_not_specialize={names})
def episode({parameters}):
{body}
"""


class TritonTarget:
    def __init__(self, program: Program) -> None:
        if importlib.util.find_spec("triton") is None:
            raise FusionError("fusing for a GPU needs Triton, which is not installed")
        places, source = Places(program), Source()
        writer = Statements(source, places)
        # Each parameter, with its type in a Triton signature.
        self.signature = {"first_job": "i64", "columns": "i64", "scratch": "*u8"}
        source.write("job = first_job + tl.program_id(0)")
        for buffer in program.arguments:
            name = places.names[buffer]
            self.signature[f"{name}_base"] = f"*{_signature_type(buffer)}"
            self.signature |= {f"{name}_down": "i64", f"{name}_along": "i64"}
        for buffer in sorted(program.arguments, key=program.picks.__contains__):
            name, pick = places.names[buffer], program.picks.get(buffer)
            row = f"tl.load({places.names[pick]})" if pick else "job // columns"
            place = f"{row} * {name}_down + job % columns * {name}_along"
            source.write(f"{name} = {name}_base + ({place})")
        _declare_locals(source, places, program)
        writer.block(program.body)

        warps = max(1, writer.largest_tile // ELEMENTS_PER_WARP)
        self.options = {"num_warps": warps, "enable_fp_fusion": False}
        parameters = [
            f"{name}: tl.int64" if type == "i64" else name for name, type in self.signature.items()
        ]
        self.source = _MODULE.format(
            names=list(self.signature),
            parameters=", ".join(parameters),
            body=source,
        )
        self._scratch_bytes = places.scratch_bytes
        self.function = _import(self.source)

    def launch(self, rows: int, columns: int, arguments: Sequence[Tensor]) -> None:
        jobs, device = rows * columns, arguments[0].device
        at_once = min(jobs, max(1, MAX_SCRATCH_BYTES // max(1, self._scratch_bytes)))
        scratch = torch.empty(at_once * self._scratch_bytes + 1, dtype=torch.uint8, device=device)
        values: list[Any] = []
        for tensor in arguments:
            values.append(tensor.view(torch.uint8) if tensor.dtype == torch.bool else tensor)
            values += tensor.stride()[:2]
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            for first in range(0, jobs, at_once):
                grid = (min(at_once, jobs - first),)
                self.function[grid](first, columns, scratch, *values, **self.options)


def _declare_locals(source: Source, places: Places, program: Program) -> None:
    """Triton carries a variable out of a loop or a branch only if it was set before."""
    everything = list(statements(program.body))
    writers = Counter(buffer for statement in everything for buffer in writes(statement))
    in_parts = {s.buffer for s in everything if isinstance(s, Store) and not s.whole}
    for buffer in program.locals:
        name = places.names[buffer]
        if not places.in_registers(buffer):
            own = f"tl.program_id(0).to(tl.int64) * {places.scratch_bytes}"
            element = TYPES[torch.uint8 if buffer.dtype == torch.bool else buffer.dtype]
            place = f"scratch + ({own} + {places.scratch_offsets[buffer]})"
            source.write(f"{name} = ({place}).to(tl.pointer_type({element}))")
        elif writers[buffer] > 1 or buffer in in_parts:
            source.write(f"{name} = {full(padded(buffer.shape), 0, buffer.dtype)}")


def _signature_type(buffer: Buffer) -> str:
    kind = "fp" if buffer.dtype.is_floating_point else "i" if buffer.dtype.is_signed else "u"
    return f"{kind}{8 * buffer.dtype.itemsize}"


def _import(source: str) -> Any:
    """Triton reads a kernel's source from its file. Writing it every time mends a damaged one."""
    path = cache.entry(source, ".py")
    cache.replace(path, source.encode())
    namespace: dict[str, Any] = {"__name__": path.stem}
    exec(compile(source, path, "exec"), namespace)
    return namespace["episode"]
