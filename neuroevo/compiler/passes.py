"""Makes a traced program lean: less stored, fewer loops, nothing unused."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

from neuroevo.compiler.coalesce import coalesce
from neuroevo.compiler.expr import Buffer, Expr, rewrite, span, substitute, walk
from neuroevo.compiler.printing import Printer
from neuroevo.compiler.program import (
    Block,
    Program,
    Reduce,
    Statement,
    Store,
    all_blocks,
    blocks,
    expressions,
    extent,
    loop_axes,
    map_expressions,
    read_in,
    reads,
    statements,
    writes,
)
from neuroevo.compiler.verifier import verify

MAX_TERMS = 12  # more accumulators than this spill out of the registers
MAX_INLINED_DEPTH = 200
MAX_DISTANCE = 600  # in statements, between reductions that merge; it keeps the search linear


def optimise(program: Program) -> None:
    printing = bool(os.environ.get("NEUROEVO_DEBUG"))
    printer, last = Printer(program), ""
    for stage in _passes(program):
        if printing:
            text = printer.program()
            print(
                f"# after {stage}" + (": no change" if text == last else f"\n{text}"),
                file=sys.stderr,
            )
            last = text
        if printing or os.environ.get("NEUROEVO_VERIFY"):
            verify(program, printer, stage)


def _passes(program: Program) -> Iterator[str]:
    """Runs them, and names each as it ends."""
    yield "tracing"
    _prune(program.body, _needed(program))
    used = read_in(program.body)
    program.constants = {b: table for b, table in program.constants.items() if b in used}
    yield "pruning"
    # Each round can leave more arrays with one reader, and more reductions side by side.
    length = None
    while length != (length := sum(1 for _ in statements(program.body))):
        _inline(program.body)
        yield "inlining"
        for block in all_blocks(program.body):
            _merge_reductions(block)
        yield "merging reductions"
    coalesce(program.body)
    yield "coalescing"


def _needed(program: Program) -> set[Buffer]:
    """The buffers on which an output depends, through data or through control."""
    sources: defaultdict[Buffer, set[Buffer]] = defaultdict(set)

    def visit(block: Block, tests: frozenset[Buffer]) -> None:
        for statement in block:
            for buffer in writes(statement):
                sources[buffer] |= reads(statement) | tests
            for inner in blocks(statement):
                visit(inner, tests | reads(statement))

    visit(program.body, frozenset())
    needed, frontier = set(program.outputs), list(program.outputs)
    while frontier:
        found = sources[frontier.pop()] - needed
        needed |= found
        frontier += found
    return needed


def _prune(block: Block, needed: set[Buffer]) -> None:
    for statement in block:
        for inner in blocks(statement):
            _prune(inner, needed)
        for term in statement.terms if isinstance(statement, Reduce) else ():
            term.position = term.position if term.position in needed else None
    block[:] = [s for s in block if any(blocks(s)) or needed.intersection(writes(s))]


def _inline(body: Block) -> None:
    """Computes an array that only one statement reads inside that statement."""
    readers = Counter(buffer for statement in statements(body) for buffer in reads(statement))
    writers = Counter(buffer for statement in statements(body) for buffer in writes(statement))
    for block in all_blocks(body):
        waiting: dict[Buffer, Store] = {}
        inlined = set()
        for statement in block:
            # Moving a read past a copy would stop the copy from becoming a write in place.
            nested = list(statements([statement]))
            barred = {buffer for inner in nested for buffer in writes(inner)}
            copied = {inner.source for inner in nested if isinstance(inner, Store)}
            for buffer in sorted(reads(statement) & waiting.keys(), key=list(waiting).index):
                producer = waiting.pop(buffer)
                if barred.isdisjoint(producer.value.buffers) and _absorb(statement, producer):
                    inlined.add(producer)
            waiting = {
                buffer: store
                for buffer, store in waiting.items()
                if store.value.buffers.isdisjoint(barred) and store.value.buffers.isdisjoint(copied)
            }
            if isinstance(statement, Store) and statement.whole and statement.buffer.shape:
                once = readers[statement.buffer] == writers[statement.buffer] == 1
                if once and statement.value.depth < MAX_INLINED_DEPTH:
                    waiting[statement.buffer] = statement
        block[:] = [statement for statement in block if statement not in inlined]


def _absorb(reader: Statement, producer: Store) -> bool:
    """Inlines `producer`, unless that would compute any element twice or scatter its reads."""
    if not isinstance(reader, Store | Reduce):
        return False
    axes = loop_axes(reader)
    loads = [
        e for e in walk(*expressions(reader)) if e.op == "load" and e.payload is producer.buffer
    ]
    regular = not axes or all(span(index) for found in loads for index in found.args)
    if not regular or len(loads) * extent(axes) > extent(producer.axes):
        return False

    def computed(found: Expr) -> Expr | None:
        if found.payload is not producer.buffer:
            return None
        return substitute(producer.value, dict(zip(producer.axes, found.args, strict=True)))

    map_expressions(reader, lambda expr: rewrite(expr, "load", computed))
    return True


def _merge_reductions(block: Block) -> None:
    """Puts reductions over the same axes that share work into one loop."""
    position = 0
    while position < len(block):
        first = block[position]
        if isinstance(first, Reduce):
            position = _gather_siblings(block, position, first)
        position += 1


def _gather_siblings(block: Block, position: int, first: Reduce) -> int:
    """Sinks `first` to each sibling, with whatever must follow it. Returns where to go on."""
    independent: Block = []
    dependent: Block = []
    read, written = set(reads(first)), set(writes(first))
    work = _work(first)
    for offset, statement in enumerate(block[position + 1 : position + MAX_DISTANCE], position + 1):
        if blocks(statement) or len(first.terms) >= MAX_TERMS:
            break
        own_reads, own_writes = reads(statement), writes(statement)
        if written & own_reads or (read | written).intersection(own_writes):
            dependent.append(statement)
            read |= own_reads
            written.update(own_writes)
        elif (
            isinstance(statement, Reduce)
            and (statement.axes, statement.over) == (first.axes, first.over)
            and len(first.terms) + len(statement.terms) <= MAX_TERMS
            and work & _work(statement)
        ):
            first.terms += statement.terms
            block[position : offset + 1] = [*independent, first, *dependent]
            return position - 1
        else:
            independent.append(statement)
    return position


def _work(reduce: Reduce) -> set[Expr]:
    loop = frozenset(reduce.axes + reduce.over)
    return {expr for expr in walk(*expressions(reduce)) if expr.args and expr.axes == loop}
