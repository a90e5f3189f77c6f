"""Chooses the small arrays that are *interleaved*, and the statements that run across slots.

An interleaved array keeps each element of all slots side by side. Work on it then wastes no lanes,
however short it is, and one element is as easy to reach as a scalar. A statement pays in gathers
for each array that lies the other way, so the cheapest choice for all of them is a minimum cut.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from neuroevo.compiler.cpu.lanes import ACROSS_LANES_COST, reduce_lane, store_lanes, vector_count
from neuroevo.compiler.cpu.layout import access
from neuroevo.compiler.expr import Buffer, Expr, load, walk
from neuroevo.compiler.program import (
    Block,
    If,
    Reduce,
    Statement,
    Store,
    While,
    blocks,
    expressions,
    extent,
    loop_axes,
    reads,
    statements,
    writes,
)

MAX_ELEMENTS = 512  # of an interleaved array, and of the loops of a statement across slots
# Elements of a shared array, of which each episode makes an interleaved copy. Larger weights are
# as quick where they are, and copying them slows short episodes.
MAX_COPIED = 240
MAX_WRITTEN_OUT = 1500  # operations in all the rounds of a reduction
MAX_SELECTED = 16  # elements among which a slot's own is found by selects, and not by a gather
ROUNDS = 8  # a guess, for any loop
STEPS = 600  # and for the main loop
# In operations:
GATHER, SCATTER = 80, 120
STATEMENT = 3  # to find a slot's buffers, and to wait for what the last statement stored
# The shares of the slots that are guessed to need a statement: at all, and in a branch or loop.
BUSY, IN_BRANCH, IN_LOOP = 0.75, 0.25, 0.75


@dataclass(frozen=True)
class Choice:
    interleaved: set[Buffer]
    costs: dict[Statement, tuple[float, float]]  # of those across slots: in one slot, and in all


class Interleaver:
    """`shared` buffers lie in areas or in the caller's memory, so can only be copied."""

    def __init__(self, around: Block, body: Block, shared: set[Buffer], slots: int) -> None:
        self._around, self._body, self._shared, self._slots = around, body, shared, slots
        self._plain = {s for s in statements(body) if is_plain(s, shared)}
        self._lanes: dict[Statement, Expr | None] = {}

    def choose(self, uniform: set[Buffer], jumps: set[Statement]) -> Choice:
        """Each slot runs `jumps` alone."""
        gains = defaultdict[Hashable, float](float)
        links = defaultdict[Hashable, Counter[Hashable]](Counter)
        costs: dict[Statement, tuple[float, float]] = {}
        visits = _visits(self._body, STEPS, BUSY, uniform, jumps)
        open_to_choice = [visit for visit in visits if visit[0] not in self._plain]
        for statement, times, share in open_to_choice:
            if not share or (together := self._across_cost(statement, uniform)) is None:
                continue
            alone = self._slot_cost(statement)
            costs[statement] = alone, together
            gains[statement] += times * (alone * share * self._slots - together)
            for place, count, price in self._places(statement):
                if place.payload in uniform or not _is_uniform(place, uniform):
                    continue
                if self._may_interleave(place.payload):
                    links[statement][place.payload] += round(times * count * price)
                elif place.payload.shape:
                    gains[statement] -= times * count * price
        wanted = {buffer for own in links.values() for buffer in own if isinstance(buffer, Buffer)}
        for buffer in dict.fromkeys(b for own in links.values() for b in own):
            if isinstance(buffer, Buffer) and buffer in self._shared:
                gains[buffer] -= math.prod(buffer.shape) * SCATTER
        wanted -= self._shared
        around = _visits(self._around, 1, 0, set(), set())
        for statement, times, share in (*open_to_choice, *around):
            if wanted.isdisjoint([*reads(statement), *writes(statement)]):
                continue
            lane, slots = self._lane(statement), self._slots * (share or BUSY)
            for place, _, price in self._places(statement):
                if lane and lane in place.axes and place.payload in wanted:
                    cost = round(times * slots * vector_count(loop_axes(statement), lane) * price)
                    if statement in costs:
                        links[place.payload][statement] += cost
                    else:
                        gains[place.payload] -= cost
        chosen = _best_side({node: round(gain) for node, gain in gains.items()}, links)
        return Choice(
            {node for node in chosen if isinstance(node, Buffer)},
            {statement: cost for statement, cost in costs.items() if statement in chosen},
        )

    def _may_interleave(self, buffer: Buffer) -> bool:
        if buffer in self._shared:
            return math.prod(buffer.shape) <= MAX_COPIED
        return bool(buffer.shape) and math.prod(buffer.shape) <= MAX_ELEMENTS

    def _across_cost(self, statement: Store | Reduce, uniform: set[Buffer]) -> float | None:
        """For all slots, if its arrays are interleaved. None if it is too large."""
        if (rounds := extent(loop_axes(statement))) > MAX_ELEMENTS:
            return None
        work = [expr for expr in walk(*expressions(statement)) if expr.args]
        if isinstance(statement, Reduce) and extent(statement.over) * len(work) > MAX_WRITTEN_OUT:
            return None
        cost = rounds + sum(
            (rounds if expr.axes else 1) for expr in work if not expr.buffers <= uniform
        )
        for place, count, price in self._places(statement):
            if not _is_uniform(place, uniform):
                size = math.prod(place.payload.shape)
                cost += count * (min(price, 3 * size) if size <= MAX_SELECTED else price)
        return cost

    def _slot_cost(self, statement: Store | Reduce) -> float:
        lane, axes = self._lane(statement), loop_axes(statement)
        vectors = vector_count(axes, lane) if lane else 1
        cost = STATEMENT + vectors
        for expr in walk(*expressions(statement)):
            gathered = expr.op == "load" and access(expr.payload, expr.args, lane) == "scattered"
            cost += bool(expr.args) * (vectors if expr.axes else 1) * (8 if gathered else 1)
        if isinstance(statement, Reduce) and lane in statement.over:
            cost += extent(statement.axes) * len(statement.terms) * ACROSS_LANES_COST
        return cost

    def _lane(self, statement: Store | Reduce) -> Expr | None:
        if statement not in self._lanes:
            if isinstance(statement, Reduce):
                self._lanes[statement] = reduce_lane(statement)
            else:
                self._lanes[statement] = store_lanes(statement)[0] if statement.axes else None
        return self._lanes[statement]

    @staticmethod
    def _places(statement: Store | Reduce) -> Iterator[tuple[Expr, int, int]]:
        """Each element that is read or written, how often, and the price of doing so by lanes."""
        for expr in walk(*expressions(statement)):
            if expr.op == "load":
                yield expr, extent(loop_axes(statement)) if expr.axes else 1, GATHER
        indices = statement.indices if isinstance(statement, Store) else statement.axes
        for buffer in writes(statement):
            yield load(buffer, indices), extent(statement.axes), SCATTER


