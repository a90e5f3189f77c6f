"""Ops that move elements without computing any."""

from collections.abc import Sequence
from functools import lru_cache, partial

from torch import Tensor

from neuroevo.compiler.expr import Expr, const, flat_index, load
from neuroevo.compiler.ops.table import Call, lowers
from neuroevo.compiler.program import Store, row_major
from neuroevo.compiler.value import SHORT, Indices, Value, components, long_axes


def strided(source: Value, layout: Tensor) -> Value:
    """Any view, given the `layout` that it makes of a contiguous tensor shaped like `source`."""
    place = partial(_place, source.shape, layout.stride(), int(layout.storage_offset()))
    return Value.build(layout.shape, source.dtype, lambda indices: source.at(place(indices)))


@lru_cache(maxsize=4096)
def _place(
    shape: tuple[int, ...], strides: tuple[int, ...], offset: int, indices: Indices
) -> Indices:
    flat = flat_index(indices, strides, offset)
    steps = zip(row_major(shape), shape, strict=True)
    return tuple(flat.apply("quot", step).apply("rem", size) for step, size in steps)


def replaced(indices: Sequence[Expr], position: int, index: Expr) -> Indices:
    return tuple(index if n == position % len(indices) else old for n, old in enumerate(indices))


@lowers("flip")
def _flip(call: Call, x: Value, dims: Sequence[int]) -> Value:
    flipped = {dim % len(x.shape) for dim in dims if x.shape}
    return call.view(
        lambda indices: x.at(
            [i * -1 + (x.shape[n] - 1) if n in flipped else i for n, i in enumerate(indices)]
        )
    )


@lowers("repeat")
def _repeat(call: Call, x: Value, repeats: Sequence[int]) -> Value:
    sizes = (1,) * (len(repeats) - len(x.shape)) + x.shape
    return call.view(
        lambda indices: x.at([i.apply("rem", size) for i, size in zip(indices, sizes, strict=True)])
    )


@lowers("cat")
def _cat(call: Call, pieces: Sequence[Value], dim: int = 0) -> Value:
    pieces = [piece for piece in pieces if piece.parts]
    if len(pieces) == 1:
        return call.view(pieces[0].at)
    starts = [sum(piece.shape[dim] for piece in pieces[:n]) for n in range(len(pieces))]

    def picked(indices: Indices) -> Expr:
        position = indices[dim].payload
        n = max(n for n, start in enumerate(starts) if start <= position)
        return pieces[n].at(replaced(indices, dim, const(position - starts[n])))

    def written(indices: Indices) -> Expr:
        parts = {}
        for piece, start in zip(pieces, starts, strict=True):
            for own in dict.fromkeys(component[dim] for component in components(piece.shape)):
                place = replaced(indices, dim, own + start)
                place = tuple(i for i, old in zip(place, indices, strict=True) if old.op == "axis")
                part = piece.at(replaced(indices, dim, own))
                parts[place] = call.builder.operand(part, repeated=False).to(call.dtype)
        scope = call.builder.hoisted_scope(*parts.values())
        buffer = call.builder.buffer(long_axes(indices), call.dtype, scope)
        for place, part in parts.items():
            call.builder.emit(Store(buffer, place, part), scope)
        return load(buffer, long_axes(indices))

    return call.view(picked if call.shape[dim] <= SHORT else written)
