"""Writes what each thread does: claim instances, put them in slots, and step them to their end."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor

from neuroevo.compiler.cpu.across import AcrossSlots, all_slots, write_across
from neuroevo.compiler.cpu.assembly import Assembly, Register, Variable, literal
from neuroevo.compiler.cpu.layout import size_in_bytes
from neuroevo.compiler.cpu.loops import Loops, Polling
from neuroevo.compiler.cpu.memory import LINE_BYTES, Memory
from neuroevo.compiler.cpu.outlining import functions
from neuroevo.compiler.cpu.phases import Phase, Repeat
from neuroevo.compiler.cpu.plan import Plan
from neuroevo.compiler.cpu.points import Point, Values
from neuroevo.compiler.cpu.processor import Processor
from neuroevo.compiler.cpu.reduction import Reduction
from neuroevo.compiler.expr import Buffer, Expr, const, load
from neuroevo.compiler.program import Program

# The table that threads share. Counters come first, on cache lines of their own. At the end stand
# each argument's address and its strides in bytes.
NEXT_INSTANCE, NEXT_THREAD, ENDED = 0, 1, 16
INSTANCES, COLUMNS, THREADS, STOP, SCRATCH, ARGUMENTS = range(32, 38)
MAX_CLAIM = 64
PREFETCHED_BYTES = 2**15
_MODULE = """{declarations}

{functions}

define internal i1 @stopped(ptr %table, ptr %poll) cold noinline nounwind {{
  %leads = icmp ne ptr %poll, null
  br i1 %leads, label %ask, label %look
ask:
  call i32 %poll()
  br label %look
look:
  %field = getelementptr i64, ptr %table, i64 {stop}
  %flag = load atomic i64, ptr %field monotonic, align 8
  %set = icmp ne i64 %flag, 0
  ret i1 %set
}}

define void @work(ptr %table) {{
  call void @lead(ptr %table, ptr null)
  ret void
}}

