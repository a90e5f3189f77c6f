"""`[x for x in xs if test]`, whose length differs between episodes."""

from collections.abc import Iterator
from typing import Any

from neuroevo.plain.flow import boolean, for_each, holds, truth, used
from neuroevo.plain.merging import LEFT_OUT, UNREAD, Choice, Sized, merge
from neuroevo.plain.numbers import number
from neuroevo.plain.objects import require_own_iterator
from neuroevo.plain.run import now
from neuroevo.plain.selection import Selection


class Filtered(Sized):
    problem = (
        "the length of this list depends on values, so only len, sum, min, max, any, all, an index "
        "and a `for` statement work on it. Keep every item, and test each one where it is used."
    )

    def __init__(self, items: list[Any]) -> None:
        self.items = items

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            self.refuse()
        index, length = number(key), self.length()
        holds((-length <= index) & (index < length), "an index is out of range for a list")
        index, before, result = index + (index < 0) * length, 0, UNREAD
        for kept, one in entries(self):
            # A later item takes the place of any that was left out.
            test = truth(before <= index)
            result = one if test is True else result if test is False else merge(test, one, result)
            before += kept
        return result

    def length(self) -> Any:
        return sum(kept for kept, _ in entries(self))


def filtered(items: list[Any]) -> Any:
    """The result of a list comprehension that gave LEFT_OUT for what its filter rejects."""
    items = [one for one in items if one is not LEFT_OUT]
    return Filtered(items) if any(map(_is_optional, items)) else now().made(items)


def _is_optional(one: Any) -> bool:
    return isinstance(one, Choice) and any(option is LEFT_OUT for option in one.options)


def entries(items: Any) -> Iterator[tuple[Any, Any]]:
    """For each item, whether an episode has it, and its value."""
    require_own_iterator(items)
    items = used(items)
    if isinstance(items, Selection) and not items.window and set(items.masks) == {0}:
        yield from zip(map(boolean, items.masks[0]), items.values, strict=True)
        return
    for one in items.items if isinstance(items, Filtered) else items:
        if _is_optional(one):
            yield for_each(one, lambda option: option is not LEFT_OUT), one.without(LEFT_OUT, None)
        elif one is not LEFT_OUT:
            yield True, one
