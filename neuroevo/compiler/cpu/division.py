"""Divides the main loop's work into what runs across all slots, and what runs slot by slot.

A jump would take a branch's statements out of the vector, so a branch or loop that gains most from
staying in it becomes a *mask*, which holds in the slots that take it. The others stay *jumps*.
"""

import math

from neuroevo.compiler.cpu.interleaving import ROUNDS, Interleaver, is_plain
from neuroevo.compiler.cpu.layout import LANES
from neuroevo.compiler.cpu.uniform import fixed_tables, uniform_scalars
from neuroevo.compiler.expr import Buffer, Expr, axes_of, const, load, rewrite
from neuroevo.compiler.program import (
    Block,
    If,
    Program,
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
    statements,
    written_in,
)

JUMP = 20  # what a mispredicted jump costs, in operations
# A mask pays while the work that stays in each slot is at most so many times the rest.
BRANCH_RATIO, LOOP_RATIO = 8, 1


class Division:
    def __init__(self, program: Program, main: While, precompute: Block, slots: int) -> None:
        self.in_areas, self._slots = written_in(precompute), slots
        around = [statement for statement in program.body if statement is not main]
        outside = read_in(around) | written_in(around) | reads(main)
        fixed = fixed_tables(set(program.constants), precompute)
        shared = {*program.arguments, *self.in_areas}
        interleaver = Interleaver(around, main.body, shared, slots)
        controls = [s for s in statements(main.body) if isinstance(s, If | While)]
        self.jumps: set[Statement] = set()
        # Each jump takes statements out of the vector, and may thereby make another one.
        count = None
        while count != (count := len(self.jumps)):
            self.uniform = fixed | uniform_scalars(main.body, fixed, outside, self.jumps)
            self._choice = interleaver.choose(self.uniform, self.jumps)
            self._costs: dict[Statement, tuple[float, float]] = {}
            self.jumps.update([s for s in controls if not self._is_masked(s)])
        chosen = self._choice.interleaved
        self.copies = {
            buffer: Buffer(() if buffer.shape == (1,) else buffer.shape, buffer.dtype)
            for buffer in (*program.arguments, *program.locals)
            if buffer in chosen and buffer in shared
        }
        self.interleaved = {b for b in (*chosen - shared, *self.copies.values()) if b.shape}

    def copying(self) -> Block:
        """What each episode runs ahead of the main loop, to fill the `copies`."""
        return [
            assign(copy, load(buffer, axes_of(copy.shape) or [const(0)] * len(buffer.shape)))
            for buffer, copy in self.copies.items()
        ]

    def from_copies(self, expr: Expr) -> Expr:
        def copied(found: Expr) -> Expr | None:
            copy = self.copies.get(found.payload)
            return load(copy, found.args[: len(copy.shape)]) if copy else None

        return expr if expr.buffers.isdisjoint(self.copies) else rewrite(expr, "load", copied)

    def is_across(self, statement: Statement) -> bool:
        """Whether it runs across slots, unless it lies within a jump."""
        uniform = isinstance(statement, Store) and statement.buffer in self.uniform
        return uniform or statement in self._choice.costs or self.is_plain(statement)

    def is_plain(self, statement: Statement) -> bool:
        return is_plain(statement, self.in_areas)

    def _is_masked(self, statement: If | While) -> bool:
        if statement in self.jumps:
            return False
        across, own = self._inner_cost(statement)
        own *= LANES / self._slots
        if isinstance(statement, If):
            return own <= BRANCH_RATIO * (across + JUMP)
        return own <= LOOP_RATIO * across

    def _inner_cost(self, statement: If | While) -> tuple[float, float]:
        costs = [self._cost(inner) for block in blocks(statement) for inner in block]
        return sum(across for across, _ in costs), sum(own for _, own in costs)

    def _cost(self, statement: Statement) -> tuple[float, float]:
        """The operations that a slot saves by running across slots, and those that it does not."""
        if statement not in self._costs:
            cost: tuple[float, float]
            if isinstance(statement, If | While):
                rounds = ROUNDS if isinstance(statement, While) else 1
                across, own = (rounds * cost for cost in self._inner_cost(statement))
                cost = (across + JUMP, own) if self._is_masked(statement) else (0, across + own)
            elif statement in self._choice.costs:
                alone, together = self._choice.costs[statement]
                cost = max(alone - together / self._slots, 0), together / self._slots
            elif self.is_across(statement):
                cost = operations([statement]), 0
            else:
                vectors = math.ceil(extent(loop_axes(statement)) / LANES)
                cost = 0, (1 + operations([statement])) * vectors
            self._costs[statement] = cost
        return self._costs[statement]
