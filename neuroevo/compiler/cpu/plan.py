"""Arranges a program so that one thread can play several instances at once.

One step of an episode is a long chain, in which each instruction waits for the last. A thread
therefore keeps an instance in each of several *slots*, and takes all of them through the main loop
together. Their scalars lie side by side in one vector, and their chains overlap.

What they compute from one input alone, such as a genome's weights laid out for products, is kept
in a shared *area*, which serves all the slots with that input.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import torch

from neuroevo.compiler.cpu.layout import LANES, size_in_bytes
from neuroevo.compiler.expr import Buffer, Expr, const, load, walk
from neuroevo.compiler.program import (
    Block,
    Program,
    Reduce,
    Statement,
    Store,
    While,
    blocks,
    expressions,
    reads,
    statements,
    writes,
)

NEAR_BYTES = 40_000  # what stays in the nearest cache
FAR_BYTES = 2**18  # what stays in the next one, with room to spare
MIN_ACROSS_SLOTS = 8  # fewer scalar operations than this do not pay for a phase of their own
MIN_SHARED_BYTES = 4096  # of a matrix that is worth loading once for several slots


@dataclass(frozen=True)
class Phase:
    """A part of the main loop: scalars `across_slots`, or else one slot after another."""

    body: Block
    across_slots: bool = False


@dataclass(frozen=True)
class Plan:
    key: Buffer | None  # the input from which `precompute` fills a shared area
    precompute: Block
    prologue: Block
    test: Expr
    phases: list[Phase]
    epilogue: Block
    slots: int = 1
    areas: int = 1

    @cached_property
    def looped(self) -> set[Buffer]:
        return _touched(s for phase in self.phases for s in phase.body) | self.test.buffers

    @cached_property
    def persistent(self) -> set[Buffer]:
        """The locals that outlive their part of the plan. One copy of the others serves all."""
        parts = self.precompute, self.prologue, *(p.body for p in self.phases), self.epilogue
        uses = Counter(buffer for part in parts for buffer in _touched(part))
        uses.update(self.test.buffers)
        return {buffer for buffer, count in uses.items() if count > 1 and buffer.space == "local"}

    @cached_property
    def in_areas(self) -> set[Buffer]:
        return self.persistent & _written(self.precompute)

    @cached_property
    def in_slots(self) -> set[Buffer]:
        scalars = _touched(s for phase in self.phases if phase.across_slots for s in phase.body)
        return (self.persistent | scalars) - self.in_areas

    def shared_product(self, phase: Phase) -> Reduce | None:
        """The phase's one statement, if that is a product with a large matrix in a shared area."""
        return _product(phase.body[0], self.in_areas) if len(phase.body) == 1 else None


