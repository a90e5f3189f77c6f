"""Searches, sorts and copies of lists and dicts whose items differ between episodes."""

import copy
import operator
from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any

from torch import Tensor

from neuroevo.plain.comparing import contains, equal, ordered, varies
from neuroevo.plain.flow import choose, holds, used
from neuroevo.plain.merging import Opaque, members
from neuroevo.plain.numbers import Number
from neuroevo.plain.objects import Items, item, require_own_iterator
from neuroevo.plain.run import now

MAX_SORTED = 32  # a sort is unrolled into a swap for each pair


def _get(table: dict, key: Any, default: Any = None, /) -> Any:
    return choose(contains(table, key), partial(item, table, key), lambda: default)


def _update(table: dict, /, *args: Any, **kwargs: Any) -> None:
    for key, value in now().call(dict, *args, **kwargs).items():
        Items(table)[key] = value


def _index(items: list | tuple, value: Any, /, *bounds: int) -> Any:
    if bounds or not (varies(items) or varies(value)):
        return items.index(value, *bounds)
    place: Any = -1
    for n in reversed(range(len(items))):
        place = choose(equal(items[n], value), lambda n=n: n, lambda place=place: place)  # type: ignore[misc]
    holds(place >= 0, "`index` looks for a value that is not in the list")
    return place


def _count(items: list | tuple, value: Any, /) -> Any:
    return sum(equal(own, value) for own in items)


def _replace(items: list, values: list) -> None:
    for n, value in enumerate(values):
        Items(items)[n] = value


def sorted_(items: Any, /, *, key: Any = None, reverse: bool = False) -> list:
    require_own_iterator(items)
    pairs = [(now().call(key, one) if key else used(one), one) for one in used(items)]
    has_own_sort = isinstance(items, Tensor) and not key  # which the refusal names
    if has_own_sort or len(pairs) > MAX_SORTED or not any(varies(rank) for rank, _ in pairs):
        pairs.sort(key=operator.itemgetter(0), reverse=reverse)
        return now().made([one for _, one in pairs])
    for rank, _ in pairs:
        if isinstance(rank, Number | Tensor):
            holds(rank == rank, "a list that holds NaN is sorted")
    for end in range(1, len(pairs)):
        for n in range(end, 0, -1):  # swaps of neighbours keep ties in order, as Python does
            a, b = pairs[n - 1], pairs[n]
            swap = ordered("Gt" if reverse else "Lt", b[0], a[0])
            pairs[n - 1 : n + 1] = choose(swap, lambda a=a, b=b: (b, a), lambda a=a, b=b: (a, b))  # type: ignore[misc]
    return now().made([one for _, one in pairs])


def deep_copy(value: Any, memo: dict[int, Any] | None = None) -> Any:
    memo = {} if memo is None else memo
    result = copy.deepcopy(value, memo)
    for original in memo.get(id(memo), ()):
        if not isinstance(original, Tensor | Opaque):
            now().aliases.require_current(original)
            if isinstance(original, list | dict) or members(original) is not None:
                now().made(memo[id(original)])
    return result


def member(kind: type[Enum], value: Any) -> Any:
    """`kind(value)`."""
    return item({one.value: one for one in kind}, value)


METHODS: dict[tuple[type, str], Callable[..., Any]] = {
    (dict, "get"): _get,
    (dict, "update"): _update,
    **{(kind, "index"): _index for kind in (list, tuple)},
    **{(kind, "count"): _count for kind in (list, tuple)},
    (list, "reverse"): lambda items: _replace(items, items[::-1]),
    (list, "sort"): lambda items, **how: _replace(items, sorted_(items, **how)),
}
