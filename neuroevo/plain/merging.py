"""Joins the values that a variable has on two paths, or that a list has at several indices."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, NoReturn

import torch
from torch import Tensor

from neuroevo.plain.errors import RefusalError
from neuroevo.plain.numbers import (
    DTYPES,
    Number,
    as_tensor,
    bound_of,
    family_of,
    is_number,
    kind_of,
    max_kind,
    of_family,
    widened,
)
from neuroevo.plain.run import now


@dataclass(frozen=True, eq=False)
class Marker:
    name: str

    def __deepcopy__(self, memo: Any) -> "Marker":
        return self


UNSET = Marker("no value")  # of a variable before its first assignment
LEFT_OUT = Marker("nothing")  # by a comprehension's filter
UNREAD = Marker("anything")  # in episodes that never look at it


class Opaque:
    """A value that refuses whatever the hooks do not know how to do with it."""

    problem: str

    def refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RefusalError(self.problem)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.refuse()

    @classmethod
    def __torch_function__(cls, *args: Any, **kwargs: Any) -> Any:
        return NotImplemented


for _name in "bool eq ne lt le gt ge hash str format iter len getitem neg abs index float".split():  # noqa: SIM905
    setattr(Opaque, f"__{_name}__", Opaque.refuse)
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or"):
    setattr(Opaque, f"__{_name}__", Opaque.refuse)
    setattr(Opaque, f"__r{_name}__", Opaque.refuse)


class Sized(Opaque):
    """A list whose length differs between episodes."""

    @abstractmethod
    def length(self) -> Any: ...

    @abstractmethod
    def __getitem__(self, key: Any) -> Any: ...


class Unknown(Opaque):
    """What could not be joined. That matters only if it is read."""

    def __init__(self, problem: str) -> None:
        self.problem = problem


class Choice(Opaque):
    """One of several values that no tensor can hold together: words, or None and a number."""

    def __init__(self, index: Tensor, options: Sequence[Any]) -> None:
        self.index, self.options = index, list(options)

    @property
    def problem(self) -> str:  # type: ignore[override]
        kinds = " or ".join(dict.fromkeys(map(_describe, self.options)))
        return (
            f"this value is {kinds}, depending on a tensor. Give it one shape on every path, as "
            "a number or a tensor."
        )

    def without(self, unwanted: Any, problem: str | None) -> Any:
        """The other options. With a `problem`, an episode with the unwanted one is an error."""
        places = [n for n, option in enumerate(self.options) if option is unwanted]
        if not places:
            return self
        (place,), rest = places, [option for option in self.options if option is not unwanted]
        if problem:
            now().guard(self.index == place, problem)
        if len(rest) == 1:
            return rest[0]
        return Choice((self.index - (self.index >= place).long()).clamp(min=0), rest)


def _describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a tensor {list(value.shape)}"
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__} of {len(value)}"
    if value is None or isinstance(value, Marker):
        return getattr(value, "name", "None")
    return "a number" if is_number(value) else f"a {type(value).__name__}"


def members(value: Any) -> dict[Any, Any] | None:
    """What a container holds, by key. None for anything else."""
    if isinstance(value, tuple) or type(value) is list:
        return dict(enumerate(value))
    if type(value) is dict:
        return value
    if isinstance(value, type | Marker | Opaque | Number | Tensor):
        return None
    if is_dataclass(value) and not hasattr(value, "__dict__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    own = is_dataclass(value) or now().path_of(value)
    return vars(value) if own and hasattr(value, "__dict__") else None


def rebuilt(like: Any, values: dict[Any, Any]) -> Any:
    kind: Any = type(like)
    if isinstance(like, tuple):
        return getattr(kind, "_make", kind)(list(values.values()))
    if kind in (list, dict):
        return now().made(list(values.values()) if kind is list else values)
    new = object.__new__(kind)
    for name, value in values.items():
        object.__setattr__(new, name, value)
    return now().made(new)


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `function` applied to all that is no container."""
    if (held := members(value)) is None:
        return function(value)
    now().aliases.require_current(value)
    return rebuilt(value, {key: mapped(function, part) for key, part in held.items()})


def merge(test: Tensor, a: Any, b: Any) -> Any:
    """`a if test else b`, for a test that differs between episodes."""
    if b is UNREAD or _same(a, b):
        return a
    if a is UNREAD:
        return b
    if unknown := [one for one in (a, b) if isinstance(one, Unknown)]:
        return unknown[0]
    try:
        if not _alike(a, b):
            return _choice(test, a, b)
        if isinstance(a, Tensor) or isinstance(b, Tensor):
            return _tensors(test, a, b)
        if is_number(a):
            return of_family(_numbers(test, a, b), family_of(a, b))
        first, second = members(a) or {}, members(b) or {}
        joined = {key: merge(test, first[key], second[key]) for key in first}
        return _standing_for(rebuilt(a, joined), a, b)
    except RefusalError as refusal:
        return Unknown(str(refusal))


