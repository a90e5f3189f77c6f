"""Turns a test of a table's entries, such as `board[cells] > 0`, into a lookup of one bit.

The test runs once on the whole table. Its answers take a thirty-second of the room, so they fit in
registers where the table would need gathers.
"""

import math
from collections.abc import Iterator

import torch

from neuroevo.compiler.cpu.assembly import Assembly, Register, literal, literals
from neuroevo.compiler.cpu.layout import in_panels, padded_shape
from neuroevo.compiler.cpu.lookups import max_entries, row_width
from neuroevo.compiler.cpu.memory import Memory
from neuroevo.compiler.cpu.points import BitTable, Point, Values
from neuroevo.compiler.expr import INDEX, Expr, walk
from neuroevo.compiler.program import Reduce, Store, expressions, extent, loop_axes, power_of_two

ENTRIES_PER_LOOKUP = 4  # up to which testing them all costs less than the gathers
MAX_TESTED = 1024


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
            words = _words(memory, slot, test, entry, size)
            rows = _rows(memory.assembly, words, row_width(memory.processor))
            tables[test] = BitTable(rows, memory.offset(buffer, entry.args))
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


def _words(memory: Memory, slot: Register, test: Expr, entry: Expr, size: int) -> list[Register]:
    """The answers, 32 to an int32."""
    assembly, words = memory.assembly, []
    for first in range(0, size, 32):
        live = min(32, size - first)
        width = max(2, power_of_two(live))
        entries = memory.load(entry.payload, slot, literal(first), "contiguous", width, live)
        answers = Values(memory, Point(slot), {entry: entries})(test)
        words.append(assembly.cast(assembly.bits(answers, live), INDEX))
    return words


def _rows(assembly: Assembly, words: list[Register], width: int) -> list[Register]:
    if width == 1:
        return words
    rows = [literals([0] * width)] * math.ceil(len(words) / width)
    for n, word in enumerate(words):
        rows[n // width] = assembly.insert(rows[n // width], word, n % width)
    return rows
