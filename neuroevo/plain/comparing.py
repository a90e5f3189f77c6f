"""Comparisons, chained or not, of whatever may hold values that differ between episodes."""

import operator
from functools import partial
from typing import Any

from torch import Tensor

from neuroevo.plain.flow import Block, and_, boolean, for_each, not_, used
from neuroevo.plain.merging import Choice, merge
from neuroevo.plain.numbers import Number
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


def _compare(op: str, a: Any, b: Any) -> Any:
    if op in _ORDERS:
        return _ORDERS[op](used(a), used(b))
    if isinstance(a, Choice):
        return for_each(a, lambda option: _compare(op, option, b))
    if isinstance(b, Choice):
        return for_each(b, partial(_compare, op, a))
    if op in ("Is", "In"):
        return _identical(a, b) if op == "Is" else _contains(b, a)
    if op in ("IsNot", "NotIn"):
        return not_(_compare(op.replace("Not", ""), a, b))
    sequences = any(isinstance(a, kind) and isinstance(b, kind) for kind in (list, tuple))
    if not (sequences and (varies(a) or varies(b))):
        return a == b if op == "Eq" else a != b
    same = len(a) == len(b) and _all([equal(x, y) for x, y in zip(a, b, strict=True)])
    return same if op == "Eq" else not_(same)


def _identical(a: Any, b: Any) -> Any:
    bools = all(isinstance(x, bool) or (isinstance(x, Number) and x.kind is bool) for x in (a, b))
    return a == b if bools else a is b


def _contains(container: Any, value: Any) -> Any:
    if isinstance(container, Tensor):
        return boolean((container == value).any())
    ordered = isinstance(container, list | tuple | range)
    whole = isinstance(value, Number) and value.kind is int
    if whole and isinstance(container, range) and container.step == 1:
        return (container.start <= value) & (value < container.stop)
    if not (varies(value, tensors=ordered) or varies(container)):
        return value in container
    return not_(_all([not_(equal(value, own)) for own in container]))


def _all(tests: list[Any]) -> Any:
    result: Any = True
    for test in tests:
        result = merge(test.tensor, result, False) if isinstance(test, Number) else test and result
    return result
