"""Reads small tables in registers, by shuffles, which is several times faster than a gather."""

from collections.abc import Iterator
from functools import partial

import torch

from neuroevo.compiler.cpu.assembly import Assembly, Register, literal
from neuroevo.compiler.cpu.processor import Processor
from neuroevo.compiler.expr import INDEX

MAX_ENTRIES = {16: 512, 8: 32, 1: 8}  # that are worth it, by the entries in a row


def row_width(processor: Processor) -> int:
    """How many entries lie in a register that one instruction can pick from."""
    return 16 if processor.has("avx512f") else 8 if processor.has("avx2") else 1


def max_entries(processor: Processor) -> int:
    return MAX_ENTRIES[row_width(processor)]


def look_up(assembly: Assembly, rows: list[Register], at: Register) -> Register:
    """The entries `at`, among `rows` of int32s that have the processor's `row_width`."""
    at, width = assembly.freeze(at), rows[0].width
    if width == 1:
        return assembly.widen(_chosen(assembly, rows, at, 1), at.width)
    if at.width > width:
        halves = (assembly.shuffle(at, range(n, n + at.width // 2)) for n in (0, at.width // 2))
        return assembly.join(*(look_up(assembly, rows, half) for half in halves))
    index = assembly.shuffle(at, [n % at.width for n in range(width)])
    if width == 8:
        pick = partial(assembly.call, "llvm.x86.avx2.permd", index.type)
        calls, covered = [pick(row, index) for row in rows], 8
    else:
        pick = partial(assembly.call, "llvm.x86.avx512.vpermi2var.d.512", index.type)
        calls, covered = [pick(a, index, b) for a, b in _pairs(rows)], 32
    found = [assembly.emit(call, INDEX, width) for call in calls]
    return assembly.shuffle(_chosen(assembly, found, index, covered), range(at.width))


def _chosen(assembly: Assembly, options: list[Register], index: Register, each: int) -> Register:
    """The option that covers `index`, if they cover so many entries `each`."""
    while len(options) > 1:
        high = assembly.cast(assembly.apply("and", index, literal(each)), torch.bool)
        options, each = [assembly.select(high, b, a) for a, b in _pairs(options)], 2 * each
    return options[0]


def _pairs(values: list[Register]) -> Iterator[tuple[Register, Register]]:
    """An odd one out is paired with itself."""
    return zip(values[::2], [*values[1::2], values[-1]], strict=False)