define void @lead(ptr %table, ptr %poll) {{
  %counter = getelementptr i64, ptr %table, i64 {next_thread}
  %thread = atomicrmw add ptr %counter, i64 1 monotonic
  %field = getelementptr i64, ptr %table, i64 {scratch}
  %memory = load ptr, ptr %field
  %scratch = getelementptr [{scratch_bytes} x i8], ptr %memory, i64 %thread
  call i1 @play(ptr %table, ptr %scratch, ptr %poll)
  %ended = getelementptr i64, ptr %table, i64 {ended}
  atomicrmw add ptr %ended, i64 1 release
  ret void
}}
"""


def instance_table(
    rows: int, columns: int, arguments: Sequence[Tensor], scratch: Tensor
) -> np.ndarray:
    """What `work` is called with, by one thread for each row of `scratch`."""
    fields = [0] * INSTANCES + [rows * columns, columns, len(scratch), 0, scratch.data_ptr()]
    for tensor in arguments:
        strides = tensor.stride()[:2]
        fields += [tensor.data_ptr(), *(stride * tensor.element_size() for stride in strides)]
    return np.array(fields, dtype=np.int64)


class Worker:
    """`source` is LLVM for the function `work`. Sets of slots or areas are the bits of an int64."""

    def __init__(self, program: Program, plan: Plan, processor: Processor) -> None:
        self._program, self._plan = program, plan
        assembly = self._assembly = Assembly()
        self._memory = Memory(assembly, program, plan, processor)
        self._busy, self._instance, self._claimed, self._key = (self._variable(0) for _ in range(4))
        self._area = Variable(assembly, literal(0))
        self._polling = Polling(assembly)
        self._run()
        self.scratch_bytes = self._memory.scratch_bytes
        self.source = _MODULE.format(
            declarations="\n".join(assembly.declarations),
            functions=functions(assembly, "@play(ptr %table, ptr noalias %scratch, ptr %poll)"),
            next_thread=NEXT_THREAD,
            ended=ENDED,
            stop=STOP,
            scratch=SCRATCH,
            scratch_bytes=self.scratch_bytes,
        )

    def _run(self) -> None:
        assembly, plan, busy = self._assembly, self._plan, self._busy
        going = self._variable(0)

        def all_going() -> Register:
            flags = self._across_slots(plan.test)
            going.set(assembly.apply("and", assembly.bits(flags, plan.slots), busy.get()))
            return assembly.apply("eq", going.get(), busy.get())

        with assembly.repeat(self._fill_slots):
            with assembly.repeat(all_going):
                self._round(plan.phases)
            self._phase(Phase(plan.epilogue), assembly.apply("xor", busy.get(), going.get()))
            busy.set(going.get())

    def _round(self, phases: list[Phase | Repeat]) -> None:
        assembly = self._assembly
        work = [s for phase in phases if isinstance(phase, Phase) for s in phase.body]
        self._polling.count(work, self._plan.slots)
        for phase in assembly.sequence(phases):
            if isinstance(phase, Repeat):
                with (
                    assembly.when(self._any_in(phase.within)) if phase.within else nullcontext(),
                    assembly.repeat(partial(self._any_in, phase.mask)),
                ):
                    self._round(phase.phases)
            elif phase.mask and phase.across_slots:
                with assembly.when(self._any_in(phase.mask)):
                    self._phase(phase, self._busy.get())
            else:
                self._phase(phase, self._slots_in(phase.mask) if phase.mask else self._busy.get())

    def _slots_in(self, mask: Buffer) -> Register:
        bits = self._assembly.bits(self._across_slots(load(mask)), self._plan.slots)
        return self._assembly.apply("and", bits, self._busy.get())

    def _any_in(self, mask: Buffer) -> Register:
        if mask in self._plan.uniform:
            return self._memory.get(mask, literal(0))
        return self._assembly.cast(self._slots_in(mask), torch.bool)

    def _phase(self, phase: Phase, slots: Register) -> None:
        assembly, memory = self._assembly, self._memory
        if phase.across_slots:
            active = assembly.flags(slots, self._plan.slots)
            if phase.mask:
                active = assembly.apply("and", active, self._across_slots(load(phase.mask)))
            write_across(memory, phase.body, phase.mask, active)
        elif self._plan.slots == 1:
            Loops(memory, literal(0), self._polling).block(phase.body)
        elif (found := self._plan.shared_product(phase)) and Reduction(memory, found).groups()[1:]:
            self._area_by_area(Reduction(memory, found), slots)
        else:
            for slot in assembly.set_bits(slots):
                Loops(memory, slot, self._polling).block(phase.body)

    def _area_by_area(self, product: Reduction, slots: Register) -> None:
        assembly, apply, memory = self._assembly, self._assembly.apply, self._memory
        left = Variable(assembly, slots)
        areas = memory.get(memory.areas, literal(0), self._plan.slots)
        with assembly.repeat(partial(self._has_bits, left, 1)):
            area = memory.get(memory.areas, assembly.lowest_bit(left.get()))
            same_area = assembly.bits(apply("eq", areas, area), areas.width)
            sharing = apply("and", same_area, left.get())
            left.set(apply("xor", left.get(), sharing))
            for panel in product.panels():
                waiting = Variable(assembly, sharing)
                for size in product.groups():
                    with (
                        assembly.repeat(partial(self._has_bits, waiting, size)),
                        memory.using_area(area),
                    ):
                        product.write([assembly.pop_bit(waiting) for _ in range(size)], panel)

    def _across_slots(self, value: Expr) -> Register:
        slots = self._plan.slots
        return self._assembly.widen(AcrossSlots(self._memory, all_slots(slots))(value), slots)

    def _has_bits(self, bits: Variable, count: int) -> Register:
        return self._assembly.apply("le", literal(count), self._assembly.count_bits(bits.get()))

    def _fill_slots(self) -> Register:
        """Whether any slot is busy afterwards."""
        assembly, apply, busy = self._assembly, self._assembly.apply, self._busy
        room = Variable(assembly, literal(True, torch.bool))
        # A few instances must not all end up in the slots of one thread.
        share = apply("quot", apply("sub", self._field(INSTANCES), _long(1)), self._field(THREADS))
        count = apply("min", apply("add", share, _long(1)), _long(self._plan.slots))
        usable = apply("sub", apply("shl", _long(1), count), _long(1))
        with assembly.repeat(lambda: apply("and", room.get(), apply("ne", busy.get(), usable))):
            with assembly.when(apply("eq", self._instance.get(), self._claimed.get())):
                self._claim(apply("min", count, self._field(COLUMNS)))
            room.set(apply("lt", self._instance.get(), self._field(INSTANCES)))
            with assembly.when(room.get()):
                slot = assembly.lowest_bit(apply("xor", busy.get(), usable))
                self._locate(slot)
                self._assign_area(slot, room)
                with assembly.when(room.get()):
                    Loops(self._memory, slot, self._polling).block(self._plan.prologue)
                    busy.set(apply("or", busy.get(), self._bit(slot)))
                    self._instance.set(apply("add", self._instance.get(), _long(1)))
        return assembly.cast(busy.get(), torch.bool)

    def _claim(self, unit: Register) -> None:
        """Takes a run of instances. Runs shrink towards the end, so that the threads end together.

        They are multiples of `unit`, which keeps instances that can share an area on one thread.
        """
        assembly, apply = self._assembly, self._assembly.apply
        counter = assembly.name(f"getelementptr i64, ptr %table, i64 {NEXT_INSTANCE}")
        taken = assembly.emit(f"load atomic i64, ptr {counter} monotonic, align 8", torch.int64)
        left = apply("sub", self._field(INSTANCES), taken)
        size = apply("quot", left, apply("mul", self._field(THREADS), _long(4)))
        units = apply("quot", apply("min", size, _long(MAX_CLAIM)), unit)
        size = apply("mul", apply("max", units, _long(1)), unit)
        self._instance.set(
            assembly.emit(f"atomicrmw add ptr {counter}, {size} monotonic", torch.int64)
        )
        self._claimed.set(apply("add", self._instance.get(), size))

    def _locate(self, slot: Register) -> None:
        """Gives the slot the addresses of the next instance's arguments."""
        apply, memory, picks = self._assembly.apply, self._memory, self._program.picks
        row, column = (
            apply(op, self._instance.get(), self._field(COLUMNS)) for op in ("quot", "rem")
        )
        numbers = {buffer: n for n, buffer in enumerate(self._program.arguments)}
        for buffer in sorted(numbers, key=picks.__contains__):
            address, down, along = (
                self._field(ARGUMENTS + 3 * numbers[buffer] + n) for n in range(3)
            )
            own_row = (
                Values(memory, Point(slot))(load(picks[buffer], [const(0)]))
                if buffer in picks
                else row
            )
            offset = apply("add", apply("mul", own_row, down), apply("mul", column, along))
            memory.set(memory.addresses[buffer], slot, apply("add", address, offset))

    def _assign_area(self, slot: Register, room: Variable) -> None:
        """Gives the slot the last instance's area if that suits it, or else a free one, if any."""
        assembly, apply = self._assembly, self._assembly.apply
        memory, plan = self._memory, self._plan
        if plan.key is None:
            return
        key = memory.get(memory.addresses[plan.key], slot)
        with assembly.when(apply("ne", key, self._key.get())):
            free = self._variable(2**plan.areas - 1)
            for other in assembly.set_bits(self._busy.get()):
                others = apply("xor", self._bit(memory.get(memory.areas, other)), _long(-1))
                free.set(apply("and", free.get(), others))
            room.set(assembly.cast(free.get(), torch.bool))
            with assembly.when(room.get()):
                self._key.set(key)
                self._area.set(assembly.lowest_bit(free.get()))
                memory.set(memory.areas, slot, self._area.get())
                Loops(memory, slot, self._polling).block(plan.precompute)
                self._prefetch_next_row(plan.key, key)
        memory.set(memory.areas, slot, self._area.get())

    def _prefetch_next_row(self, buffer: Buffer, address: Register) -> None:
        """In short episodes, waiting for a genome to come from memory takes most of the time."""
        assembly = self._assembly
        down = self._field(ARGUMENTS + 3 * self._program.arguments.index(buffer) + 1)
        row = assembly.name(f"inttoptr {assembly.apply('add', address, down)} to ptr")
        for offset in assembly.counting(min(size_in_bytes(buffer), PREFETCHED_BYTES), LINE_BYTES):
            line = assembly.name(f"getelementptr i8, ptr {row}, {offset}")
            hints = map(literal, (0, 2, 1))  # to read, into the second cache, as data
            assembly.lines.append(assembly.call("llvm.prefetch.p0", "void", f"ptr {line}", *hints))

    def _field(self, number: int) -> Register:
        place = self._assembly.name(f"getelementptr i64, ptr %table, i64 {number}")
        return self._assembly.emit(f"load i64, ptr {place}", torch.int64)

    def _bit(self, position: Register) -> Register:
        return self._assembly.apply("shl", _long(1), self._assembly.cast(position, torch.int64))

    def _variable(self, first: int) -> Variable:
        return Variable(self._assembly, _long(first))


def _long(value: int) -> Register:
    return literal(value, torch.int64)
