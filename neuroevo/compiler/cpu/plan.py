"""Arranges a program so that one thread can play several instances at once.

One step of an episode is a long chain, in which each instruction waits for the last. A thread
therefore keeps an instance in each of several *slots*, and takes all of them through the main loop
together. Their scalars lie side by side in one vector, and their chains overlap.

What they compute from one input alone, such as a genome's weights laid out for products, is kept
in a shared *area*, which serves all the slots with that input.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch

from neuroevo.compiler.cpu.division import Division
from neuroevo.compiler.cpu.layout import LANES, size_in_bytes
from neuroevo.compiler.cpu.phases import (
    Phase,
    Repeat,
    Scheduler,
    flattened,
    shared_product,
)
from neuroevo.compiler.expr import Buffer, Expr, const
from neuroevo.compiler.program import (
    Block,
    Program,
    Reduce,
    While,
    blocks,
    read_in,
    reads,
    statements,
    written_in,
)

NEAR_BYTES = 40_000  # what stays in the nearest cache
FAR_BYTES = 2**18  # what stays in the next one, with room to spare


@dataclass(frozen=True)
class Plan:
    key: Buffer | None  # the input from which `precompute` fills a shared area
    precompute: Block
    prologue: Block
    test: Expr
    phases: list[Phase | Repeat]
    epilogue: Block
    temporaries: list[Buffer] = field(default_factory=list)  # beside the program's own locals
    uniform: set[Buffer] = field(default_factory=set)  # the same in all slots
    interleaved: set[Buffer] = field(default_factory=set)
    slots: int = 1
    areas: int = 1

    @cached_property
    def looped(self) -> set[Buffer]:
        return _touched(flattened(self.phases)) | self.test.buffers

    @cached_property
    def persistent(self) -> set[Buffer]:
        """The locals that outlive their part of the plan. One copy of the others serves all."""
        around = map(Phase, (self.precompute, self.prologue, self.epilogue))
        uses = Counter(b for part in (*around, *flattened(self.phases)) for b in _touched([part]))
        uses.update(self.test.buffers)
        return {buffer for buffer, count in uses.items() if count > 1 and buffer.space == "local"}

    @cached_property
    def in_areas(self) -> set[Buffer]:
        return self.persistent & written_in(self.precompute)

    @cached_property
    def in_slots(self) -> set[Buffer]:
        across = _touched(phase for phase in flattened(self.phases) if phase.across_slots)
        own = self.persistent | {buffer for buffer in across if buffer.space == "local"}
        return own - self.in_areas - self.uniform

    def shared_product(self, phase: Phase) -> Reduce | None:
        """The phase's one statement, if that is a product with a large matrix in a shared area."""
        return shared_product(phase.body[0], self.in_areas) if len(phase.body) == 1 else None


def plan(program: Program) -> Plan:
    body = program.body
    loops = [s for s in body if isinstance(s, While) and _all_scalars(s.test.buffers)]
    if not loops:
        return Plan(None, [], body, const(False, torch.bool), [], [])
    main = max(loops, key=lambda loop: sum(1 for _ in statements(loop.body)))
    before, epilogue = body[: body.index(main)], body[body.index(main) + 1 :]
    later = written_in([main, *epilogue])
    options = {key: _from_alone(key, program, before, later) for key in program.inputs}
    key = max(options, key=lambda key: _bytes(written_in(options[key])))
    precompute = options[key]
    prologue = [statement for statement in before if statement not in precompute]
    alone = Plan(
        key if precompute else None, precompute, prologue, main.test, [Phase(main.body)], epilogue
    )

    def scheduled(slots: int) -> Plan:
        division = Division(program, main, precompute, slots)
        scheduler = Scheduler(program, main, division)
        return replace(
            alone,
            prologue=prologue + division.copying(),
            phases=scheduler.phases(main.body),
            temporaries=scheduler.temporaries,
            uniform=scheduler.uniform,
            interleaved=division.interleaved,
            slots=slots,
        )

    several = scheduled(LANES)
    slot = _bytes(several.in_slots & several.persistent & several.looped)
    area = _bytes(several.in_areas & several.looped)
    slots = LANES
    while slots > 1 and slots * slot > FAR_BYTES:
        slots //= 2
    # With one area, a genome's last episode would hold up the next genome's first.
    areas = min(slots, max(NEAR_BYTES // max(area, 1), 2 if area < FAR_BYTES else 1))
    if slots == 1 or not main.test.buffers.isdisjoint(several.in_areas):
        return alone
    return replace(several if slots == LANES else scheduled(slots), areas=areas)


def _from_alone(key: Buffer, program: Program, block: Block, later: set[Buffer]) -> Block:
    """The statements that can run ahead of `block`, once for all instances with the same `key`."""
    barred = set(later)
    while True:
        known, chosen, count = {key, *program.constants}, [], len(barred)
        read: set[Buffer] = set()
        for statement in block:
            own = written_in([statement])
            # A scalar is wanted in each slot's lane, and costs next to nothing.
            array = isinstance(statement, Reduce) or any(buffer.shape for buffer in own)
            ahead = array and not blocks(statement) and reads(statement) <= known
            if ahead and own.isdisjoint(barred | read) and all(b.space == "local" for b in own):
                chosen.append(statement)
                known |= own
            else:
                barred |= own
                read |= read_in([statement])
        if len(barred) == count:
            return chosen


def _all_scalars(buffers: Iterable[Buffer]) -> bool:
    return all(buffer.space == "local" and not buffer.shape for buffer in buffers)


def _touched(phases: Iterable[Phase]) -> set[Buffer]:
    touched: set[Buffer] = set()
    for phase in phases:
        touched.update(
            read_in(phase.body), written_in(phase.body), [phase.mask] if phase.mask else ()
        )
    return touched


def _bytes(buffers: Iterable[Buffer]) -> int:
    return sum(map(size_in_bytes, buffers))
