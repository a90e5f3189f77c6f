"""Subscripts of tensors, as ops that both engines have. No tensor is changed here."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from neuroevo.plain.errors import RefusalError
from neuroevo.plain.numbers import Number, as_tensor, kind_of, number, widened
from neuroevo.plain.run import both, now
from neuroevo.plain.selection import Selection

ALL = slice(None)


class Span(NamedTuple):
    """A slice with an end that differs between episodes."""

    start: Any
    stop: Any
    length: int | None  # if the source shows it

    def bounds(self, size: int) -> tuple[Tensor, Tensor]:
        ends = 0 if self.start is None else self.start, size if self.stop is None else self.stop
        start, stop = (widened(end, int) for end in ends)
        start, stop = (
            torch.where(end < 0, end + size, end).clamp(0, size) for end in (start, stop)
        )
        return start, torch.maximum(start, stop)


def slice_(start: Any, stop: Any, step: Any, length: Any = None) -> slice | Span:
    start, stop, step = map(number, (start, stop, step))
    ends = [end for end in (start, stop) if isinstance(end, Number)]
    if not ends or step not in (None, 1):
        return slice(start, stop, step)
    if any(end.kind is float for end in ends):
        raise TypeError("slice indices must be integers")
    return Span(start, stop, length if isinstance(length, int) and length > 0 else None)


def parts_of(key: Any) -> tuple[Any, ...]:
    """A key as one entry for each axis, with ints for the 0-d tensors that Python can read."""

    def part(one: Any) -> Any:
        if isinstance(one, slice):
            return slice_(one.start, one.stop, one.step)
        if isinstance(one, Number):
            if one.kind is not int:
                raise IndexError(f"an index must be an int, not a {one.kind.__name__}")
            return one.tensor
        if isinstance(one, Tensor) and _is_scalar(one) and not now().varies(one):
            return int(one)
        return one

    return tuple(map(part, key if type(key) is not Span and isinstance(key, tuple) else (key,)))


def is_view(parts: tuple[Any, ...]) -> bool:
    return all(
        _is_scalar(one) or isinstance(one, slice) or one is None or one is ... for one in parts
    )


def _is_scalar(part: Any) -> bool:
    if isinstance(part, Tensor):
        return not part.dim() and kind_of(part) is int and part.dtype != torch.uint8
    return isinstance(part, int) and not isinstance(part, bool)


def _is_mask(part: Any) -> bool:
    return isinstance(part, Tensor) and part.dtype == torch.bool


def _width(part: Any) -> int:
    """How many of the table's axes it stands for."""
    return part.dim() if _is_mask(part) else 0 if part is None or part is ... else 1


def _spelled_out(table: Tensor, parts: tuple[Any, ...]) -> list[tuple[int, Any]]:
    """Each part with its axis, and with no `...`."""
    if (spare := table.dim() - sum(map(_width, parts))) < 0:
        raise IndexError(f"too many indices for a tensor of {table.dim()} dimensions")
    placed, axis = [], 0
    for given in parts:
        for part in [ALL] * spare if given is ... else [given]:
            placed.append((axis, part))
            axis += _width(part)
    return placed


class _Row(NamedTuple):
    """Where the scalars of a key lead, and the rest of the key."""

    axes: tuple[int, ...]
    indices: tuple[Tensor, ...]
    rest: tuple[Any, ...]

    @classmethod
    def of(cls, placed: list[tuple[int, Any]]) -> "_Row":
        scalars = {axis: part for axis, part in placed if _is_scalar(part)}
        # The new axis stops torch from reading a 0-d index as a Python number.
        indices = (_harmless(as_tensor(index, torch.int64))[None] for index in scalars.values())
        return cls(tuple(scalars), tuple(indices), tuple(p for _, p in placed if not _is_scalar(p)))

    def first(self, table: Tensor) -> Tensor:
        return table.movedim(self.axes, tuple(range(len(self.axes))))

    def read(self, table: Tensor) -> Tensor:
        return self.first(table)[self.indices][0]

    def written(self, table: Tensor, row: Tensor) -> Tensor:
        new = self.first(table).index_put(self.indices, row[None])
        return new.movedim(tuple(range(len(self.axes))), self.axes)


def _harmless(part: Any) -> Any:
    varying = isinstance(part, Tensor) and kind_of(part) is int and now().varies(part)
    return now().harmless(part, 0) if varying else part


def _is_cut(part: Any) -> bool:
    return isinstance(part, Span) or (_is_mask(part) and now().varies(part))


