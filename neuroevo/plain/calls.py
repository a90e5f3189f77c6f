"""Calls from rewritten code: into more of the author's, into Python's own, or into a library."""

import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from enum import EnumType
from functools import cache, partial
from pathlib import Path as File
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

import envs_torch
from envs_torch import World, control
from neuroevo.plain import hooks, ops
from neuroevo.plain.builtins import BUILTINS
from neuroevo.plain.comparing import varies
from neuroevo.plain.containers import METHODS, member
from neuroevo.plain.errors import Jump, RefusalError
from neuroevo.plain.flow import for_each, suppressing, truth, used
from neuroevo.plain.merging import Choice, Opaque, mapped
from neuroevo.plain.numbers import Number, as_tensor, is_number
from neuroevo.plain.objects import note_fresh, require_own_iterator, unchanged
from neuroevo.plain.rewrite import rewritten
from neuroevo.plain.run import Path, both, now
from neuroevo.plain.scalars import is_numpy, numpy_call
from neuroevo.plain.selection import Selection
from neuroevo.policies import Policy

_TOOLKIT = File(envs_torch.__file__).parent
_LIBRARIES = [*(File(one.__file__ or "").parent for one in (torch, np)), File(__file__).parents[1]]


def uses_masks(module: str) -> bool:
    """Whether it is part of a shipped world that says that it needs no rewriting."""
    package = ".".join(module.split(".")[:2])
    return package.startswith("envs_torch.") and hasattr(sys.modules.get(package), "USES_MASKS")


@cache
def is_authors(filename: str) -> bool:
    file = File(filename)
    standard = file.is_relative_to(sysconfig.get_path("stdlib")) or filename.startswith("<frozen")
    if standard and "site-packages" not in file.parts:
        return False
    if file.is_relative_to(_TOOLKIT):
        folder, *inside = file.relative_to(_TOOLKIT).parts
        return bool(inside) and not uses_masks(f"envs_torch.{folder}")
    return not any(map(file.is_relative_to, _LIBRARIES))


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(function, Choice):
        return for_each(function, lambda option: call(option, *args, **kwargs))
    if type(function) is partial:
        return call(function.func, *function.args, *args, **function.keywords | kwargs)
    owner = getattr(function, "__self__", None)
    if isinstance(owner, Tensor):
        return _torch(getattr(Tensor, function.__name__), (owner, *args), kwargs)
    named = isinstance(function, type | FunctionType | BuiltinFunctionType)
    if named and (own := BUILTINS.get(function) or _CONTROL.get(function)):
        return own(*args, **kwargs)
    if new := _rewritten(function, owner):
        return new(*args, **kwargs)
    if named and (method := METHODS.get((type(owner), function.__name__))):
        return method(owner, *args, **kwargs)
    if isinstance(function, EnumType) and len(args) == 1 and varies(args, tensors=False):
        return member(function, args[0])  # type: ignore[arg-type]
    if is_numpy(function) and varies(args, tensors=False):
        return numpy_call(function, args, kwargs)
    if _is_simple_class(function) and (start := _rewritten(function.__init__, None)):
        start(thing := now().made(object.__new__(function)), *args, **kwargs)
        return thing
    module = getattr(function, "__module__", None) or ""
    if isinstance(function, MethodDescriptorType) and function.__objclass__ in Tensor.__mro__[:2]:
        return _torch(function, args, kwargs)
    if isinstance(function, BuiltinFunctionType) and module.partition(".")[0] == "torch":
        return _torch(function, args, kwargs)
    if module.partition(".")[0] == "envs_torch" and not isinstance(function, type):
        args, kwargs = _for_library(args), _for_library(kwargs)
    return _library(function, owner, args, kwargs)


def _is_simple_class(kind: Any) -> bool:
    """Whether its `__init__` is all that runs when it is called."""
    names = "__new__", "__setattr__"
    return type(kind) is type and all(getattr(kind, n) is getattr(object, n) for n in names)


def _rewritten(function: Any, owner: Any) -> Callable[..., Any] | None:
    if not isinstance(function, type) and isinstance(own := type(function).__call__, FunctionType):
        function, owner = MethodType(own, function), function
    inner = getattr(function, "__func__", function)
    if not isinstance(inner, FunctionType):
        return None
    # A method of ours may call one that the author has overridden.
    if not (is_authors(inner.__code__.co_filename) or isinstance(owner, World | Policy)):
        return None
    if (new := rewritten(inner, hooks)) is None:
        return None
    return new if inner is function else partial(new, owner)


