"""Gives a copy and its source one buffer wherever their lives allow it.

That makes `put` a write in place, and a loop's new state the old one overwritten.
"""

from collections import defaultdict

from neuroevo.compiler.expr import Buffer, Expr, load, rewrite, walk
from neuroevo.compiler.program import (
    Block,
    If,
    Reduce,
    Store,
    While,
    all_blocks,
    blocks,
    expressions,
    map_expressions,
    reads,
    statements,
    writes,
)

Conflicts = defaultdict[Buffer, set[Buffer]]


def coalesce(body: Block) -> None:
    conflicts: Conflicts = defaultdict(set)
    _live_before(body, frozenset(), conflicts)
    groups: dict[Buffer, list[Buffer]] = {}
    for _, target, source in sorted(_copies(body, 0), key=lambda copy: -copy[0]):
        a, b = (groups.get(buffer, [buffer]) for buffer in (target, source))
        clash = any(y in conflicts[x] or x in conflicts[y] for x in a for y in b)
        if a[0] is not b[0] and not clash:
            groups.update(dict.fromkeys(a + b, a + b))
    _rename(body, {buffer: group[0] for buffer, group in groups.items()})


def _copies(block: Block, depth: int) -> list[tuple[int, Buffer, Buffer]]:
    """Each copy of an array, with the number of loops around it."""
    found = []
    for statement in block:
        if isinstance(statement, Store) and statement.buffer.shape and statement.source:
            found.append((depth, statement.buffer, statement.source))
        for inner in blocks(statement):
            found += _copies(inner, depth + isinstance(statement, While))
    return [copy for copy in found if copy[1].space == "local"]


def _live_before(
    block: Block, live: frozenset[Buffer], conflicts: Conflicts | None
) -> frozenset[Buffer]:
    for statement in reversed(block):
        read = frozenset(buffer for buffer in reads(statement) if buffer.shape)
        if isinstance(statement, While):
            # What a round reads before writing it is live all through the loop.
            live |= read | _live_before(statement.body, frozenset(), None)
            if conflicts is not None:
                _live_before(statement.body, live, conflicts)
        elif isinstance(statement, If):
            live = read.union(*(_live_before(side, live, conflicts) for side in blocks(statement)))
        else:
            written = [buffer for buffer in writes(statement) if buffer.shape]
            if conflicts is not None:
                for buffer in written:
                    conflicts[buffer] |= _clobbered(statement, live).union(written) - {buffer}
            whole = isinstance(statement, Reduce) or statement.whole
            live = live.difference(written if whole else ()) | read
    return live


def _clobbered(statement: Store | Reduce, live: frozenset[Buffer]) -> frozenset[Buffer]:
    """The buffers that would be harmed if the statement wrote over them."""
    if isinstance(statement, Reduce):
        return live | reads(statement)
    if statement.source:
        return live - {statement.source}
    loads = (expr for expr in walk(*expressions(statement)) if expr.op == "load")
    return live | {found.payload for found in loads if found.args != statement.indices}


def _rename(body: Block, names: dict[Buffer, Buffer]) -> None:
    def renamed(found: Expr) -> Expr:
        return load(names.get(found.payload, found.payload), found.args)

    for statement in statements(body):
        if not reads(statement).isdisjoint(names):
            map_expressions(statement, lambda expr: rewrite(expr, "load", renamed))
        if isinstance(statement, Store):
            statement.buffer = names.get(statement.buffer, statement.buffer)
        for term in statement.terms if isinstance(statement, Reduce) else ():
            term.buffer = names.get(term.buffer, term.buffer)
            term.position = term.position and names.get(term.position, term.position)
    for block in all_blocks(body):
        block[:] = [s for s in block if not (isinstance(s, Store) and s.source is s.buffer)]