def is_plain(statement: Statement, shared: set[Buffer]) -> bool:
    """Whether it stores a scalar made of scalars, which is safe in any slot at any time."""
    if not isinstance(statement, Store) or statement.indices:
        return False
    return not any(buffer.shape or buffer in shared for buffer in reads(statement))


def _is_uniform(place: Expr, uniform: set[Buffer]) -> bool:
    return all(index.buffers <= uniform for index in place.args)


def _visits(
    block: Block, times: float, share: float, uniform: set[Buffer], jumps: set[Statement]
) -> Iterator[tuple[Store | Reduce, float, float]]:
    """Each statement, how often it runs, and in what share of the slots at once, or else 0."""
    for statement in block:
        if not isinstance(statement, If | While):
            yield statement, times, share
            continue
        rounds, taking = (ROUNDS, IN_LOOP) if isinstance(statement, While) else (0.5, IN_BRANCH)
        taking = 0 if statement in jumps else 1 if reads(statement) <= uniform else taking
        for inner in blocks(statement):
            yield from _visits(inner, times * rounds, share * taking, uniform, jumps)


def _best_side(
    gains: dict[Hashable, int], links: defaultdict[Hashable, Counter[Hashable]]
) -> set[Hashable]:
    """The least set with the greatest sum of `gains`, less the `links` that lead out of it.

    Gains flow along the links to pay off losses. The set is what a gain that is left can reach.
    """
    chosen: set[Hashable] = set()
    for start in gains:
        while gains[start] > 0 and start not in chosen:
            before: dict[Hashable, Hashable] = {start: start}
            queue, end = deque([start]), start
            while queue and gains.get(end := queue.popleft(), 0) >= 0:
                for node, room in links[end].items():
                    if room > 0 and node not in before and node not in chosen:
                        before[node] = end
                        queue.append(node)
            if gains.get(end, 0) >= 0:
                chosen.update(before)
                break
            path, node = [], end
            while node is not start:
                path.append((before[node], node))
                node = before[node]
            flow = min(gains[start], -gains[end], *(links[a][b] for a, b in path))
            gains[start] -= flow
            gains[end] += flow
            for a, b in path:
                links[a][b] -= flow
                links[b][a] += flow
    return chosen