def _same(a: Any, b: Any) -> bool:
    simple = type(a) is type(b) and isinstance(a, int | float | str)
    return a is b or (simple and repr(a) == repr(b))


def _alike(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return a.shape == b.shape
    if all(is_number(one) or (isinstance(one, Tensor) and not one.dim()) for one in (a, b)):
        return True
    if type(a) is not type(b) or (first := members(a)) is None or (second := members(b)) is None:
        return False
    return list(first) == list(second)


def _standing_for(new: Any, *sources: Any) -> Any:
    """In plain Python it would be one of these very objects."""
    now().merged[id(new)] = new
    if isinstance(new, tuple):
        return new
    aliases = now().aliases
    return aliases.share(new, aliases.origin(*map(aliases.require_current, sources)))


def _numbers(test: Tensor, a: Any, b: Any) -> Number:
    kind = max_kind(kind_of(a), kind_of(b))
    if kind is bool and not isinstance(b, Number):
        return Number(~test | widened(a, bool) if b else test & widened(a, bool))
    if kind is bool and not isinstance(a, Number):
        return Number(test | b.tensor if a else ~test & b.tensor)
    bound = max(bound_of(a), bound_of(b))
    return Number(torch.where(test, widened(a, kind), widened(b, kind)), bound)


def _tensors(test: Tensor, a: Any, b: Any) -> Tensor:
    run = now()
    maybe_python = any(is_number(one) or id(one) in run.maybe_python for one in (a, b))
    if run.sides and isinstance(a, Tensor) and isinstance(b, Tensor):
        # Writes are masked, so a changed clone already holds both sides. That saves a whole copy.
        for clone, source, writes in ((b, a, run.sides[0]), (a, b, run.sides[1])):
            if run.aliases.is_unwritten_clone(clone, source, writes):
                new, old = map(run.aliases.read, (clone, source))
                with run.changed(direct=True):
                    return _standing_for(run.made(new.clone()), new, old)
    a, b = (now().aliases.read(one) if isinstance(one, Tensor) else one for one in (a, b))
    tensors = [one for one in (a, b) if isinstance(one, Tensor)]
    dtype = torch.promote_types(tensors[0].dtype, tensors[-1].dtype)
    for other in filter(is_number, (a, b)):
        if kind_of(other) is float and not dtype.is_floating_point:
            dtype = torch.float32
        elif kind_of(other) is int and not dtype.is_floating_point:
            # Python's side must not wrap round at a byte.
            dtype = torch.promote_types(
                dtype, torch.int32 if bound_of(other) < 2**16 else torch.int64
            )
    merged = now().made(torch.where(test, as_tensor(a, dtype), as_tensor(b, dtype)))
    if maybe_python and dtype == torch.bool:
        run.maybe_python[id(merged)] = merged
    return _standing_for(merged, *tensors)


def _choice(test: Tensor, a: Any, b: Any) -> Choice:
    options = list(a.options) if isinstance(a, Choice) else [a]
    places = []
    for option in b.options if isinstance(b, Choice) else [b]:
        fitting = (n for n, own in enumerate(options) if _same(own, option) or _alike(own, option))
        places.append(next(fitting, len(options)))
        if places[-1] == len(options):
            options.append(option)
        else:
            options[places[-1]] = merge(test, options[places[-1]], option)
    second = lookup(places, b.index) if isinstance(b, Choice) else places[0]
    first = a.index if isinstance(a, Choice) else 0
    return Choice(torch.where(test, first, widened(second, int)), options)


def lookup(values: Sequence[Any], index: Tensor) -> Any:
    """`values[index]`, for an index within range."""
    first = values[0]
    if all(_same(first, value) for value in values):
        return first
    if all(is_number(value) and not isinstance(value, Number) for value in values):
        kind = max_kind(*set(map(kind_of, values)))
        table = torch.tensor(list(map(kind, values)), dtype=DTYPES[kind], device=now().device)
        found = Number(table[index[None]][0], max(map(bound_of, values)))
        return of_family(found, family_of(*values))
    if all(isinstance(value, str) for value in values):
        words = {word: place for place, word in enumerate(dict.fromkeys(values))}
        return Choice(lookup([words[word] for word in values], index).tensor, list(words))
    if isinstance(first, tuple | list) and all(_alike(first, value) for value in values):
        columns = [lookup(column, index) for column in zip(*values, strict=True)]
        return _standing_for(rebuilt(first, dict(enumerate(columns))), *values)
    for place, value in enumerate(values[1:], 1):
        first = merge(index == place, value, first)
    return first
