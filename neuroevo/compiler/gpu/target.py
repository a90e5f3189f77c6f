"""Compiles a program with Triton. Under `TRITON_INTERPRET=1` it runs on CPU tensors."""

import importlib.util
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from neuroevo.compiler.errors import TargetError
from neuroevo.compiler.expr import Buffer
from neuroevo.compiler.gpu import parting
from neuroevo.compiler.gpu.placement import Placement
from neuroevo.compiler.gpu.source import TYPES, Source
from neuroevo.compiler.gpu.statements import Statements
from neuroevo.compiler.program import Program, Store, While, statements, writes

MAX_SCRATCH_BYTES = 2**30
SPIN_SECONDS, NAP_SECONDS = 0.1, 0.001  # in waiting for a launch
# Triton would otherwise fuse products into sums, and take a subnormal for zero in `floor`.
EXACT = {"enable_fp_fusion": False, "enable_reflect_ftz": False}
# Gluon is Triton with layouts spelt out. They change no value, so the interpreter drops them.
_MODULE = """from types import SimpleNamespace

import triton

if triton.knobs.runtime.interpret:
    import triton.language as tl
    from triton import jit

    barrier, part = lambda: None, lambda function: function
    gl = SimpleNamespace(
        BlockedLayout=lambda *fields: None,
        SliceLayout=lambda *fields: None,
        convert_layout=lambda block, layout: block,
        arange=lambda start, end, layout: tl.arange(start, end),
        full=lambda shape, value, dtype, layout: tl.broadcast_to(value, shape),
    )
else:
    from triton.experimental.gluon import jit, language as tl

    barrier = getattr(tl, "barrier", None) or tl.thread_barrier  # its name in Triton 3.6
    gl, part = tl, jit
KEEP_NAN = tl.constexpr(triton.language.PropagateNan.ALL)


@jit
def multiply(a, b):
    return a * b

{parting}

{functions}


# Nothing is specialised on sizes or addresses, so a new population compiles nothing anew.
@jit(do_not_specialize={names})
def episode({parameters}):
{body}
"""


class TritonTarget:
    def __init__(self, program: Program, device: torch.device) -> None:
        if torch.version.hip:
            raise TargetError(
                "the kernels are written for NVIDIA's GPUs, and this torch is for AMD's"
            )
        if importlib.util.find_spec("triton") is None:
            raise TargetError("fusing for a GPU needs Triton, which is not installed")
        self._loops = any(isinstance(statement, While) for statement in program.body)
        placement = Placement(program)
        ptx = self._build(placement, device)
        if placement.spreads and ptx and not parting.stay_apart(ptx):
            self._build(Placement(program, spreads=False), device)

    def _build(self, placement: Placement, device: torch.device) -> str | None:
        """Gives the PTX, of which the interpreter has none."""
        from neuroevo.compiler.gpu.cache import define  # it imports Triton

        program, source = placement.program, Source(placement.warps)
        # Each parameter, with an example as Triton takes it: a pointer's is its elements' type.
        self.parameters: dict[str, Any] = {
            "first_instance": 0,
            "columns": 0,
            "scratch": torch.uint8,
        }
        for buffer in program.arguments:
            name = placement.names[buffer]
            self.parameters |= {f"{name}_base": _stored(buffer), f"{name}_down": 0}
            self.parameters[f"{name}_along"] = 0
        _find_arguments(source, placement, program)
        _declare_locals(source, placement, program)
        Statements(source, placement).block(program.body)

        typed = (name + ": tl.int64" * (example == 0) for name, example in self.parameters.items())
        self.source = _MODULE.format(
            parting=parting.FUNCTIONS if placement.spreads else "",
            functions="\n\n\n".join(source.functions),
            names=list(self.parameters),
            parameters=", ".join(typed),
            body=source,
        )
        self.options = {"num_warps": placement.warps, **EXACT}
        self.scratch_bytes = placement.scratch_bytes
        self.function = define(self.source)["episode"]
        with _current(device):  # compiles now, and not within a run's first generation
            built = self.function.warmup(*self.parameters.values(), grid=(1,), **self.options)
        return built and built.asm["ptx"]

    def launch(self, rows: int, columns: int, arguments: Sequence[Tensor]) -> None:
        instances, device = rows * columns, arguments[0].device
        at_once = min(instances, max(1, _scratch_room(device) // max(1, self.scratch_bytes)))
        scratch = torch.empty(at_once * self.scratch_bytes + 1, dtype=torch.uint8, device=device)
        values: list[Any] = []
        for tensor in arguments:
            values.append(tensor.view(torch.uint8) if tensor.dtype == torch.bool else tensor)
            values += tensor.stride()[:2]
        with _current(device):
            for first in range(0, instances, at_once):
                grid = (min(at_once, instances - first),)
                self.function[grid](first, columns, scratch, *values, **self.options)
            if self._loops and device.type == "cuda":
                _wait(torch.cuda.current_stream())


def _scratch_room(device: torch.device) -> int:
    if device.type != "cuda":
        return MAX_SCRATCH_BYTES
    return min(MAX_SCRATCH_BYTES, torch.cuda.get_device_properties(device).total_memory // 8)


def _current(device: torch.device) -> AbstractContextManager[Any]:
    """Triton builds for, and launches on, whichever GPU is current."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def _wait(stream: torch.cuda.Stream) -> None:
    """In Python, where Ctrl-C is heard. Inside a copy that waits for the kernel, it is not."""
    began = time.monotonic()
    while not stream.query():
        if time.monotonic() - began > SPIN_SECONDS:
            time.sleep(NAP_SECONDS)


def _find_arguments(source: Source, placement: Placement, program: Program) -> None:
    """In 64 bits, since all instances' arguments together may pass 2**31 elements."""
    source.write("instance = first_instance + tl.program_id(0)")
    source.write("row, column = instance // columns, instance % columns")
    for buffer in sorted(program.arguments, key=program.picks.__contains__):
        name, pick = placement.names[buffer], program.picks.get(buffer)
        row = f"tl.load({placement.names[pick]})" if pick else "row"
        source.write(f"{name} = {name}_base + ({row} * {name}_down + column * {name}_along)")


def _declare_locals(source: Source, placement: Placement, program: Program) -> None:
    """Triton carries a variable out of a loop or a branch only if it was set before."""
    everything = list(statements(program.body))
    writers = Counter(buffer for statement in everything for buffer in writes(statement))
    in_parts = {s.buffer for s in everything if isinstance(s, Store) and not s.whole}
    for buffer in program.locals:
        name = placement.names[buffer]
        if not placement.in_registers(buffer):
            own = f"tl.program_id(0).to(tl.int64) * {placement.scratch_bytes}"
            if step := placement.warp_bytes(buffer):
                own += f" + warp_number().to(tl.int64) * {step}"
            element = TYPES[_stored(buffer)]
            place = f"scratch + ({own} + {placement.scratch_offsets[buffer]})"
            source.write(f"{name} = ({place}).to(tl.pointer_type({element}))")
        elif writers[buffer] > 1 or buffer in in_parts:
            source.write(
                f"{name} = {source.full(0, buffer.dtype, placement.register_layout(buffer))}"
            )


def _stored(buffer: Buffer) -> torch.dtype:
    return torch.uint8 if buffer.dtype == torch.bool else buffer.dtype
