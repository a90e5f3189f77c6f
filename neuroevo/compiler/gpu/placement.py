"""Decides what lives in registers, how many warps play an episode, and each statement's tile."""

import itertools
import math
from collections import Counter
from dataclasses import replace

from neuroevo.compiler.expr import Buffer, Expr, flat_index, linear, load, walk
from neuroevo.compiler.gpu.layout import LANES, MAX_BLOCK, WARPS, Layout, padded
from neuroevo.compiler.gpu.rounds import Spread
from neuroevo.compiler.gpu.sharing import Sharing
from neuroevo.compiler.program import (
    Program,
    Reduce,
    Store,
    While,
    expressions,
    extent,
    loop_axes,
    power_of_two,
    read_in,
    reads,
    row_major,
    statements,
    writes,
    written_in,
)

# Weights aside, an array of over MAX_BLOCK elements lives in memory. So does one of over:
MAX_TABLE = 128  # for a table, where to reach one element takes work on all of them
MAX_TILED = 64  # if read tile by tile, for the same reason
WEIGHT_REGISTERS = 168  # of a thread's 255
ROUND_OPS = 256  # about what a thread does in one round of a tiled loop
SECTOR = 8  # floats that memory hands over at once
LINE_BYTES = 128


class Placement:
    """A buffer's variable holds its values if it lives in registers, and else a pointer."""

    def __init__(self, program: Program, spreads: bool = True) -> None:
        """Its `program` is the one to generate. Unless it `spreads`, no warps part in it."""
        sharing = Sharing(program, spreads)
        self.warps = sharing.warps(_warps(program))
        self.program = program = sharing.program(self.warps)
        self.names = {buffer: f"argument{n}" for n, buffer in enumerate(program.arguments)}
        self.names |= {buffer: f"local{n}" for n, buffer in enumerate(program.locals)}
        work = _work(program)
        self.spreads = [s for s in statements(program.body) if isinstance(s, Spread)]
        apart = [statement for loop in self.spreads for statement in loop.body]
        self._apart, read_apart = set(statements(apart)), read_in(apart)
        results = {buffer for loop in self.spreads for buffer in loop.results}
        self._each_warps = written_in(apart) - results
        # A warp on its own cannot reach the registers of another.
        weights = [b for b in _weights(program) if b not in read_apart or _elements(b) <= MAX_BLOCK]

        tables = _tables(program)
        self._registers = {
            buffer
            for buffer in program.locals
            if _elements(buffer) <= (MAX_TABLE if buffer in tables else MAX_BLOCK)
        } - results
        left = WEIGHT_REGISTERS
        for buffer in sorted(weights, key=_elements):
            if (left := left - self.register_layout(buffer).registers(buffer.shape)) >= 0:
                self._registers.add(buffer)
        while tiled := {buffer for statement in work for buffer in self._read_by_tiles(statement)}:
            self._registers -= tiled
        self._finite = _finite_flags(work, self._registers.intersection(weights))

        self.scratch_offsets: dict[Buffer, int] = {}
        self.scratch_bytes = 0
        for buffer in program.locals:
            if not self.in_registers(buffer):
                self.scratch_offsets[buffer] = self.scratch_bytes
                self.scratch_bytes += self.warp_bytes(buffer) * self.warps or _bytes(buffer)

    def warp_bytes(self, buffer: Buffer) -> int:
        """From one warp's copy in memory to the next one's; 0 if they all share one."""
        return _bytes(buffer) if buffer in self._each_warps else 0

    def in_registers(self, buffer: Buffer) -> bool:
        return buffer in self._registers

    def register_layout(self, buffer: Buffer) -> Layout:
        return _register_layout(buffer, self.warps)

    def tile(self, statement: Store | Reduce) -> Layout:
        """Over a reduction's or a memory write's axes. Where it is shorter, they are looped."""
        axes, kept = loop_axes(statement), len(statement.axes)
        covering = [a for a in _accesses(statement) if len(axes) > 1 and a.axes == set(axes)]
        for access in sorted(covering, key=lambda access: -_elements(access.payload)):
            if self.in_registers(access.payload) and _covers(access, axes):
                return self.register_layout(access.payload).permuted(
                    [*map(access.args.index, axes)]
                )

        # With threads along the results, a reduction needs no word between them.
        order, most = [*reversed(range(kept)), *reversed(range(kept, len(axes)))], LANES
        for access in covering:
            if kept < len(axes) and not self.in_registers(access.payload):
                strides, _ = linear(flat_index(access.args, row_major(access.payload.shape)))
                if kept and extent(axes) > 2 * MAX_BLOCK and strides.get(axes[-1]) == 1:
                    order, most = [order[kept], *order[:kept], *order[kept + 1 :]], SECTOR
                    break
        shape = padded(axis.size for axis in axes)
        large, together = math.prod(shape) > MAX_BLOCK, statement not in self._apart
        layout = Layout.deal(shape, self.warps if large and together else 1, order, most)
        if not large:
            return layout

        ops = sum(expr.axes == set(axes) for expr in walk(*expressions(statement)))
        room = min(64, max(4, power_of_two(ROUND_OPS // max(1, ops) + 1) // 2))
        whole = math.prod(shape[:kept]) <= MAX_BLOCK  # so that the result can go to registers
        tiled = []
        for dimension, size in enumerate(shape):
            rows = size // layout.threads(dimension)
            rows = rows if whole and dimension < kept else min(rows, room)
            room = max(1, room // rows)
            tiled.append(rows * layout.threads(dimension))
        return replace(layout, shape=tiled)

    def only_saves_reads(self, guard: Expr, product: Expr) -> bool:
        """Whether `guard` merely skips the zero inputs of a layer that is in registers anyway."""
        return product.op == "mul" and any(
            product.args[1].payload is matrix and guard is product.args[0].ne(0) | ~load(finite)
            for finite, matrix in self._finite.items()
        )

    def _read_by_tiles(self, statement: Store | Reduce) -> set[Buffer]:
        if isinstance(statement, Store) and self.in_registers(statement.buffer):
            return set()
        pairs = zip(loop_axes(statement), self.tile(statement).shape, strict=True)
        looped = {axis for axis, size in pairs if size < axis.size}
        read = {access.payload for access in _accesses(statement) if access.axes & looped}
        return {buffer for buffer in read & self._registers if _elements(buffer) > MAX_TILED}


def _register_layout(buffer: Buffer, warps: int) -> Layout:
    """Every warp has its own copy of a small array, and so need not wait for the others."""
    order = list(reversed(range(len(buffer.shape))))
    return Layout.deal(padded(buffer.shape), warps if _elements(buffer) > MAX_BLOCK else 1, order)


def _work(program: Program) -> list[Store | Reduce]:
    return [s for s in statements(program.body) if isinstance(s, Store | Reduce)]


def _tables(program: Program) -> set[Buffer]:
    """Arrays that are indexed by data, and unchanging flat ones that are read as matrices."""
    changing = written_in([s for s in program.body if isinstance(s, While)])
    return {
        access.payload
        for statement in _work(program)
        for access in _accesses(statement)
        for index in access.args
        if index.buffers or (len(index.axes) > 1 and access.payload not in changing)
    }


def _weights(program: Program) -> list[Buffer]:
    """The matrices that are written once, and then only reduced as a whole, in a loop."""
    work, loops = _work(program), [s for s in statements(program.body) if isinstance(s, While)]
    repeated = {buffer for loop in loops for s in statements(loop.body) for buffer in reads(s)}
    writers = Counter(buffer for statement in work for buffer in writes(statement))
    unfit = {
        access.payload
        for statement in work
        for access in _loads(statement)
        if not (isinstance(statement, Reduce) and _covers(access, loop_axes(statement)))
    }
    return [
        s.buffer
        for s in program.body
        if isinstance(s, Store) and s.whole and s.buffer.space == "local"
        if len(s.axes) > 1 and s.buffer.dtype.is_floating_point
        if writers[s.buffer] == 1 and s.buffer in repeated - unfit
    ]


def _finite_flags(work: list[Store | Reduce], matrices: set[Buffer]) -> dict[Buffer, Buffer]:
    """Each scalar that says whether all of one of the `matrices` is finite, with that matrix."""
    return {
        term.buffer: access.payload
        for statement in work
        if isinstance(statement, Reduce) and not statement.axes
        for term, access in itertools.product(statement.terms, _loads(statement))
        if access.payload in matrices
        and term.op == "and"
        and term.value is (abs(access) < math.inf)
    }


def _warps(program: Program) -> int:
    """As few as hold the weights, since each warp repeats all that is not a large array."""
    work, weights = _work(program), _weights(program)
    plays = any(isinstance(statement, While) for statement in statements(program.body))
    largest = 0 if plays else max((extent(loop_axes(statement)) for statement in work), default=0)
    for warps in WARPS:
        held = sum(
            _register_layout(b, warps).registers(b.shape) * b.dtype.itemsize // 4 for b in weights
        )
        if max(held, largest // (LANES * warps)) <= WEIGHT_REGISTERS:
            break
    return warps


def _elements(buffer: Buffer) -> int:
    return math.prod(padded(buffer.shape))


def _bytes(buffer: Buffer) -> int:
    return -(-math.prod(buffer.shape) * buffer.dtype.itemsize // LINE_BYTES) * LINE_BYTES


def _loads(statement: Store | Reduce) -> list[Expr]:
    return [expr for expr in walk(*expressions(statement)) if expr.op == "load" and expr.args]


def _accesses(statement: Store | Reduce) -> list[Expr]:
    written = [load(statement.buffer, statement.indices)] if isinstance(statement, Store) else []
    return _loads(statement) + written


def _covers(access: Expr, axes: tuple[Expr, ...]) -> bool:
    """Whether each of the buffer's elements is read once, with one of `axes` for each index."""
    plain = len(access.args) == len(axes) and set(access.args) == set(axes)
    return plain and tuple(index.size for index in access.args) == access.payload.shape
