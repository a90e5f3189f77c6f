"""Reads and changes of lists, dicts and other objects."""

import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import EnumType
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.plain import ops
from neuroevo.plain.comparing import contains, equal, varies
from neuroevo.plain.errors import RefusalError, refuse
from neuroevo.plain.flow import choose, for_each, holds, passed, store, used
from neuroevo.plain.merging import UNSET, Choice, Opaque, Sized, lookup
from neuroevo.plain.numbers import Number, is_number, number, of_family, widened
from neuroevo.plain.run import Place, now
from neuroevo.plain.selection import Selection

MUTABLE = list, dict, set, deque
_OPERATORS = {
    **{"Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "FloorDiv": "floordiv"},
    **{"Mod": "mod", "Pow": "pow", "LShift": "lshift", "RShift": "rshift", "MatMult": "matmul"},
    **{"BitAnd": "and", "BitOr": "or", "BitXor": "xor"},
}
_RESIZES = (
    "whether this changes a list, a dict or an object depends on a tensor. Give it all its items "
    "first, and then change them by assignment."
)
_HIDDEN = "this changes something that outlasts the step. Keep all that changes in the state."


def new(thing: Any) -> Any:
    """Notes a mutable object that an expression has just made."""
    if isinstance(thing, (*MUTABLE, Iterator)) and not now().path_of(thing):
        now().made(thing)
    return thing


def note_fresh(holder: list[Any]) -> None:
    """Notes the objects that nothing but `holder` refers to, which a library has just made."""
    holder.append([])
    *counts, alone = [sys.getrefcount(thing) for thing in holder]
    holder.pop()
    for thing, count in zip(holder, counts, strict=True):
        mutable = isinstance(thing, (*MUTABLE, Iterator, np.ndarray)) or hasattr(thing, "__dict__")
        if count <= alone and mutable and not isinstance(thing, Tensor | Number | Opaque):
            now().made(thing)


def require_own_iterator(items: Any) -> None:
    run = now()
    if isinstance(items, Iterator) and run.path not in (run.start, run.path_of(items)):
        raise RefusalError("how far this iterator gets depends on a tensor. Use a list.")


@contextmanager
def unchanged(things: list[Any]) -> Iterator[None]:
    """Refuses a library's change to a container, unless every episode that has it makes it."""
    run = now()
    objects = [one for one in things if run.path_of(one) and hasattr(one, "__dict__")]
    held = [(one, _items(one)) for one in things if isinstance(one, MUTABLE)]
    held += [(one, _items(one)) for one in objects]
    shared = (one for one in things if run.path not in (run.start, run.path_of(one)))
    arrays = [(one, one.tobytes()) for one in shared if isinstance(one, np.ndarray)]
    yield
    if any(array.tobytes() != before for array, before in arrays):
        refuse("whether this changes a NumPy array depends on a tensor. Use a tensor.")
    for thing, before in held:
        after = _items(thing)
        if len(before) != len(after) or any(map(operator.is_not, before, after)):
            if run.path is not (run.path_of(thing) or run.start):
                refuse(_RESIZES if run.path_of(thing) else _HIDDEN)
            run.aliases.write(thing, thing)


def _items(container: Any) -> list[Any]:
    container = container if isinstance(container, MUTABLE) else vars(container)
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def item(table: Any, key: Any, *further: Any) -> Any:
    """`table[key]`, and then `[...]` of that for each further key."""
    table = used(table)
    if isinstance(table, Tensor | Selection | Sized):
        result = table[key]
    elif isinstance(table, Choice):
        result = for_each(table, lambda option: item(option, key))
    elif isinstance(key := used(key), Choice):
        result = for_each(key, partial(item, table))
    elif isinstance(table, dict) and varies(key, tensors=False):
        result = _by_key(table, key)
    elif isinstance(table, np.ndarray) and varies(key):
        result = _of_array(table, key)
    elif isinstance(table, list | tuple | str | range) and varies(key):
        place = _place(key, len(table))
        # A table of rows is read at one place, and not row by row.
        while further and _is_index(further[0]) and (width := _width(table)):
            place = place * width + _place(further[0], width)
            table, further = list(chain.from_iterable(table)), further[1:]  # type: ignore[arg-type]
        result = lookup(table, place)
    else:
        result = table[key]
        result = now().made(result) if isinstance(key, slice) and type(result) is list else result
    return item(result, *further) if further else passed(result)


def _is_index(key: Any) -> bool:
    return is_number(key) or (isinstance(key, Tensor) and not key.dim())


def _width(table: Any) -> int:
    rows = all(isinstance(row, list | tuple | str) for row in table)
    for row in table if rows else ():
        now().aliases.require_current(row)
    return len(table[0]) if rows and len(set(map(len, table))) == 1 else 0


def _place(key: Any, size: int) -> Tensor:
    if not is_number(key := number(key)):
        raise RefusalError("a slice of a list must not depend on a tensor. Slice a tensor.")
    if isinstance(key, float) or getattr(key, "kind", int) is float:
        raise TypeError("list indices must be integers or slices, not float")
    index = widened(key, int)
    now().guard((index < -size) | (index >= size), f"an index is out of range for a size of {size}")
    return torch.where(index < 0, index + size, index).clamp(0, size - 1)


def _by_key(table: dict[Any, Any], key: Any) -> Any:
    place: Any = -1
    for n, own in enumerate(table):
        place = choose(equal(key, own), lambda n=n: n, lambda place=place: place)  # type: ignore[misc]
    index = widened(place, int)
    now().guard(index < 0, "a key is not in the dict")
    return lookup(list(table.values()), index.clamp(min=0))


def _of_array(table: np.ndarray, key: Any) -> Any:
    result = torch.tensor(table)[key]
    if result.dim():
        return result
    found = number(result)
    return (
        of_family(found, table.dtype.type) if isinstance(found, Number) else table.dtype.type(found)
    )


class Items:
    """Stands for `owner` on the left of `owner[key] = value`."""

    def __init__(self, owner: Any) -> None:
        self._owner = used(owner)

    def __getitem__(self, key: Any) -> Any:
        return item(self._owner, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        owner = self._owner
        if isinstance(owner, Tensor):
            owner[key] = value
        elif isinstance(owner, Opaque):
            owner.refuse()
        elif isinstance(key := used(key), Choice):
            for_each(key, lambda option: self.__setitem__(option, value))
        elif type(owner) is list and not isinstance(key, slice) and varies(key):
            place = _place(key, len(owner))
            for n in range(len(owner)):
                choose(Number(place == n), partial(self.__setitem__, n, value), lambda: None)
        elif type(owner) is dict and varies(key, tensors=False):
            holds(
                contains(owner, key),
                "a key that depends on a tensor is new. Give the dict all its keys first",
            )
            for own in owner:
                choose(equal(key, own), partial(self.__setitem__, own, value), lambda: None)
        elif (type(owner) is list and _is_index(key)) or (type(owner) is dict and key in owner):
            key = range(len(owner))[key] if type(owner) is list else key
            get, put = partial(owner.__getitem__, key), partial(owner.__setitem__, key)
            _change(Place(owner, key, get, put), value)
        else:
            _require_certain(owner)
            owner[key] = value

    def __delitem__(self, key: Any) -> None:
        _require_certain(self._owner)
        del self._owner[key]


class Attributes:
    """Stands for `owner` on the left of `owner.name = value`."""

    def __init__(self, owner: Any) -> None:
        self._owner = used(owner)

    def __getitem__(self, name: str) -> Any:
        return attribute(self._owner, name)

    def __setitem__(self, name: str, value: Any) -> None:
        owner = self._owner
        if isinstance(owner, Opaque):
            owner.refuse()
        if isinstance(own := getattr(type(owner), name, None), property) and own.fset:
            now().call(own.fset, owner, value)
        else:
            get, put = partial(getattr, owner, name, UNSET), partial(setattr, owner, name)
            _change(Place(owner, name, get, put), value)

    def __delitem__(self, name: str) -> None:
        _require_certain(self._owner)
        delattr(self._owner, name)


def _change(place: Place, value: Any) -> None:
    run = now()
    if not run.path_of(place.owner):
        if run.path is not run.start or varies(value):
            return refuse(_HIDDEN)
        return place.set(value)
    run.aliases.write(place.owner, place.owner)
    store(place, value)


def _require_certain(owner: Any) -> None:
    run = now()
    if run.path is not (run.path_of(owner) or run.start):
        refuse(_RESIZES if run.path_of(owner) else _HIDDEN)
    run.aliases.write(owner, owner)


def attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, Tensor):
        return getattr(owner, name)
    if isinstance(owner := used(owner), Choice):
        return for_each(owner, lambda option: attribute(option, name))
    if isinstance(owner, Number) and isinstance(owner.family, EnumType):
        return item({one: getattr(one, name) for one in owner.family}, owner)  # type: ignore[var-annotated]
    if type(own := getattr(type(owner), name, None)) is property and own.fget:
        return now().call(own.fget, owner)
    return passed(getattr(owner, name), name)


def updated(op: str, old: Any, value: Any) -> Any:
    """`old += value`, and the like."""
    if isinstance(old, Choice):
        return for_each(old, lambda option: updated(op, option, value))
    name = f"__i{_OPERATORS[op]}__"
    if hasattr(own := getattr(type(old), name, None), "__code__") and not isinstance(old, Tensor):
        return now().call(own, old, value)
    with unchanged([old]):
        new = getattr(operator, name)(old, used(value))
    if isinstance(old, Selection):  # in Python that was a write, which its other names would see
        ops.require_fit(old, new)
        now().aliases.write(old.values, new.values if isinstance(new, Selection) else new)
    return new


def update(target: Items | Attributes, key: Any, op: str, value: Callable[[], Any]) -> None:
    """`owner[key] += value()`, and the like."""
    old = used(target[key])
    if isinstance(target._owner, Tensor):  # one write, where Python makes two
        target[key] = result = getattr(operator, f"__{_OPERATORS[op]}__")(old, value())
        ops.require_fit(old, result)
    else:
        target[key] = updated(op, old, value())
