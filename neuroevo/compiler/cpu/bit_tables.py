"""Turns a test of a table's entries, such as `board[cells] > 0`, into a lookup of one bit.

The test runs once on the whole table. Its answers take a thirty-second of the room, so they fit in
registers where the table would need gathers.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch

from neuroevo.compiler.cpu.assembly import Assembly, Register, literal, literals
from neuroevo.compiler.cpu.layout import in_panels, padded_shape
from neuroevo.compiler.cpu.lookups import max_entries, row_width
from neuroevo.compiler.cpu.memory import Memory
from neuroevo.compiler.cpu.order import fold
from neuroevo.compiler.cpu.points import BitTable, Point, Values
from neuroevo.compiler.expr import INDEX, Expr, walk
from neuroevo.compiler.program import Reduce, Store, expressions, extent, loop_axes, power_of_two

ENTRIES_PER_LOOKUP = 4  # up to which testing them all costs less than the gathers
MAX_TESTED = 1024
STRIPES = 8

Answers = Callable[[int, int, int], Register]  # from an entry on: the vector's width, and its live


def bit_tables(
    memory: Memory, slot: Register, statement: Store | Reduce, lane: Expr
) -> dict[Expr, BitTable]:
    """For each of the statement's tests that gains by it."""
    tables = {}
    for test, entry in _tests(statement):
        buffer = entry.payload
        size = math.prod(padded_shape(buffer))
        most = min(MAX_TESTED, 32 * max_entries(memory.processor))
        if (
            size <= min(most, ENTRIES_PER_LOOKUP * extent(loop_axes(statement)))
            and memory.access(buffer, entry.args, lane) == "scattered"
            and not (
                memory.permutable(buffer) or memory.is_interleaved(buffer) or in_panels(buffer)
            )
        ):
            answers = partial(_answers, memory, slot, test, entry)
            width, at = row_width(memory.processor), memory.offset(buffer, entry.args)
            # AVX2 has no mask registers, and takes long to move bits out of a vector and back.
            laid_out = _striped if width == STRIPES else partial(_packed, width)
            tables[test] = laid_out(memory.assembly, answers, size, at)
    return tables


def _tests(statement: Store | Reduce) -> Iterator[tuple[Expr, Expr]]:
    """The largest bools that vary only through one load, each with that load."""
    sources: dict[Expr, Expr | None] = {}
    for expr in walk(*expressions(statement)):
        if expr.axes:
            below = {sources[arg] for arg in expr.args if arg.axes}
            plain = len(below) == 1 and expr.op != "iterate"
            sources[expr] = expr if expr.op == "load" else below.pop() if plain else None
    seen, stack = set(), list(expressions(statement))
    while stack:
        if (expr := stack.pop()) not in seen and expr.axes:
            seen.add(expr)
            if expr.dtype == torch.bool and (entry := sources[expr]):
                yield expr, entry
            else:
                stack += expr.args


def _answers(
    memory: Memory, slot: Register, test: Expr, entry: Expr, first: int, width: int, live: int
) -> Register:
    entries = memory.load(entry.payload, slot, literal(first), "contiguous", width, live)
    return Values(memory, Point(slot), {entry: entries})(test)


def _striped(assembly: Assembly, answers: Answers, size: int, at: Expr) -> BitTable:
    """Entries go round the lanes of a row, and each round takes the next lower bit."""
    rounds = [
        assembly.select(
            answers(first, STRIPES, min(STRIPES, size - first)),
            literal(1 << 31 - n % 32),
            literal(0),
        )
        for n, first in enumerate(range(0, size, STRIPES))
    ]
    either = partial(assembly.apply, "or")
    rows = [fold(either, rounds[n : n + 32]) for n in range(0, len(rounds), 32)]
    if len(rows) == 1:  # where a shuffle reads only the bits that name a lane
        return BitTable(rows, at, at >> 3)
    return BitTable(rows, (at >> 8) * STRIPES + (at & 7), (at >> 3) & 31)


def _packed(width: int, assembly: Assembly, answers: Answers, size: int, at: Expr) -> BitTable:
    """Entries fill one int32 after another, from its lowest bit."""
    words = []
    for first in range(0, size, 32):
        live = min(32, size - first)
        flags = answers(first, max(2, power_of_two(live)), live)
        words.append(assembly.cast(assembly.bits(flags, live), INDEX))
    return BitTable(_rows(assembly, words, width), at >> 5, (at ^ -1) & 31)


def _rows(assembly: Assembly, words: list[Register], width: int) -> list[Register]:
    if width == 1:
        return words
    rows = [literals([0] * width)] * math.ceil(len(words) / width)
    for n, word in enumerate(words):
        rows[n // width] = assembly.insert(rows[n // width], word, n % width)
    return rows
