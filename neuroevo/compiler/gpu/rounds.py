"""Finds the loops whose rounds do not depend on each other, as those of `each` over agents."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from neuroevo.compiler.expr import (
    INDEX,
    Buffer,
    Expr,
    axis,
    const,
    linear,
    load,
    rewrite,
    select,
    walk,
)
from neuroevo.compiler.program import (
    Block,
    Program,
    Reduce,
    Statement,
    Store,
    Term,
    While,
    all_blocks,
    assign,
    expressions,
    reads,
    statements,
    writes,
    written_in,
)

MAX_ROUNDS = 4096  # that are counted out

Values = dict[Buffer, Expr]  # of scalars


@dataclass(eq=False)
class Spread(While):
    """A loop whose rounds may run in any order, or at once. Each ends by adding 1 to `round`."""

    round: Buffer
    results: frozenset[
        Buffer
    ]  # each round has its own part of these. All else it writes is its own


@dataclass(frozen=True)
class Rounds:
    """What is known of a loop with a fixed count."""

    count: int
    counters: dict[Buffer, tuple[int, int]]  # each one's first value and step
    results: frozenset[Buffer] | None = None  # if the rounds are independent
    fault: Buffer | None = None  # which keeps the number of the first guard that fails

    def counters_at(self, number: Expr) -> Values:
        pairs = self.counters.items()
        return {own: number.to(own.dtype) * step + first for own, (first, step) in pairs}

    def spread(self, loop: While) -> Block:
        """Statements that do what the loop does."""
        assert self.results is not None
        number = load(Buffer((), INDEX))
        before: Block = [assign(number.payload, const(0))]
        body: Block = [*(assign(*one) for one in self.counters_at(number).items()), *loop.body]
        after: Block = [assign(*one) for one in self.counters_at(const(self.count)).items()]
        results = self.results
        if self.fault:
            earlier, first = load(Buffer((), INDEX)), load(Buffer((), INDEX))
            faults, over = Buffer((self.count,), INDEX), axis(-1, self.count)
            failed = select(load(faults, [over]).ne(0), over, self.count - 1)
            before.append(assign(earlier.payload, load(self.fault)))
            body = [assign(self.fault, earlier), *body, Store(faults, (number,), load(self.fault))]
            after.append(Reduce((), (over,), [Term("min", failed, first.payload)]))
            after.append(assign(self.fault, load(faults, [first])))
            results |= {faults}
        body.append(assign(number.payload, number + 1))
        return [*before, Spread(number < self.count, body, number.payload, results), *after]


def counted_loops(program: Program) -> dict[While, Rounds]:
    uses = Counter(buffer for statement in statements(program.body) for buffer in _used(statement))
    found = {}
    for block in all_blocks(program.body):
        for place, loop in enumerate(block):
            if isinstance(loop, While) and (rounds := _rounds(loop, block[:place], uses)):
                found[loop] = rounds
    return found


def _rounds(loop: While, before: Block, uses: Counter[Buffer]) -> Rounds | None:
    firsts: Values = {}
    for statement in before:
        for own in written_in([statement]):
            firsts.pop(own, None)
        if isinstance(statement, Store) and not statement.indices and statement.value.op == "const":
            firsts[statement.buffer] = statement.value
    written = written_in(loop.body)
    firsts = {own: value for own, value in firsts.items() if own in written}
    *moments, lasts = _scalars(loop.body, firsts)
    counters = {}
    for own in (own for own in firsts if own in lasts and not own.dtype.is_floating_point):
        terms, step = linear(lasts[own])
        if terms == {load(own): 1}:
            counters[own] = firsts[own].payload, step
    rounds, going = Rounds(0, counters), firsts
    for count in range(MAX_ROUNDS):
        if (test := _given(loop.test, going)).op != "const":
            return None
        if not test.payload:
            break
        now = rounds.counters_at(const(count))
        going = {own: _given(lasts[own], now) for own in reads(loop) & lasts.keys()}
    else:
        return None

    rounds = Rounds(count, counters)
    inside = Counter(buffer for statement in statements([loop]) for buffer in _used(statement))
    shared = {own for own in written - counters.keys() if inside[own] < uses[own]}
    # The flag that `While` tests is set before the loop, and used nowhere else.
    read_inside = {own for statement in statements(loop.body) for own in reads(statement)}
    shared -= {own for own in reads(loop) - read_inside if uses[own] == inside[own] + 1}
    faults = [own for own in shared if _keeps_first_fault(own, loop.body)]
    results = frozenset(shared.difference(faults[:1]))
    places = _places(loop.body, moments, results)
    if any(own.space != "local" for own in written) or not all(
        any(_differs(indices, rounds) for indices in zip(*places[own], strict=True))
        for own in results
    ):
        return rounds
    return Rounds(count, counters, results, next(iter(faults), None))


def _scalars(body: Block, firsts: Values) -> Iterator[Values]:
    """Ahead of each statement and at the end: those that follow from the round's first values."""
    values = {own: load(own) for own in firsts}
    for statement in body:
        yield values
        new, known = {}, reads(statement) <= values.keys()
        if known and isinstance(statement, Store) and not statement.indices:
            new[statement.buffer] = _given(statement.value, values)
        stale = written_in([statement])
        values = {own: value for own, value in values.items() if own not in stale} | new
    yield values


def _places(
    body: Block, moments: list[Values], results: frozenset[Buffer]
) -> defaultdict[Buffer, set[tuple[Expr | None, ...]]]:
    """The indices of every access, in terms of the round's first values; None where unknown."""
    places = defaultdict[Buffer, set[tuple[Expr | None, ...]]](set)
    for outer, values in zip(body, moments, strict=True):
        stale = set() if isinstance(outer, Store) else written_in([outer])
        known = values.keys() - stale
        for statement in statements([outer]):
            accesses = [expr for expr in walk(*expressions(statement)) if expr.op == "load"]
            if isinstance(statement, Store):
                accesses.append(load(statement.buffer, statement.indices))
            elif isinstance(statement, Reduce):
                accesses += [load(own, statement.axes) for own in writes(statement)]
            for access in (access for access in accesses if access.payload in results):
                places[access.payload].add(
                    tuple(_given(i, values) if i.buffers <= known else None for i in access.args)
                )
    return places


def _differs(indices: tuple[Expr | None, ...], rounds: Rounds) -> bool:
    """Whether all accesses have one index here, and it is another number in each round."""
    index, *others = set(indices)
    if others or index is None:
        return False
    values = {_given(index, rounds.counters_at(const(n))) for n in range(rounds.count)}
    return len(values) == rounds.count and all(value.op == "const" for value in values)


def _keeps_first_fault(buffer: Buffer, body: Block) -> bool:
    """Whether it is only ever set while it is 0, as by `Builder.guard`, and is not read."""

    def is_guard(statement: Statement) -> bool:
        if not (isinstance(statement, Store) and statement.buffer is buffer):
            return False
        if statement.value.op != "select":
            return False
        test, number, kept = statement.value.args
        wrong = test.args[0] if test.op == "and" else const(1).ne(0)
        expected = wrong & kept.eq(0)
        plain = buffer not in wrong.buffers and number.op == "const"
        return plain and kept is load(buffer) and test is expected

    users = (statement for statement in statements(body) if buffer in _used(statement))
    return not buffer.shape and buffer.dtype == INDEX and all(map(is_guard, users))


def _used(statement: Statement) -> frozenset[Buffer]:
    return reads(statement).union(writes(statement))


def _given(expr: Expr, values: Mapping[Buffer, Expr]) -> Expr:
    return rewrite(expr, "load", lambda found: values.get(found.payload))
