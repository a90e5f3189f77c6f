"""Where buffers lie, and how a vector of elements is read from or written to them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch

from neuroevo.compiler.cpu.assembly import (
    TYPES,
    Assembly,
    Register,
    literal,
    literals,
    type_of,
)
from neuroevo.compiler.cpu.layout import LANES, Access, padded_shape, size_in_bytes
from neuroevo.compiler.cpu.plan import Plan
from neuroevo.compiler.expr import INDEX, Buffer
from neuroevo.compiler.program import Program

STACK_BYTES = 2**18  # buffers beyond this go to the thread's scratch memory
LINE_BYTES = 64
MAX_PERMUTED = 512  # a lookup in a table this small is done in registers


def _stored_as(dtype: torch.dtype) -> torch.dtype:
    return torch.uint8 if dtype == torch.bool else dtype


class Memory:
    """`live` is how many of a vector's lanes, from the first on, stand for elements."""

    def __init__(self, assembly: Assembly, program: Program, plan: Plan, avx512: bool) -> None:
        self.assembly, self._plan, self.avx512 = assembly, plan, avx512
        self.areas = Buffer((), torch.int32)  # each slot's area
        self.addresses = {buffer: Buffer((), torch.int64) for buffer in program.arguments}
        self._copies = dict.fromkeys(plan.in_areas, plan.areas)
        per_slot = *plan.in_slots, self.areas, *self.addresses.values()
        self._copies |= dict.fromkeys(per_slot, plan.slots)
        self._area: Register | None = None
        self._bases: dict[Buffer, str] = {}
        self.scratch_bytes = stack_bytes = 0
        for buffer in sorted(
            [*program.locals, *plan.temporaries, self.areas, *self.addresses.values()], key=_stride
        ):
            copies = self._copies.get(buffer, 1)
            size = copies * _stride(buffer)
            stack_bytes += size
            if not buffer.shape:
                # Idle slots' lanes are computed too, so they need some value.
                whole = type_of(_stored_as(buffer.dtype), copies)
                self._bases[buffer] = assembly.allocate(whole, zeroed=True)
            elif stack_bytes <= STACK_BYTES:
                self._bases[buffer] = assembly.allocate(f"[{size} x i8]")
            else:
                place = f"getelementptr i8, ptr %scratch, i64 {self.scratch_bytes}"
                self._bases[buffer] = assembly.name(place)
                self.scratch_bytes += size

    @contextmanager
    def using_area(self, area: Register) -> Iterator[None]:
        """Within it, every slot is taken to have this area, so that their loads can merge."""
        self._area = area
        yield
        self._area = None

    def get(self, scalar: Buffer, slot: Register, slots: int = 1) -> Register:
        """A scalar, in so many slots from `slot` on."""
        return self.load(scalar, slot, literal(0), "contiguous", slots, slots)

    def set(self, scalar: Buffer, slot: Register, value: Register) -> None:
        self.store(scalar, slot, literal(0), "contiguous", value, value.width)

    def load(
        self, buffer: Buffer, slot: Register, at: Register, how: Access, width: int, live: int
    ) -> Register:
        assembly, dtype = self.assembly, _stored_as(buffer.dtype)
        width = 1 if how == "uniform" else width
        if how == "scattered" and self.permutable(buffer):
            return self.permute(buffer, slot, at)
        zero = Register("zeroinitializer", dtype, width)
        pointer = self._pointer(buffer, slot, at)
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

    def store(
        self, buffer: Buffer, slot: Register, at: Register, how: Access, value: Register, live: int
    ) -> None:
        assembly, width = self.assembly, value.width
        value = assembly.cast(value, _stored_as(buffer.dtype))
        pointer, size = self._pointer(buffer, slot, at), value.dtype.itemsize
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

    def _pointer(self, buffer: Buffer, slot: Register, at: Register) -> str:
        element = TYPES[_stored_as(buffer.dtype)]
        name = self.assembly.name(f"getelementptr {element}, ptr {self._base(buffer, slot)}, {at}")
        return f"ptr {name}" if at.width == 1 else f"<{at.width} x ptr> {name}"

    def _base(self, buffer: Buffer, slot: Register) -> str:
        assembly = self.assembly
        if buffer.space != "local":
            return assembly.name(f"inttoptr {self.get(self.addresses[buffer], slot)} to ptr")
        if self._copies.get(buffer, 1) == 1:
            return self._bases[buffer]
        copy = self._area or self.get(self.areas, slot) if buffer in self._plan.in_areas else slot
        row, index = f"[{_stride(buffer)} x i8]", assembly.name(f"zext {copy} to i64")
        return assembly.name(f"getelementptr {row}, ptr {self._bases[buffer]}, i64 {index}")

    def permutable(self, buffer: Buffer) -> bool:
        small = math.prod(padded_shape(buffer)) <= MAX_PERMUTED
        return self.avx512 and small and buffer.dtype.itemsize <= 4

    def permute(self, buffer: Buffer, slot: Register, at: Register) -> Register:
        """A gather as AVX-512 shuffles of 32 entries each, which is several times faster."""
        assembly, size = self.assembly, math.prod(padded_shape(buffer))
        into, back = (assembly.bitcast,) * 2 if buffer.dtype.itemsize == 4 else (assembly.cast,) * 2
        index = assembly.shuffle(assembly.freeze(at), [n % at.width for n in range(LANES)])
        rows = [
            into(
                self.load(buffer, slot, literal(n), "contiguous", LANES, min(LANES, size - n)),
                INDEX,
            )
            for n in range(0, size, LANES)
        ]
        pick = partial(assembly.call, "llvm.x86.avx512.vpermi2var.d.512", index.type)
        found = [assembly.emit(pick(a, index, b), INDEX, LANES) for a, b in _pairs(rows)]
        bit = 2 * LANES
        while len(found) > 1:
            high = assembly.cast(assembly.apply("and", index, literal(bit)), torch.bool)
            found, bit = [assembly.select(high, b, a) for a, b in _pairs(found)], 2 * bit
        return back(assembly.shuffle(found[0], range(at.width)), buffer.dtype)


def _pairs(values: list[Register]) -> Iterator[tuple[Register, Register]]:
    """An odd one out is paired with itself."""
    return zip(values[::2], [*values[1::2], values[-1]], strict=False)


def live_mask(width: int, live: int) -> Register:
    return literals([lane < live for lane in range(width)], torch.bool)


def _stride(buffer: Buffer) -> int:
    """The bytes from one copy to the next."""
    size = size_in_bytes(buffer)
    return size + -size % LINE_BYTES if buffer.shape else size
