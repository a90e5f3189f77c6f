"""Where buffers lie, and how a vector of elements is read from or written to them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch

from neuroevo.compiler.cpu import layout
from neuroevo.compiler.cpu.assembly import (
    TYPES,
    Assembly,
    Register,
    literal,
    literals,
    type_of,
)
from neuroevo.compiler.cpu.interleaving import MAX_SELECTED
from neuroevo.compiler.cpu.layout import Access, padded_shape, size_in_bytes
from neuroevo.compiler.cpu.lookups import look_up, max_entries, row_width
from neuroevo.compiler.cpu.plan import Plan
from neuroevo.compiler.cpu.processor import Processor
from neuroevo.compiler.expr import INDEX, Buffer, Expr, flat_index
from neuroevo.compiler.program import Program, row_major

STACK_BYTES = 2**18  # buffers beyond this go to the thread's scratch memory
LINE_BYTES = 64
FIRST = literal(0)  # slot, or element

Place = tuple[Register, Register]  # a slot, and an offset in its buffer


def _stored_as(dtype: torch.dtype) -> torch.dtype:
    return torch.uint8 if dtype == torch.bool else dtype


class Memory:
    """`live` is how many of a vector's lanes, from the first on, stand for elements."""

    def __init__(
        self, assembly: Assembly, program: Program, plan: Plan, processor: Processor
    ) -> None:
        self.assembly, self._plan, self.processor = assembly, plan, processor
        self.areas = Buffer((), torch.int32)  # each slot's area
        self.addresses = {buffer: Buffer((), torch.int64) for buffer in program.arguments}
        self._copies = dict.fromkeys(plan.in_areas, plan.areas)
        per_slot = *plan.in_slots, self.areas, *self.addresses.values()
        self._copies |= dict.fromkeys(per_slot, plan.slots)
        self._copies |= dict.fromkeys(plan.interleaved, plan.slots)
        self._area: Register | None = None
        self._bases: dict[Buffer, str] = {}
        self.scratch_bytes = stack_bytes = 0
        buffers = *program.locals, *plan.temporaries, self.areas, *self.addresses.values()
        for buffer in sorted(buffers, key=_stride):
            copies = self._copies.get(buffer, 1)
            size = copies * _stride(buffer)
            if buffer in plan.interleaved:
                size = copies * math.prod(buffer.shape) * buffer.dtype.itemsize
                size += -size % LINE_BYTES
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
            if buffer in plan.interleaved and buffer in plan.persistent:
                zeros = f"ptr {self._bases[buffer]}", "i8 0", f"i64 {size}", "i1 false"
                assembly.lines.append(assembly.call("llvm.memset.p0.i64", "void", *zeros))

    def offset(self, buffer: Buffer, indices: Sequence[Expr]) -> Expr:
        """From a slot's first element to the one at `indices`."""
        if buffer in self._plan.interleaved:
            return flat_index(indices, row_major(buffer.shape)) * self._plan.slots
        return layout.offset(buffer, indices)

    def access(self, buffer: Buffer, indices: Sequence[Expr], lane: Expr | None) -> Access:
        if buffer in self._plan.interleaved:
            return "scattered" if any(lane in index.axes for index in indices) else "uniform"
        return layout.access(buffer, indices, lane)

    @contextmanager
    def using_area(self, area: Register) -> Iterator[None]:
        """Within it, every slot is taken to have this area, so that their loads can merge."""
        self._area = area
        yield
        self._area = None

    def get(self, scalar: Buffer, slot: Register, slots: int = 1) -> Register:
        """A scalar, in so many slots from `slot` on."""
        return self.load(scalar, slot, FIRST, "contiguous", slots, slots)

    def set(self, scalar: Buffer, slot: Register, value: Register) -> None:
        self.store(scalar, slot, FIRST, "contiguous", value, value.width)

    def load(
        self, buffer: Buffer, slot: Register, at: Register, how: Access, width: int, live: int
    ) -> Register:
        assembly, dtype = self.assembly, _stored_as(buffer.dtype)
        width = 1 if how == "uniform" else width
        if how == "scattered" and self.permutable(buffer):
            return self.permute(buffer, slot, at)
        if how == "scattered" and not self.processor.gathers:
            places = [assembly.shuffle(at, [lane]) for lane in range(live)]
            return self.load_each(buffer, [(slot, place) for place in places], width)
        zero = Register("zeroinitializer", dtype, width)
        pointer = self._pointer(buffer, slot, at)
        if self._unmasked(how, width, live):
            text = f"load {zero.type}, {pointer}, align {dtype.itemsize}"
        elif how == "contiguous" and not self.processor.masks(dtype.itemsize):
            return assembly.cast(self._load_part(pointer, zero, live), buffer.dtype)
        else:
            kind = (
                f"gather.{zero.suffix}.v{width}p0"
                if how == "scattered"
                else f"load.{zero.suffix}.p0"
            )
            arguments = pointer, literal(dtype.itemsize), live_mask(width, live), zero
            text = assembly.call(f"llvm.masked.{kind}", zero.type, *arguments)
        return assembly.cast(assembly.emit(text, dtype, width), buffer.dtype)

    def _load_part(self, pointer: str, zero: Register, live: int) -> Register:
        """With no instruction for a masked load, LLVM would take the lanes one by one."""
        assembly, dtype = self.assembly, zero.dtype
        text = f"load {type_of(dtype, live)}, {pointer}, align {dtype.itemsize}"
        part = assembly.emit(text, dtype, live)
        if live == 1:
            return assembly.insert(zero, part, 0)
        lanes = [min(lane, live) for lane in range(zero.width)]
        return assembly.shuffle(part, lanes, replace(zero, width=live))

    def load_each(self, buffer: Buffer, places: Sequence[Place], width: int) -> Register:
        """A gather spelt out, for the first lanes. LLVM's own takes apart a vector of addresses."""
        assembly, dtype = self.assembly, _stored_as(buffer.dtype)
        found = Register("zeroinitializer", dtype, width)
        for lane, (slot, at) in enumerate(places):
            text = f"load {TYPES[dtype]}, {self._pointer(buffer, slot, at)}, align {dtype.itemsize}"
            found = assembly.insert(found, assembly.emit(text, dtype), lane)
        return assembly.cast(found, buffer.dtype)

    def store_each(self, buffer: Buffer, places: Sequence[Place], value: Register) -> None:
        for lane, (slot, at) in enumerate(places):
            self.store(buffer, slot, at, "uniform", self.assembly.shuffle(value, [lane]), 1)

    def store(
        self, buffer: Buffer, slot: Register, at: Register, how: Access, value: Register, live: int
    ) -> None:
        assembly, width = self.assembly, value.width
        value = assembly.cast(value, _stored_as(buffer.dtype))
        pointer, size = self._pointer(buffer, slot, at), value.dtype.itemsize
        if self._unmasked(how, width, live):
            # LLVM would store a choice between the old elements and new ones under a mask.
            if value.name in assembly.choices and width > 1 and self.processor.masks_slowly(size):
                value = assembly.fence(value)
            assembly.lines.append(f"store {value}, {pointer}, align {size}")
        elif how == "contiguous":  # later reads would stall on a masked store
            part = assembly.shuffle(value, range(live))
            assembly.lines.append(f"store {part}, {pointer}, align {size}")
        else:
            name = f"llvm.masked.scatter.{value.suffix}.v{width}p0"
            arguments = value, pointer, literal(size), live_mask(width, live)
            assembly.lines.append(assembly.call(name, "void", *arguments))

    def load_across(self, buffer: Buffer, at: Register, active: Register | None) -> Register:
        """Each slot's element at `at`, which is one offset for all, or one for each."""
        assembly, slots = self.assembly, self._plan.slots
        if at.width == 1 and buffer in self._plan.uniform:
            return self.load(buffer, FIRST, at, "uniform", 1, 1)
        if not self.scatters(buffer, at):
            return self.load(buffer, FIRST, at, "contiguous", slots, slots)
        if self._is_selected(buffer):
            found = self.load_across(buffer, FIRST, active)
            for place in self._offsets(buffer)[1:]:
                here = assembly.apply("eq", at, place)
                found = assembly.select(here, self.load_across(buffer, place, active), found)
            return found
        assert active
        if buffer in self._plan.uniform:
            at = assembly.select(active, at, FIRST)
            return self.load(buffer, FIRST, at, "scattered", slots, slots)
        zero = Register("zeroinitializer", _stored_as(buffer.dtype), slots)
        if buffer.space == "local":  # where every slot has a first element to read
            at = at if at.width == 1 else assembly.select(active, at, FIRST)
            if at.width == 1 or not self.processor.gathers:
                return self.load_each(buffer, self._in_each_slot(at), slots)
            active = live_mask(slots, slots)
        arguments = self._pointers(buffer, at), literal(zero.dtype.itemsize), active, zero
        text = assembly.call(f"llvm.masked.gather.{zero.suffix}.v{slots}p0", zero.type, *arguments)
        return assembly.cast(assembly.emit(text, zero.dtype, slots), buffer.dtype)

    def store_across(
        self, buffer: Buffer, at: Register, value: Register, active: Register | None
    ) -> None:
        """A scatter writes in the `active` slots, and any other store in all."""
        assembly, slots = self.assembly, self._plan.slots
        if buffer in self._plan.uniform:
            assert value.width == 1
            self.set(buffer, FIRST, value)
            return
        value = assembly.widen(value, slots)
        if not self.scatters(buffer, at):
            self.store(buffer, FIRST, at, "contiguous", value, slots)
            return
        assert active
        if self._is_selected(buffer):
            at = assembly.select(active, at, literal(-1))
            for place in self._offsets(buffer):
                here, old = assembly.apply("eq", at, place), self.load_across(buffer, place, active)
                self.store_across(buffer, place, assembly.select(here, value, old), active)
            return
        value = assembly.cast(value, _stored_as(buffer.dtype))
        arguments = value, self._pointers(buffer, at), literal(value.dtype.itemsize), active
        name = f"llvm.masked.scatter.{value.suffix}.v{slots}p0"
        assembly.lines.append(assembly.call(name, "void", *arguments))

    def scatters(self, buffer: Buffer, at: Register) -> bool:
        """Whether the slots' elements at `at` lie apart."""
        scalar = not buffer.shape and buffer not in self._plan.in_areas
        return at.width > 1 or not (scalar or buffer in self._plan.interleaved)

    def _in_each_slot(self, at: Register) -> list[Place]:
        slots = range(self._plan.slots)
        return [
            (literal(n), at if at.width == 1 else self.assembly.shuffle(at, [n])) for n in slots
        ]

    def _is_selected(self, buffer: Buffer) -> bool:
        return buffer in self._plan.interleaved and math.prod(buffer.shape) <= MAX_SELECTED

    def _offsets(self, buffer: Buffer) -> list[Register]:
        return [literal(n * self._plan.slots) for n in range(math.prod(buffer.shape))]

    def _pointers(self, buffer: Buffer, at: Register) -> str:
        """To each slot's element."""
        assembly, plan = self.assembly, self._plan
        vector, element = f"<{plan.slots} x ptr>", TYPES[_stored_as(buffer.dtype)]
        if buffer.space != "local":
            addresses = self.get(self.addresses[buffer], FIRST, plan.slots)
            bases = assembly.name(f"inttoptr {addresses} to {vector}")
            return f"{vector} {assembly.name(f'getelementptr {element}, {vector} {bases}, {at}')}"
        copies = literals(range(plan.slots))
        if buffer in plan.in_areas:
            copies = self.get(self.areas, FIRST, plan.slots)
        stride = 1 if buffer in plan.interleaved else _stride(buffer) // buffer.dtype.itemsize
        at = assembly.apply("add", assembly.apply("mul", copies, literal(stride)), at)
        name = assembly.name(f"getelementptr {element}, ptr {self._bases[buffer]}, {at}")
        return f"{vector} {name}"

    @staticmethod
    def _unmasked(how: Access, width: int, live: int) -> bool:
        return how in ("uniform", "padded") or (how == "contiguous" and live == width)

    def _pointer(self, buffer: Buffer, slot: Register, at: Register) -> str:
        element, name = TYPES[_stored_as(buffer.dtype)], self._base(buffer, slot)
        if at != FIRST:
            name = self.assembly.name(f"getelementptr {element}, ptr {name}, {at}")
        return f"ptr {name}" if at.width == 1 else f"<{at.width} x ptr> {name}"

    def _base(self, buffer: Buffer, slot: Register) -> str:
        assembly = self.assembly
        if buffer.space != "local":
            return assembly.name(f"inttoptr {self.get(self.addresses[buffer], slot)} to ptr")
        if self._copies.get(buffer, 1) == 1 or buffer in self._plan.uniform:
            return self._bases[buffer]
        copy = self._area or self.get(self.areas, slot) if buffer in self._plan.in_areas else slot
        if copy == FIRST:
            return self._bases[buffer]
        stride = buffer.dtype.itemsize if buffer in self._plan.interleaved else _stride(buffer)
        index = assembly.name(f"zext {copy} to i64") if copy.name.startswith("%") else copy.name
        place = f"getelementptr [{stride} x i8], ptr {self._bases[buffer]}, i64 {index}"
        return assembly.name(place)

    def is_interleaved(self, buffer: Buffer) -> bool:
        return buffer in self._plan.interleaved

    def permutable(self, buffer: Buffer) -> bool:
        small = math.prod(padded_shape(buffer)) <= max_entries(self.processor)
        return small and buffer.dtype.itemsize <= 4 and not self.is_interleaved(buffer)

    def permute(self, buffer: Buffer, slot: Register, at: Register) -> Register:
        """A gather, done in registers."""
        assembly, size = self.assembly, math.prod(padded_shape(buffer))
        into, back = (assembly.bitcast,) * 2 if buffer.dtype.itemsize == 4 else (assembly.cast,) * 2
        width = row_width(self.processor)
        rows = [
            self.load(buffer, slot, literal(n), "contiguous", width, min(width, size - n))
            for n in range(0, size, width)
        ]
        return back(look_up(assembly, [into(row, INDEX) for row in rows], at), buffer.dtype)


def live_mask(width: int, live: int) -> Register:
    return literals([lane < live for lane in range(width)], torch.bool)


def _stride(buffer: Buffer) -> int:
    """The bytes from one copy to the next."""
    size = size_in_bytes(buffer)
    return size + -size % LINE_BYTES if buffer.shape else size
