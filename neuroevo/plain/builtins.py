"""Python's own functions, for arguments that differ between episodes."""

import copy
import math
from collections.abc import Callable
from enum import EnumType
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from neuroevo.plain import numbers
from neuroevo.plain.comparing import ordered, varies
from neuroevo.plain.containers import deep_copy, sorted_
from neuroevo.plain.filtering import Filtered, entries
from neuroevo.plain.flow import boolean, choose, for_each, truth, uncatchable, used
from neuroevo.plain.loops import Range
from neuroevo.plain.merging import UNSET, Choice, merge
from neuroevo.plain.numbers import Number, number
from neuroevo.plain.objects import require_own_iterator
from neuroevo.plain.run import now
from neuroevo.plain.selection import Selection


def _sum(items: Any, /, start: Any = 0) -> Any:
    for kept, one in entries(items):
        start = choose(kept, lambda a=start, b=one: a + used(b), lambda a=start: a)  # type: ignore[misc]
    return start


def _search(wanted: bool, items: Any) -> Any:
    """`any` or `all`. What comes after the entry that decides is made for the others alone."""
    run, result = now(), not wanted
    with run.changed(path=run.path), uncatchable():
        for kept, one in entries(items):
            test = truth(choose(kept, partial(boolean, one), lambda: not wanted))
            if test is wanted:
                return wanted
            if isinstance(test, Tensor):
                run.path = run.path.narrowed(~test if wanted else test)
                result = merge(test, wanted, result) if wanted else merge(test, result, wanted)
    return result


def _extreme(beats: Callable[[Any, Any], Any], *args: Any, key: Any = None, **default: Any) -> Any:
    def rival(one: Any, best: Any) -> Any:
        new = one, now().call(key, one) if key else used(one)
        if best is None:
            return new
        first = choose(_is_none(best), lambda: True, lambda: beats(new[1], used(best)[1]))
        return choose(first, lambda: new, lambda: best)

    best = None
    for kept, one in entries(args[0] if len(args) == 1 else args):
        best = choose(kept, partial(rival, one, best), lambda best=best: best)  # type: ignore[misc]
    if default:
        return choose(_is_none(best), lambda: default["default"], lambda: used(best)[0])
    if best is None:
        raise ValueError("min or max is taken of an empty sequence")
    return used(best, "the result of min or max, for an empty sequence,")[0]


def first(items: Any, *default: Any) -> Any:
    """`next` of a generator expression with a filter, which stops at its first result."""
    run, found = now(), []
    with run.changed(path=run.path), uncatchable():
        for kept, one in entries(items):
            found.append((test := truth(kept), one))
            if not isinstance(test, Tensor):
                break
            run.path = run.path.narrowed(~test)
    result = default[0] if default else UNSET
    for test, one in reversed(found):
        result = merge(test, one, result) if isinstance(test, Tensor) else one
    if result is UNSET:
        raise StopIteration
    return result.without(UNSET, "`next` finds no item") if isinstance(result, Choice) else result


def _reversed(items: Any) -> Any:
    if isinstance(items, Range):
        last = items.start + (-((items.start - items.stop) // items.step) - 1) * items.step
        return Range(last, items.start - items.step, -items.step)
    return now().made(reversed(items))


def _reduce(function: Any, items: Any, *start: Any) -> Any:
    require_own_iterator(items)
    return reduce(partial(now().call, function), items, *start)


def _code_of(letter: Any) -> Any:
    return for_each(letter, ord) if isinstance(letter, Choice) else ord(letter)


def _from_numpy(array: Any) -> Tensor:
    """A row of a NumPy table, by a computed index, is a tensor already."""
    return array if varies(array) else torch.from_numpy(array)


def _is_none(value: Any) -> Any:
    return for_each(value, _is_none) if isinstance(value, Choice) else value is None


def _of_numbers(function: Any, *args: Any, **kwargs: Any) -> Any:
    if not varies(args):
        return function(*args, **kwargs)
    if isinstance(first := args[0], Choice):
        return for_each(first, lambda option: now().call(function, option, *args[1:], **kwargs))
    return numbers.FUNCTIONS[function](*map(number, args), **kwargs)


def _distance(a: Any, b: Any) -> Any:
    sides = (number(x) - number(y) for x, y in zip(a, b, strict=True))
    return _of_numbers(math.hypot, *sides)


def _range(*bounds: Any) -> Any:
    if not varies(bounds):
        return range(*bounds)
    bounds = tuple(map(number, bounds))
    if any(numbers.kind_of(bound) is float for bound in bounds):
        raise TypeError("'float' object cannot be interpreted as an integer")
    return Range(*bounds)


def _len(value: Any) -> Any:
    if isinstance(value, Choice):
        return for_each(value, _len)
    if isinstance(value, Filtered):
        return value.length()
    return value.lengths()[0] if isinstance(value, Selection) else len(value)


def _example(value: Any) -> Any:
    """One of the same type."""
    if isinstance(value, Selection):
        return value.values
    if isinstance(value, Filtered):
        return []
    if isinstance(value, Number) and isinstance(value.family, EnumType):
        return next(iter(value.family))
    return (value.family or value.kind)() if isinstance(value, Number) else value


def _of_type(function: Callable[..., Any], value: Any, *args: Any) -> Any:
    if isinstance(value, Choice):
        return for_each(value, lambda option: _of_type(function, option, *args))
    return function(_example(value), *args)


def _typed_tensor(kind: Any, dtype: torch.dtype, *args: Any) -> Any:
    return torch.tensor(args[0], dtype=dtype) if varies(args) else kind(*args)


BUILTINS: dict[Any, Callable[..., Any]] = {
    **{function: partial(_of_numbers, function) for function in numbers.FUNCTIONS},
    **{function: partial(_of_type, function) for function in (isinstance, type, torch.is_tensor)},
    **{
        kind: partial(_typed_tensor, kind, dtype)
        for kind, dtype in (
            (Tensor, torch.float32),
            (torch.FloatTensor, torch.float32),
            (torch.LongTensor, torch.int64),
        )
    },
    math.dist: _distance,
    bool: lambda value=False: boolean(value),
    sum: _sum,
    any: partial(_search, True),
    all: partial(_search, False),
    min: partial(_extreme, partial(ordered, "Lt")),
    max: partial(_extreme, partial(ordered, "Gt")),
    range: _range,
    len: _len,
    ord: _code_of,
    torch.from_numpy: _from_numpy,
    sorted: sorted_,
    reversed: _reversed,
    reduce: _reduce,
    copy.deepcopy: deep_copy,
}
