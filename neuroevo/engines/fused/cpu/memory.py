"""Where buffers lie, and how a vector of elements is read from or written to them."""

import math
from collections.abc import Sequence
from typing import Literal

import torch

from neuroevo.engines.fused.cpu.assembly import (
    TYPES,
    Assembly,
    Register,
    literal,
    literals,
    type_of,
)
from neuroevo.engines.fused.expr import Buffer, Expr, flat_index, linear
from neuroevo.engines.fused.program import Program, power_of_two, row_major

LANES = 16  # on every processor, so that sums add up in the same order on all of them
STACK_BYTES = 2**18  # buffers beyond this go to the thread's scratch memory
MAX_PERMUTED = 256  # a lookup in a table this small is done in registers

Access = Literal["uniform", "padded", "contiguous", "scattered"]


def width_for(size: int) -> int:
    return min(LANES, power_of_two(size))


def padded_shape(buffer: Buffer) -> tuple[int, ...]:
    """A local buffer's rows end on a whole vector, so they need no masks."""
    if buffer.space != "local" or not buffer.shape:
        return buffer.shape
    *rows, size = buffer.shape
    return *rows, size + -size % width_for(size)


def offset(buffer: Buffer, indices: Sequence[Expr]) -> Expr:
    return flat_index(indices, row_major(padded_shape(buffer)))


def access(buffer: Buffer, indices: Sequence[Expr], lane: Expr | None) -> Access:
    """How the elements lie that consecutive values of the axis `lane` pick."""
    terms, _ = linear(offset(buffer, indices))
    moving = {term: step for term, step in terms.items() if lane in term.axes}
    if not moving:
        return "uniform"
    if moving != {lane: 1}:
        return "scattered"
    return "padded" if buffer.space == "local" and indices[-1] is lane else "contiguous"


def _stored_as(dtype: torch.dtype) -> torch.dtype:
    return torch.uint8 if dtype == torch.bool else dtype


class Memory:
    """`live` is how many of a vector's lanes, from the first on, stand for elements."""

    def __init__(self, assembly: Assembly, program: Program, can_permute: bool) -> None:
        self._assembly, self._can_permute = assembly, can_permute
        self._bases = {buffer: f"%argument{n}" for n, buffer in enumerate(program.arguments)}
        self.scratch_bytes = stack_bytes = 0
        for buffer in sorted(program.locals, key=_bytes):
            stack_bytes += _bytes(buffer)
            if not buffer.shape:
                self._bases[buffer] = assembly.allocate(TYPES[_stored_as(buffer.dtype)])
            elif stack_bytes <= STACK_BYTES:
                self._bases[buffer] = assembly.allocate(f"[{_bytes(buffer)} x i8]")
            else:
                place = f"getelementptr i8, ptr %scratch, i64 {self.scratch_bytes}"
                self._bases[buffer] = assembly.name(place)
                self.scratch_bytes += _bytes(buffer)

    def load(self, buffer: Buffer, at: Register, how: Access, width: int, live: int) -> Register:
        assembly, dtype = self._assembly, _stored_as(buffer.dtype)
        width = 1 if how == "uniform" else width
        if how == "scattered" and self._permutable(buffer):
            return self._permute(buffer, at)
        zero = Register("zeroinitializer", dtype, width)
        pointer = self._pointer(buffer, at)
        if self._unmasked(how, width, live):
            text = f"load {zero.type}, {pointer}, align {dtype.itemsize}"
        else:
            kind = (
                f"gather.{zero.suffix}.v{width}p0"
                if how == "scattered"
                else f"load.{zero.suffix}.p0"
            )
            arguments = pointer, literal(dtype.itemsize), live_mask(width, live), zero
            text = assembly.call(f"llvm.masked.{kind}", zero.type, *arguments)
        return assembly.cast(assembly.emit(text, dtype, width), buffer.dtype)

    def store(self, buffer: Buffer, at: Register, how: Access, value: Register, live: int) -> None:
        assembly, width = self._assembly, value.width
        value = assembly.cast(value, _stored_as(buffer.dtype))
        pointer, size = self._pointer(buffer, at), value.dtype.itemsize
        if self._unmasked(how, width, live):
            assembly.lines.append(f"store {value}, {pointer}, align {size}")
        elif how == "contiguous":  # later reads would stall on a masked store
            part = assembly.shuffle(value, range(live))
            assembly.lines.append(f"store {part}, {pointer}, align {size}")
        else:
            name = f"llvm.masked.scatter.{value.suffix}.v{width}p0"
            arguments = value, pointer, literal(size), live_mask(width, live)
            assembly.lines.append(assembly.call(name, "void", *arguments))

    @staticmethod
    def _unmasked(how: Access, width: int, live: int) -> bool:
        return how in ("uniform", "padded") or (how == "contiguous" and live == width)

    def _pointer(self, buffer: Buffer, at: Register) -> str:
        element = TYPES[_stored_as(buffer.dtype)]
        name = self._assembly.name(f"getelementptr {element}, ptr {self._bases[buffer]}, {at}")
        return f"ptr {name}" if at.width == 1 else f"<{at.width} x ptr> {name}"

    def _permutable(self, buffer: Buffer) -> bool:
        small = math.prod(padded_shape(buffer)) <= MAX_PERMUTED
        return (
            self._can_permute and small and buffer.space == "local" and buffer.dtype.itemsize == 4
        )

    def _permute(self, buffer: Buffer, at: Register) -> Register:
        """A gather as AVX-512 shuffles of 32 entries each, which is several times faster."""
        assembly, vector = self._assembly, type_of(torch.int32, LANES)
        index = assembly.shuffle(assembly.freeze(at), [n % at.width for n in range(LANES)])
        rows = [
            assembly.emit(
                f"load {vector}, {self._pointer(buffer, literal(first))}, align 4",
                torch.int32,
                LANES,
            )
            for first in range(0, math.prod(padded_shape(buffer)), LANES)
        ]
        found = [
            assembly.emit(
                assembly.call("llvm.x86.avx512.vpermi2var.d.512", vector, pair[0], index, pair[-1]),
                torch.int32,
                LANES,
            )
            for pair in (rows[n : n + 2] for n in range(0, len(rows), 2))
        ]
        result = found[0]
        for n, part in enumerate(found[1:], 1):
            result = assembly.select(assembly.apply("lt", index, literal(32 * n)), result, part)
        return assembly.bitcast(assembly.shuffle(result, range(at.width)), buffer.dtype)


def live_mask(width: int, live: int) -> Register:
    return literals([lane < live for lane in range(width)], torch.bool)


def _bytes(buffer: Buffer) -> int:
    size = math.prod(padded_shape(buffer)) * buffer.dtype.itemsize
    return size + -size % 64
