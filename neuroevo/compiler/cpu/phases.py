"""Splits the main loop into phases: scalars across all slots, and the rest slot by slot.

A jump would take a branch's scalars out of the vector, so a branch or loop that is mostly scalar
work becomes a *mask*, which holds in the slots that take it. No statement's arithmetic changes, and
only scalars are computed outside their mask, so no result or guard does either.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import torch

from neuroevo.compiler.cpu.layout import LANES, size_in_bytes
from neuroevo.compiler.expr import Buffer, Expr, load, select
from neuroevo.compiler.program import (
    Block,
    If,
    Reduce,
    Statement,
    Store,
    While,
    assign,
    blocks,
    extent,
    loop_axes,
    operations,
    read_in,
    reads,
    written_in,
)

MIN_SHARED_BYTES = 4096  # of a matrix that is worth loading once for several slots
# In operations:
MIN_ACROSS_SLOTS = 8  # fewer scalar ones do not pay for a phase of their own
MIN_SKIPPED = 48  # fewer do not pay for asking whether any slot wants them
JUMP = 20  # what a mispredicted jump costs
# A mask pays while the work on arrays is at most so many times that on scalars, with all slots.
BRANCH_RATIO, LOOP_RATIO = 8, 1
ROUNDS = 8  # a guess, for any loop


@dataclass(frozen=True)
class Phase:
    """Scalars `across_slots`, or else one slot after another. Only slots in `mask` need it."""

    body: Block
    across_slots: bool = False
    mask: Buffer | None = None


@dataclass(frozen=True)
class Repeat:
    """An inner loop of all slots together, which goes on while `mask` holds in any."""

    mask: Buffer
    phases: list[Phase | Repeat]


@dataclass(frozen=True)
class _Step:
    statement: Statement | Repeat
    mask: Buffer | None


def flattened(phases: Iterable[Phase | Repeat]) -> Iterator[Phase]:
    for phase in phases:
        yield from flattened(phase.phases) if isinstance(phase, Repeat) else [phase]


class Scheduler:
    """`before` is what runs ahead of the main loop."""

    def __init__(self, before: Block, in_areas: set[Buffer], slots: int) -> None:
        self._in_areas, self._slots = in_areas, slots
        self._defined_under: dict[Buffer, Buffer | None] = dict.fromkeys(written_in(before))
        self._costs: dict[Statement, tuple[int, int]] = {}
        self.temporaries: list[Buffer] = []  # the masks, and the tests that they are made from

    def phases(self, body: Block) -> list[Phase | Repeat]:
        return self._schedule(list(self._steps(body, None)))

    def _steps(self, block: Block, mask: Buffer | None) -> Iterator[_Step]:
        for statement in block:
            if isinstance(statement, If) and self._is_masked(statement):
                test, then, otherwise = (self._temporary() for _ in range(3))
                yield from self._steps([assign(test, statement.test)], mask)
                yield _narrowing(then, mask, load(test))
                yield _narrowing(otherwise, mask, ~load(test))
                yield from self._steps(statement.then, then)
                yield from self._steps(statement.otherwise, otherwise)
            elif isinstance(statement, While) and self._is_masked(statement):
                first, again, going = (self._temporary() for _ in range(3))
                yield from self._steps([assign(first, statement.test)], mask)
                yield _narrowing(going, mask, load(first))
                steps = [*self._steps([*statement.body, assign(again, statement.test)], going)]
                steps.append(_narrowing(going, going, load(again)))
                yield _Step(Repeat(going, self._schedule(steps)), None)
            else:
                for buffer in written_in([statement]):
                    self._defined_under.setdefault(buffer, mask)
                yield _Step(statement, mask)

    def _temporary(self) -> Buffer:
        self.temporaries.append(Buffer((), torch.bool))
        return self.temporaries[-1]

    def _is_scalar(self, statement: Statement) -> bool:
        if not isinstance(statement, Store):
            return False
        used = reads(statement) | {statement.buffer}
        return all_scalars(used) and used.isdisjoint(self._in_areas)

    def _is_masked(self, statement: If | While) -> bool:
        scalars, arrays = self._inner_cost(statement)
        arrays *= LANES // self._slots
        if isinstance(statement, If):
            return arrays <= BRANCH_RATIO * (scalars + JUMP)
        return arrays <= LOOP_RATIO * scalars

    def _inner_cost(self, statement: If | While) -> tuple[int, int]:
        costs = [self._cost(inner) for block in blocks(statement) for inner in block]
        return sum(scalars for scalars, _ in costs), sum(arrays for _, arrays in costs)

    def _cost(self, statement: Statement) -> tuple[int, int]:
        """The operations that can run across slots, and those that cannot."""
        if statement not in self._costs:
            if isinstance(statement, If | While):
                rounds = ROUNDS if isinstance(statement, While) else 1
                scalars, arrays = (rounds * cost for cost in self._inner_cost(statement))
                masked = self._is_masked(statement)
                cost = (scalars + JUMP, arrays) if masked else (0, scalars + arrays)
            elif self._is_scalar(statement):
                cost = operations([statement]), 0
            else:
                vectors = math.ceil(extent(loop_axes(statement)) / LANES)
                cost = 0, (1 + operations([statement])) * vectors
            self._costs[statement] = cost
        return self._costs[statement]

    def _schedule(self, steps: list[_Step]) -> list[Phase | Repeat]:
        phases: list[Phase | Repeat] = []
        levels = self._levels(steps)
        for level, own in sorted(levels.items()):
            if level % 2 == 0 and (level == max(levels) or self._fills_a_phase(own)):
                self._across_slots(own, phases)
            else:
                self._slot_by_slot(own, phases)
        return phases

    def _levels(self, steps: list[_Step]) -> dict[int, list[_Step]]:
        """Each step as early as it can run. Even levels can run across slots."""
        levels: defaultdict[int, list[_Step]] = defaultdict(list)
        last_write: Counter[Buffer] = Counter()
        last_use: Counter[Buffer] = Counter()
        for step in steps:
            if isinstance(step.statement, Repeat):
                body = [s for phase in flattened([step.statement]) for s in phase.body]
                across_slots = True
            else:
                body, across_slots = [step.statement], self._is_scalar(step.statement)
            read, written = read_in(body) | ({step.mask} if step.mask else set()), written_in(body)
            level = max([0, *(last_write[b] for b in read), *(last_use[b] for b in written)])
            level += (level % 2 == 0) != across_slots
            levels[level].append(step)
            for buffer in read | written:
                last_use[buffer] = max(last_use[buffer], level)
            for buffer in written:
                last_write[buffer] = level
        return levels

    def _fills_a_phase(self, steps: list[_Step]) -> bool:
        body = [step.statement for step in steps if not isinstance(step.statement, Repeat)]
        masking = not written_in(body) <= self._defined_under.keys()
        return masking or len(body) < len(steps) or operations(body) >= MIN_ACROSS_SLOTS

    def _across_slots(self, steps: list[_Step], phases: list[Phase | Repeat]) -> None:
        for mask, group in groupby(steps, lambda step: step.mask):
            own = [step.statement for step in group]
            stores = [statement for statement in own if isinstance(statement, Store)]
            skipped = mask if mask and operations([*stores]) >= MIN_SKIPPED else None
            for statement in own:
                if isinstance(statement, Repeat):
                    phases.append(statement)
                    continue
                assert isinstance(statement, Store)
                # What is defined under a mask is read only under it.
                if mask and self._defined_under[statement.buffer] is not mask:
                    old = load(statement.buffer)
                    statement = assign(statement.buffer, select(load(mask), statement.value, old))
                _extend(phases, Phase([statement], True, skipped))

    def _slot_by_slot(self, steps: list[_Step], phases: list[Phase | Repeat]) -> None:
        for step in steps:
            assert not isinstance(step.statement, Repeat)
            phase = Phase([step.statement], False, step.mask)
            if shared_product(step.statement, self._in_areas):
                phases.append(phase)
            else:
                _extend(phases, phase)


def _extend(phases: list[Phase | Repeat], new: Phase) -> None:
    last = phases[-1] if phases else None
    if (
        isinstance(last, Phase)
        and (last.across_slots, last.mask) == (new.across_slots, new.mask)
        # The processor looks only so far ahead, so a chain that ends a phase overlaps best.
        and not isinstance(last.body[-1], Reduce)
    ):
        last.body.extend(new.body)
    else:
        phases.append(new)


def _narrowing(new: Buffer, mask: Buffer | None, test: Expr) -> _Step:
    return _Step(assign(new, load(mask) & test if mask else test), None)


def shared_product(statement: Statement, in_areas: set[Buffer]) -> Reduce | None:
    """The statement, if it is a product with a large matrix in a shared area."""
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


def all_scalars(buffers: Iterable[Buffer]) -> bool:
    return all(buffer.space == "local" and not buffer.shape for buffer in buffers)
