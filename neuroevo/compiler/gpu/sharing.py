"""Decides how many warps share a long step, and which loops' rounds are dealt out to them."""

import math
from dataclasses import replace

from neuroevo.compiler.expr import walk
from neuroevo.compiler.gpu.layout import LANES, MAX_BLOCK, WARPS, padded
from neuroevo.compiler.gpu.rounds import counted_loops
from neuroevo.compiler.program import (
    Block,
    If,
    Program,
    Reduce,
    Statement,
    Store,
    While,
    expressions,
    loop_axes,
)

# All in a warp's instructions, roughly.
LONG_STEP = 2000  # a shorter one is left to one warp, so that the GPU holds the most episodes
MEETING = 60  # for warps to exchange their results
COMBINING = 8  # for lanes to do so
SHORTER = 0.75  # what twice the warps must make of a step, since each repeats the rest of it
ROUNDS = 4  # of a loop whose count depends on the episode
RARELY = 0.1  # how often a branch is taken, unless it is an agent's own


class Sharing:
    def __init__(self, program: Program, spreads: bool = True) -> None:
        """Unless it `spreads`, warps share only the work on large arrays."""
        self._program, self._rounds, self._spreads = program, counted_loops(program), spreads
        loops = [s for s in program.body if isinstance(s, While) and s not in self._rounds]
        self._step = [s for loop in loops for s in loop.body] or program.body
        self._costs: dict[tuple[Statement, int, bool], float] = {}

    def warps(self, least: int) -> int:
        warps = least
        while warps < WARPS[-1] and (cost := self.step(warps)) > LONG_STEP:
            if self.step(2 * warps) > SHORTER * cost:
                break
            warps *= 2
        return warps

    def step(self, warps: int) -> float:
        return self._cost(self._step, warps)

    def program(self, warps: int) -> Program:
        """With a `Spread` for each outermost loop that gains from it."""

        def rewritten(statement: Statement) -> Block:
            match statement:
                case While() if self._gains(statement, warps):
                    return self._rounds[statement].spread(statement)
                case While():
                    return [replace(statement, body=block(statement.body))]
                case If():
                    return [If(statement.test, block(statement.then), block(statement.otherwise))]
            return [statement]

        def block(statements: Block) -> Block:
            return [new for statement in statements for new in rewritten(statement)]

        return replace(self._program, body=block(self._program.body))

    def _gains(self, loop: While, warps: int) -> bool:
        return warps > 1 and self._when_spread(loop, warps) < self._in_turn(loop, warps, False)

    def _when_spread(self, loop: While, warps: int) -> float:
        rounds = self._rounds.get(loop)
        if not self._spreads or not rounds or rounds.results is None:
            return math.inf
        return math.ceil(rounds.count / warps) * self._cost(loop.body, 1, True) + MEETING

    def _in_turn(self, loop: While, warps: int, own: bool) -> float:
        rounds = self._rounds.get(loop)
        own = own or bool(rounds and rounds.results is not None)
        return (rounds.count if rounds else ROUNDS) * self._cost(loop.body, warps, own)

    def _cost(self, block: Block, warps: int, own: bool = False) -> float:
        """`own` is for the work of one agent, which skips only what it does not need."""
        for statement in block:
            if (statement, warps, own) not in self._costs:
                self._costs[statement, warps, own] = self._cost_of(statement, warps, own)
        return sum(self._costs[statement, warps, own] for statement in block)

    def _cost_of(self, statement: Statement, warps: int, own: bool) -> float:
        match statement:
            case While() if self._gains(statement, warps):
                return self._when_spread(statement, warps)
            case While():
                return self._in_turn(statement, warps, own)
            case If():
                then = self._cost(statement.then, warps, own) * (1 if own else RARELY)
                return max(then, self._cost(statement.otherwise, warps, own))
        return _work(statement, warps)


def _work(statement: Store | Reduce, warps: int) -> float:
    def elements(axes: frozenset) -> int:
        return math.prod(padded(axis.size for axis in axes))

    shared = warps > 1 and elements(frozenset(loop_axes(statement))) > MAX_BLOCK
    threads = LANES * (warps if shared else 1)
    parts = [expr.axes for expr in walk(*expressions(statement)) if expr.args]
    work = sum(math.ceil(elements(axes) / threads) for axes in parts)
    return work + COMBINING * isinstance(statement, Reduce) + MEETING * shared
