"""Splits the main loop into phases, each of which runs across all slots or slot by slot.

No statement's arithmetic changes, and what is computed outside its mask is never used, so no result
or guard changes either.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import torch

from neuroevo.compiler.cpu.division import Division
from neuroevo.compiler.cpu.layout import size_in_bytes
from neuroevo.compiler.cpu.order import written_out
from neuroevo.compiler.expr import Buffer, Expr, load, select
from neuroevo.compiler.program import (
    Block,
    If,
    Program,
    Reduce,
    Statement,
    Store,
    While,
    assign,
    expressions,
    operations,
    read_in,
    reads,
    statements,
    writes,
    written_in,
)

MIN_SHARED_BYTES = 4096  # of a matrix that is worth loading once for several slots
# In operations:
MIN_ACROSS_SLOTS = 8  # fewer scalar ones do not pay for a phase of their own
MIN_SKIPPED = 48  # fewer do not pay for asking whether any slot wants them


@dataclass(frozen=True)
class Phase:
    """Stores `across_slots`, or else one slot after another. Only slots in `mask` need it."""

    body: Block
    across_slots: bool = False
    mask: Buffer | None = None


@dataclass(frozen=True)
class Repeat:
    """An inner loop of all slots together, which goes on while `mask` holds in any.

    If the mask is uniform, the loop is for the slots `within` another.
    """

    mask: Buffer
    phases: list[Phase | Repeat]
    within: Buffer | None = None


@dataclass(frozen=True)
class _Step:
    statement: Statement | Repeat
    mask: Buffer | None
    across_slots: bool


def flattened(phases: Iterable[Phase | Repeat]) -> Iterator[Phase]:
    for phase in phases:
        yield from flattened(phase.phases) if isinstance(phase, Repeat) else [phase]


class Scheduler:
    def __init__(self, program: Program, main: While, division: Division) -> None:
        self._division, self._uses = division, _uses(program.body)
        before = program.body[: program.body.index(main)]
        self._defined_under: dict[Buffer, Buffer | None] = dict.fromkeys(written_in(before))
        # The masks will join them, and the tests that those are made from.
        self.temporaries = list(division.copies.values())
        self.uniform = set(division.uniform)

    def phases(self, body: Block) -> list[Phase | Repeat]:
        return self._schedule(list(self._steps(body, None)))

    def _steps(self, block: Block, mask: Buffer | None) -> Iterator[_Step]:
        for statement in block:
            if isinstance(statement, Store | Reduce) or statement in self._division.jumps:
                for buffer in written_in([statement]):
                    self._defined_under.setdefault(buffer, None if buffer.shape else mask)
                across_slots = self._division.is_across(statement)
                if across_slots and isinstance(statement, Reduce):
                    yield from (_Step(store, mask, True) for store in written_out(statement))
                else:
                    yield _Step(statement, mask, across_slots)
            elif isinstance(statement, If):
                test, then, otherwise = (self._temporary() for _ in range(3))
                yield from self._steps([assign(test, statement.test)], mask)
                yield _narrowing(then, mask, load(test))
                yield _narrowing(otherwise, mask, ~load(test))
                # The costlier side overwrites the other's results, so skipping it moves nothing.
                sides = (statement.then, then), (statement.otherwise, otherwise)
                for side in sorted(sides, key=lambda side: operations(side[0])):
                    yield from self._under(*side)
            elif reads(statement) <= self.uniform:
                self.uniform.add(going := self._temporary())
                yield (testing := _Step(assign(going, statement.test), mask, True))
                steps = [*self._steps(statement.body, mask), testing]
                yield _Step(Repeat(going, self._schedule(steps), mask), mask, True)
            else:
                first, again, going = (self._temporary() for _ in range(3))
                yield from self._steps([assign(first, statement.test)], mask)
                yield _narrowing(going, mask, load(first))
                steps = [*self._under([*statement.body, assign(again, statement.test)], going)]
                steps.append(_narrowing(going, going, load(again)))
                yield _Step(Repeat(going, self._schedule(steps)), None, True)

    def _under(self, block: Block, mask: Buffer) -> Iterator[_Step]:
        # Arrays share buffers, so one is a block's own only if nothing else touches it.
        for buffer, count in _uses(block).items():
            if buffer.shape and count == self._uses[buffer]:
                self._defined_under[buffer] = mask
        return self._steps(block, mask)

    def _temporary(self) -> Buffer:
        self.temporaries.append(Buffer((), torch.bool))
        return self.temporaries[-1]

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
            else:
                body = [step.statement]
            read, written = read_in(body) | ({step.mask} if step.mask else set()), written_in(body)
            level = max([0, *(last_write[b] for b in read), *(last_use[b] for b in written)])
            level += (level % 2 == 0) != step.across_slots
            levels[level].append(step)
            for buffer in read | written:
                last_use[buffer] = max(last_use[buffer], level)
            for buffer in written:
                last_write[buffer] = level
        return levels

    def _fills_a_phase(self, steps: list[_Step]) -> bool:
        body = [step.statement for step in steps if not isinstance(step.statement, Repeat)]
        written = written_in(body)
        # Masks and uniform scalars are written once for all slots, and arrays are laid out for it.
        needed = not (written <= self._defined_under.keys() and written.isdisjoint(self.uniform))
        needed |= any(buffer.shape for buffer in written | read_in(body))
        return needed or len(body) < len(steps) or operations(body) >= MIN_ACROSS_SLOTS

    def _across_slots(self, steps: list[_Step], phases: list[Phase | Repeat]) -> None:
        for mask, group in groupby(steps, lambda step: step.mask):
            own = [step.statement for step in group]
            stores = [statement for statement in own if isinstance(statement, Store)]
            # An index is in range only in the slots that need it.
            plain = mask and all(map(self._division.is_plain, stores))
            skipped = None if plain and operations([*stores]) < MIN_SKIPPED else mask
            for statement in own:
                if isinstance(statement, Repeat):
                    phases.append(statement)
                    continue
                assert isinstance(statement, Store)
                # What is defined under a mask is read only under it.
                buffer = statement.buffer
                value, *indices = map(self._division.from_copies, expressions(statement))
                if mask and buffer not in self.uniform and self._defined_under[buffer] is not mask:
                    value = select(load(mask), value, load(buffer, indices))
                _extend(phases, Phase([Store(buffer, tuple(indices), value)], True, skipped))

    def _slot_by_slot(self, steps: list[_Step], phases: list[Phase | Repeat]) -> None:
        for step in steps:
            assert not isinstance(step.statement, Repeat)
            phase = Phase([step.statement], False, step.mask)
            if shared_product(step.statement, self._division.in_areas):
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
    return _Step(assign(new, load(mask) & test if mask else test), None, True)


def _uses(block: Block) -> Counter[Buffer]:
    return Counter(b for s in statements(block) for b in (*reads(s), *writes(s)))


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
