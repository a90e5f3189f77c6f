"""Comparisons, chained or not, of whatever may hold values that differ between episodes."""

import operator
from enum import Enum
from functools import partial
from typing import Any

from torch import Tensor

from neuroevo.plain.errors import MIXED_BOOL, RefusalError
from neuroevo.plain.flow import Block, and_, boolean, choose, for_each, not_, used
from neuroevo.plain.merging import Choice, merge
from neuroevo.plain.numbers import Number, family_of, is_number
from neuroevo.plain.run import now

_ORDERS = {"Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge}


def varies(value: Any, tensors: bool = True) -> bool:
    """Whether any of it differs between episodes. Sets and dicts go by a tensor's id."""
    if isinstance(value, Tensor):
        return tensors and now().varies(now().aliases.read(value))
    if isinstance(value, list | tuple):
        return any(varies(part, tensors) for part in value)
    return isinstance(value, Number | Choice)


def compare(ops: tuple[str, ...], left: Any, *rest: Block) -> Any:
    right = rest[0]()
    result = _compare(ops[0], left, right)
    return and_(lambda: result, partial(compare, ops[1:], right, *rest[1:])) if rest[1:] else result


def equal(a: Any, b: Any) -> Any:
    """As a container tests its items."""
    return a is b or boolean(_compare("Eq", a, b))


def ordered(op: str, a: Any, b: Any) -> Any:
    """`a < b`, and the like. Of two sequences, the first items that differ decide."""
    a, b = used(a), used(b)
    if isinstance(a, Choice):
        return for_each(a, lambda option: ordered(op, option, b))
    if isinstance(b, Choice):
        return for_each(b, partial(ordered, op, a))
    if not _are_varying_sequences(a, b):
        return _ORDERS[op](a, b)
    if not (a and b):
        return _ORDERS[op](len(a), len(b))
    rest, first = partial(ordered, op, a[1:], b[1:]), partial(ordered, op, a[0], b[0])
    return choose(equal(a[0], b[0]), rest, first)


def _are_varying_sequences(a: Any, b: Any) -> bool:
    alike = any(isinstance(a, kind) and isinstance(b, kind) for kind in (list, tuple))
    return alike and (varies(a) or varies(b))


def _compare(op: str, a: Any, b: Any) -> Any:
    if op in _ORDERS:
        return ordered(op, a, b)
    if isinstance(a, Choice):
        return for_each(a, lambda option: _compare(op, option, b))
    if isinstance(b, Choice):
        return for_each(b, partial(_compare, op, a))
    if op in ("Is", "In"):
        return _identical(a, b) if op == "Is" else contains(b, a)
    if op in ("IsNot", "NotIn"):
        return not_(_compare(op.replace("Not", ""), a, b))
    if type(a).__eq__ is object.__eq__:
        _require_known_identity(a, b)
    if not _are_varying_sequences(a, b):
        return a == b if op == "Eq" else a != b
    same = len(a) == len(b) and _all([equal(x, y) for x, y in zip(a, b, strict=True)])
    return same if op == "Eq" else not_(same)


def _identical(a: Any, b: Any) -> Any:
    bools = all(isinstance(x, bool) or (isinstance(x, Number) and x.kind is bool) for x in (a, b))
    if bools:
        return a == b
    for x, y in ((a, b), (b, a)):
        if isinstance(x, Number) and x is not y and is_number(y) and not isinstance(y, bool):
            if x.family and issubclass(x.family, Enum) and x.family is family_of(y):
                return x == y
            raise RefusalError("`is` compares two numbers that depend on a tensor. Use `==`.")
        if id(x) in now().maybe_python and isinstance(y, bool):
            raise RefusalError(MIXED_BOOL)
    _require_known_identity(a, b)
    return a is b


def _require_known_identity(a: Any, b: Any) -> None:
    if a is not b and type(a) is type(b) and not now().merged.keys().isdisjoint((id(a), id(b))):
        raise RefusalError(
            "which object this is depends on a tensor. Choose an index, and compare that."
        )


def contains(container: Any, value: Any) -> Any:
    if isinstance(value, Choice):
        return for_each(value, partial(contains, container))
    if isinstance(container, Tensor):
        return boolean((container == value).any())
    listed = isinstance(container, list | tuple | range)
    whole = isinstance(value, Number) and value.kind is int
    if whole and isinstance(container, range) and container.step == 1:
        return (container.start <= value) & (value < container.stop)
    if not (varies(value, tensors=listed) or varies(container)):
        return value in container
    return not_(_all([not_(equal(value, own)) for own in container]))


def _all(tests: list[Any]) -> Any:
    result: Any = True
    for test in tests:
        result = merge(test.tensor, result, False) if isinstance(test, Number) else test and result
    return result