def taken(table: Tensor, parts: tuple[Any, ...]) -> Any:
    """`table[parts]`."""
    if any(isinstance(part, Tensor) and _is_scalar(part) for part in parts):
        row = _Row.of(_spelled_out(table, parts))
        return taken(row.read(table), row.rest) if row.rest else row.read(table)
    if not any(map(_is_cut, parts)):
        return table[tuple(map(_harmless, parts))]
    table, cuts = _narrowed(table, parts)
    masks = {}
    for axis, part in cuts.items():
        if isinstance(part, Span):
            (start, stop), size = part.bounds(table.shape[axis]), table.shape[axis]
            places = start + torch.arange(part.length or size, device=start.device)
            table, masks[axis] = table.index_select(axis, places.clamp(max=size - 1)), places < stop
        else:
            table = table.flatten(axis, axis + part.dim() - 1).clone()
            masks[axis] = part.flatten().clone()
    return Selection(table, masks, all(getattr(part, "length", None) for part in cuts.values()))


def _narrowed(table: Tensor, parts: tuple[Any, ...]) -> tuple[Tensor, dict[int, Any]]:
    """The table after all parts but masks and spans, and those by the axis that they have there."""
    plain, cuts, axis = list[Any](), dict[int, Any](), 0
    for _, part in _spelled_out(table, parts):
        cut = isinstance(part, Span) or _is_mask(part)
        if not (cut or is_view((part,))) or (cut and not _width(part)):
            raise RefusalError(Selection.problem)
        cuts |= {axis: part} if cut else {}
        plain += [ALL] * _width(part) if cut else [part]
        axis += _width(part) if cut else not _is_scalar(part)
    table = table[tuple(plain)]
    for axis, part in cuts.items():
        if _is_mask(part) and len(cuts) > 1:
            raise RefusalError(Selection.problem)
        if _is_mask(part) and part.shape != table.shape[axis : axis + part.dim()]:
            raise IndexError(f"a mask {list(part.shape)} does not fit a tensor {list(table.shape)}")
    return table, cuts


def assigned(table: Tensor, parts: tuple[Any, ...], value: Any, only: Tensor | None) -> Tensor:
    """A new tensor, as `table` is after `if only: table[parts] = value`."""
    placed = _spelled_out(table, parts)
    parts = tuple(part for _, part in placed)
    if any(part is None or isinstance(part, bool) for part in parts):
        raise RefusalError("an assignment by subscript cannot add an axis. Leave the None out.")
    if any(map(_is_scalar, parts)):
        row = _Row.of(placed)
        return row.written(table, assigned(row.read(table), row.rest, value, only))
    for place, (axis, part) in enumerate(placed):
        if isinstance(part, slice) and part != ALL:
            rest = (*parts[:place], ALL, *parts[place + 1 :])
            new = assigned(table[(ALL,) * axis + (part,)], rest, value, only)
            start, stop, step = part.indices(table.shape[axis])
            return (
                table.slice_scatter(new, axis, start, stop, step) if start < stop else table.clone()
            )
    if any(map(_is_cut, parts)):
        return _assigned_where(table, parts, value, only)
    value = as_tensor(value.whole() if isinstance(value, Selection) else value, table.dtype)
    picks = [pick for part in parts for pick in _picks(part)]
    whole = all(pick is None for pick in picks)
    old = table if whole else torch.ops.aten.index(table, picks)
    value = _fitted(value, old.dim()).expand(old.shape)
    value = value if only is None else torch.where(only, value, old)
    return value.clone() if whole else torch.ops.aten.index_put(table, picks, value)


def _picks(part: Any) -> list[Tensor | None]:
    if isinstance(part, slice):
        return [None]
    part = torch.as_tensor(part, device=now().device)
    return list(part.nonzero(as_tuple=True)) if _is_mask(part) else [_harmless(part)]


def _fitted(value: Tensor, rank: int) -> Tensor:
    """With leading axes of one added or dropped, as an assignment does."""
    while value.dim() > rank and len(value) == 1:
        value = value[0]
    return value[(None,) * (rank - value.dim())]


def _assigned_where(table: Tensor, parts: tuple, value: Any, only: Tensor | None) -> Tensor:
    target = taken(table, parts)
    if selected := isinstance(value, Selection):
        if value.values.shape != target.values.shape:
            value, selected = value.whole(), False
        else:
            value.require_like(target.masks)
    values = as_tensor(value.values if selected else value, table.dtype)
    values = _fitted(values, target.values.dim())
    for axis, part in _narrowed(table, parts)[1].items():
        size, given = table.shape[axis], values.shape[axis]
        if isinstance(part, Span):
            start, stop = part.bounds(size)
            places = torch.arange(size, device=start.device)
            inside, count, places = (
                (start <= places) & (places < stop),
                stop - start,
                places - start,
            )
        else:
            inside, count = part, part.sum()
            places = part.flatten().cumsum(0) - 1
        if given != 1 and not selected:
            now().guard(count != given, f"{given} values are assigned to another number of places")
        if given != 1 and (isinstance(part, Span) or not selected):
            values = values.index_select(axis, places.clamp(0, given - 1))
        values = values.unflatten(axis, inside.shape if given != 1 else (1,) * inside.dim())
        only = both(only, inside[(..., *[None] * (table.dim() - axis - inside.dim()))])
    assert only is not None
    return torch.where(only, values.expand(table.shape), table)