def plan(program: Program) -> Plan:
    body = program.body
    loops = [s for s in body if isinstance(s, While) and _all_scalars(s.test.buffers)]
    if not loops:
        return Plan(None, [], body, const(False, torch.bool), [], [])
    main = max(loops, key=lambda loop: sum(1 for _ in statements(loop.body)))
    before, epilogue = body[: body.index(main)], body[body.index(main) + 1 :]
    later = _written([main, *epilogue])
    options = {key: _from_alone(key, program, before, later) for key in program.inputs}
    key = max(options, key=lambda key: _bytes(_written(options[key])))
    precompute = options[key]
    prologue = [statement for statement in before if statement not in precompute]
    parts = (key if precompute else None), precompute, prologue, main.test

    several = Plan(*parts, _phases(main.body, _written(precompute)), epilogue)
    slot = _bytes(several.in_slots & several.persistent & several.looped)
    area = _bytes(several.in_areas & several.looped)
    slots = LANES
    while slots > 1 and slots * slot > FAR_BYTES:
        slots //= 2
    # With one area, a genome's last episode would hold up the next genome's first.
    areas = min(slots, max(NEAR_BYTES // max(area, 1), 2 if area < FAR_BYTES else 1))
    if slots == 1 or not main.test.buffers.isdisjoint(several.in_areas):
        return Plan(*parts, [Phase(main.body)], epilogue)
    return Plan(*parts, several.phases, epilogue, slots, areas)


def _from_alone(key: Buffer, program: Program, block: Block, later: set[Buffer]) -> Block:
    """The statements that can run ahead of `block`, once for all instances with the same `key`."""
    barred = set(later)
    while True:
        known, chosen, count = {key, *program.constants}, [], len(barred)
        read: set[Buffer] = set()
        for statement in block:
            own = _written([statement])
            # A scalar is wanted in each slot's lane, and costs next to nothing.
            array = isinstance(statement, Reduce) or any(buffer.shape for buffer in own)
            ahead = array and not blocks(statement) and reads(statement) <= known
            if ahead and own.isdisjoint(barred | read) and all(b.space == "local" for b in own):
                chosen.append(statement)
                known |= own
            else:
                barred |= own
                read |= _read([statement])
        if len(barred) == count:
            return chosen


def _phases(body: Block, in_areas: set[Buffer]) -> list[Phase]:
    """Runs each statement as early as it can, in phases that are by turns across_slots and not."""
    levels: defaultdict[int, Block] = defaultdict(list)
    last_write: Counter[Buffer] = Counter()
    last_use: Counter[Buffer] = Counter()
    for statement in body:
        read, written = _read([statement]), _written([statement])
        level = max([0, *(last_write[b] for b in read), *(last_use[b] for b in written)])
        across_slots = isinstance(statement, Store) and _all_scalars(read | written)
        level += (level % 2 == 0) != (across_slots and read.isdisjoint(in_areas))
        levels[level].append(statement)
        for buffer in read | written:
            last_use[buffer] = max(last_use[buffer], level)
        for buffer in written:
            last_write[buffer] = level

    phases: list[Phase] = []
    for level, block in sorted(levels.items()):
        if level % 2 == 0 and (_work(block) >= MIN_ACROSS_SLOTS or level == max(levels)):
            phases.append(Phase(block, across_slots=True))
            continue
        for statement in block:
            # The processor looks only so far ahead, so a chain that ends a phase overlaps best.
            follows = (
                phases
                and not phases[-1].across_slots
                and not isinstance(phases[-1].body[-1], Reduce)
            )
            if not follows or _product(statement, in_areas):
                phases.append(Phase([]))
            phases[-1].body.append(statement)
    return phases


def _product(statement: Statement, in_areas: set[Buffer]) -> Reduce | None:
    if not isinstance(statement, Reduce) or not statement.axes:
        return None
    # Slots in one loop take the rounds that any of them needs, which must not harm the others.
    if statement.guard and not _skips_zeros(statement.terms[0].value):
        return None
    matrices = (buffer for buffer in reads(statement) & in_areas if len(buffer.shape) > 1)
    return (
        statement if any(size_in_bytes(matrix) >= MIN_SHARED_BYTES for matrix in matrices) else None
    )


def _skips_zeros(guarded: Expr) -> bool:
    guard, product, _ = guarded.args
    if product.op != "mul" or product.args[1].op != "load":
        return False
    signal, finite = product.args[0], product.args[1].payload.finite
    return finite is not None and guard is signal.ne(0) | ~load(finite)


def _all_scalars(buffers: Iterable[Buffer]) -> bool:
    return all(buffer.space == "local" and not buffer.shape for buffer in buffers)


def _work(block: Block) -> int:
    return sum(bool(e.args) for e in walk(*(e for s in block for e in expressions(s))))


def _read(block: Block) -> set[Buffer]:
    return {buffer for statement in statements(block) for buffer in reads(statement)}


def _written(block: Block) -> set[Buffer]:
    return {buffer for statement in statements(block) for buffer in writes(statement)}


def _touched(block: Iterable[Statement]) -> set[Buffer]:
    return _read(whole := list(block)) | _written(whole)


def _bytes(buffers: Iterable[Buffer]) -> int:
    return sum(map(size_in_bytes, buffers))