def _torch(function: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    """torch's parser would reject the layer's values before `Ops` could see them."""
    given = [*args, *kwargs.values()]
    given += [part for one in given if isinstance(one, list | tuple) for part in one]
    if any(isinstance(one, Number | Opaque) for one in given):
        return ops.apply(function, args, kwargs)
    result = [function(*args, **kwargs)]
    if isinstance(result[0], list):
        note_fresh(result)
    return result[0]


def _library(function: Any, owner: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    given = [owner, *args, *kwargs.values()]
    for one in given:
        require_own_iterator(one)
    if function in (setattr, delattr) and now().path is not now().start:
        raise RefusalError("whether this runs depends on a tensor. Write `thing.name = value`.")
    if function in (map, filter):
        args = partial(call, args[0] or bool), *args[1:]
    with unchanged(given):
        result = [function(*args, **kwargs)]
    note_fresh(result)
    return result[0]


def as_tensors(value: Any, numbers: bool = False) -> Any:
    """Without the layer's own values, and with `numbers`, without Python's too."""

    def leaf(one: Any) -> Any:
        if isinstance(one, Choice):
            one = used(one)
            return as_tensors(_without_number(one) if isinstance(one, Choice) else one, numbers)
        one = one.whole() if isinstance(one, Selection) else used(one)
        if isinstance(one, Number) or (numbers and is_number(one)):
            return as_tensor(one)
        return now().aliases.read(one) if isinstance(one, Tensor) else one

    return mapped(leaf, value)


def _without_number(choice: Choice) -> Any:
    """A sum that starts at 0 and becomes a vector must have become one by now."""
    numbers = [option for option in choice.options if is_number(option)]
    if len(choice.options) != 2 or not numbers:
        choice.refuse()
    return choice.without(numbers[0], "a number is given where other paths give a tensor")


def _for_library(value: Any) -> Any:
    """Arguments for code that may go round `Ops`, or that tells tensors from numbers."""

    def leaf(one: Any) -> Any:
        return _Callback(one) if isinstance(one, FunctionType | MethodType | partial) else one

    return mapped(leaf, as_tensors(value))


class _Callback:
    """A function that a library calls, perhaps inside a loop, a branch or a vmap of its own."""

    def __init__(self, function: Any, only: Callable[[], Tensor] | None = None) -> None:
        self._function, self._only = function, only
        self.result: Any = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        run = now()
        masked = self._only and not control.native_compiler()
        playing = both(run.playing, self._only()) if self._only and masked else run.playing
        path = Path(run.path.mask)
        with run.changed(path=path, playing=playing, barrier=run.tick(), direct=False):
            try:
                self.result = as_tensors(call(self._function, *args, **kwargs), numbers=True)
            except Jump:
                raise RefusalError(
                    "a function given to branch, loop or each always raises."
                ) from None
        return self.result


def _standing_for(result: Any, *sources: Any) -> Any:
    """Each tensor of the result is, in plain Python, the one in that place of some source."""
    run, columns = now(), [tree_leaves(source) for source in sources]
    for place, leaf in enumerate(tree_leaves(result)):
        own = [column[place] for column in columns if place < len(column)]
        own = [one for one in own if isinstance(one, Tensor)]
        if isinstance(leaf, Tensor) and own and all(leaf is not one for one in own):
            run.aliases.share(run.made(leaf), run.aliases.origin(*own))
    return result


def _branch(test: Any, then: Any, otherwise: Any) -> Any:
    test = as_tensor(truth(test))
    sides = _Callback(then, lambda: test), _Callback(otherwise, lambda: ~test)
    with now().changed(direct=True):
        result = control.branch(test, *sides)
    return _standing_for(result, *(side.result for side in sides))


def _loop(condition: Any, body: Any, carry: Any, limit: int) -> Any:
    carry, test = as_tensors(carry, numbers=True), _Callback(condition)
    step = _Callback(body, lambda: test.result)
    with now().changed(direct=True):
        result = control.loop(test, step, carry, limit)
    return _standing_for(result, carry, step.result)


def _rows(play: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    result = play(*as_tensors(args), **as_tensors(kwargs))
    for leaf in tree_leaves(result):
        now().made(leaf)
    return result


def _vmap(function: Any, *options: Any, **named: Any) -> Any:
    return partial(_rows, torch.vmap(_Callback(function), *options, **named))


_CONTROL: dict[Any, Callable[..., Any]] = {
    control.branch: _branch,
    control.loop: _loop,
    control.each: lambda function, *rows: _rows(partial(control.each, _Callback(function)), *rows),
    torch.vmap: _vmap,
    suppress: suppressing,
}
