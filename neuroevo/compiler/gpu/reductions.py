"""One term of a reduction: running totals in each thread, which are combined at the end."""

from dataclasses import replace

import torch

from neuroevo.compiler.expr import INDEX
from neuroevo.compiler.gpu.layout import Layout
from neuroevo.compiler.gpu.source import (
    Source,
    bitcast,
    cast,
    extreme,
    integer_twin,
    operation,
    scalar,
    spread,
)
from neuroevo.compiler.gpu.tiles import Tile
from neuroevo.compiler.program import Reduce, Term

CHAIN = 8  # products that are added to a total one after another, each in one instruction
_NOWHERE = 2**31 - 1


class Totals:
    def __init__(self, source: Source, reduce: Reduce, term: Term, layout: Layout) -> None:
        self._source, self._reduce, self._term = source, reduce, term
        self._dtype = term.value.dtype
        self._sums_floats = term.op == "add" and self._dtype.is_floating_point
        # Adding -0.0 changes nothing, not even a sign, so it compiles to nothing.
        self._identity = -0.0 if self._sums_floats else term.identity.payload
        self.value = term.value.args[1] if reduce.guard else term.value
        self._sums_products = self._sums_floats and self.value.op == "mul"
        rows = layout.shape[-1] // layout.threads(-1)
        self._chain = min(CHAIN, rows) if self._sums_products else 1
        self._layout = replace(layout, shape=[*layout.shape[:-1], layout.shape[-1] // self._chain])
        self._best = source.let(source.full(self._identity, self._dtype, self._layout))
        self._place = source.let(source.full(0, INDEX, layout)) if term.position else None

    def add(self, tile: Tile) -> None:
        source, term, best, place = self._source, self._term, self._best, self._place
        counted = " & ".join(filter(None, [*tile.inside(self._reduce.over), tile.wanted]))
        if self._sums_products:
            operands = [*map(tile.value, self.value.args), *filter(None, [counted])]
            for a, b, *test in zip(*(self._cut(x, tile.layout) for x in operands), strict=True):
                total = f"tl.fma({a}, {b}, {best})"
                source.write(
                    f"{best} = " + (f"tl.where({test[0]}, {total}, {best})" if test else total)
                )
            return
        value = tile.value(self.value)
        if counted:
            identity = source.constant(scalar(self._identity, self._dtype))
            value = source.let(f"tl.where({counted}, {value}, {identity})")
        if place:
            stays = f"({value} {'>=' if term.op == 'min' else '<='} {best}) | ({best} != {best})"
            source.write(
                f"{place} = tl.where({stays}, {place}, {tile.value(self._reduce.over[0])})"
            )
        if term.op in ("min", "max"):
            source.write(f"{best} = {extreme(term.op, best, value)}")
        else:
            source.write(f"{best} = {operation(term.op, self._dtype, best, value)}")

    def result(self) -> str:
        op, dtype = self._term.op, self._dtype
        if dtype.itemsize < 4:
            return self._source.let(cast(self._combined(cast(self._best, INDEX)), dtype))
        if op in ("min", "max") and dtype.is_floating_point:
            return self._float_extreme()
        return self._source.let(self._combined(self._best) + " + 0.0" * self._sums_floats)

    def position(self, result: str) -> str:
        kept, best = len(self._reduce.axes), self._best
        result = spread(result, range(kept), kept + 1) if kept else result
        reached = f"({best} == {result}) | ({best} != {best})"
        return self._source.let(f"tl.min(tl.where({reached}, {self._place}, {_NOWHERE}), {kept})")

    def _cut(self, value: str, layout: Layout) -> list[str]:
        """Pieces along the last dimension, each the shape of the totals. No data moves."""
        source, (*others, length) = self._source, layout.shape
        pieces = [source.let(source.filled(value, layout))]
        order = [*range(len(others)), len(others) + 1, len(others)]
        while len(pieces) < self._chain:
            wholes, pieces, length = pieces, [], length // 2
            for whole in wholes:
                halves = source.new_name(), source.new_name()
                paired = f"tl.permute(tl.reshape({whole}, {[*others, 2, length]}), {order})"
                source.write(f"{', '.join(halves)} = tl.split({paired})")
                pieces += halves
        return [source.moved(piece, layout) for piece in pieces]

    def _combined(self, block: str) -> str:
        op = self._term.op
        function = {"add": "sum", "and": "min", "or": "max", "mul": "reduce"}.get(op, op)
        for dimension in reversed(range(len(self._reduce.axes), len(self._layout.shape))):
            block = f"tl.{function}({block}, {dimension}{', multiply' * (op == 'mul')})"
        return block

    def _float_extreme(self) -> str:
        """As integers in the same order, with NaN at the winning end.

        Triton's float extremes skip NaN, and a warp finds an integer's in one instruction.
        """
        source, best, whole = self._source, self._best, integer_twin(self._dtype)
        limits = torch.iinfo(whole)

        def flipped(bits: str) -> str:
            return f"({bits} ^ (({bits} >> {limits.bits - 1}) & {limits.max}))"

        winner = source.constant(scalar(getattr(limits, self._term.op), whole))
        keys = f"tl.where({best} != {best}, {winner}, {flipped(source.let(bitcast(best, whole)))})"
        return source.let(bitcast(flipped(source.let(self._combined(keys))), self._dtype))
