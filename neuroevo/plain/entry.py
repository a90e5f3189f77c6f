"""Calls an author's function: as it stands for one episode, or rewritten for an engine."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_leaves, tree_map

from envs_torch.control import is_traced
from neuroevo.blame import AuthorError, line_of
from neuroevo.compiler.errors import FusionError
from neuroevo.plain import calls, ops
from neuroevo.plain.aliases import own_memory
from neuroevo.plain.devices import OnCpu, on_device
from neuroevo.plain.errors import Jump, RefusalError
from neuroevo.plain.flow import Frame, used
from neuroevo.plain.merging import Choice, mapped, members
from neuroevo.plain.numbers import Number
from neuroevo.plain.rounds import limited_rounds
from neuroevo.plain.run import Run, current, now

CPU = torch.device("cpu")
_playing: ContextVar[Tensor | None] = ContextVar("playing", default=None)


@contextmanager
def playing(episodes: Tensor) -> Iterator[None]:
    """Inside a vmap: nothing that the other episodes do is an error."""
    token = _playing.set(episodes)
    try:
        yield
    finally:
        _playing.reset(token)


def constants_on_cpu() -> AbstractContextManager:
    return OnCpu() if torch.cuda.is_initialized() else nullcontext()


def for_engine(device: torch.device) -> bool:
    """Whether Python cannot simply read the values at hand."""
    if torch.compiler.is_compiling():
        return True
    return is_traced() or torch._C._are_functorch_transforms_active() or device != CPU


def enter(
    function: Callable[..., Any], arguments: dict[str, Any], own: tuple[str, ...] = ()
) -> Any:
    """The function's result, whose numbers may be Python's.

    It may write to the tensors of its `own` arguments, and assign to the fields of a state that it
    is to replace, without the caller seeing that.
    """
    if torch.compiler.is_compiling():
        return function(*arguments.values())
    tensors = (leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Tensor))
    device = next((tensor.device for tensor in tensors), CPU)
    if for_engine(device):
        return _rewritten(function, arguments, own, device)
    given = [tree_map(_copy if name in own else _same, one) for name, one in arguments.items()]
    try:
        with constants_on_cpu(), limited_rounds():
            return function(*given)
    except RefusalError as refusal:
        raise AuthorError(f"{refusal}{line_of(refusal)}") from refusal


def _copy(leaf: Any) -> Any:
    return leaf.clone() if isinstance(leaf, Tensor) else leaf


def _same(leaf: Any) -> Any:
    return leaf


def _rewritten(
    function: Any, arguments: dict[str, Any], own: tuple[str, ...], device: torch.device
) -> Any:
    run = Run(device, _playing.get(), calls.call, ops.apply)
    run.frame, token = Frame([], []), current.set(run)
    try:
        given = [_argument(name, one, name in own, bool(own)) for name, one in arguments.items()]
        with ops.Ops():
            return _result(calls.call(function, *given))
    except Jump:
        raise AuthorError(f"{function.__name__} raises an error on every path") from None
    except RefusalError as refusal:
        if run.tracer:  # which adds the line
            raise FusionError(str(refusal)).with_traceback(refusal.__traceback__) from None
        raise AuthorError(f"{refusal}{line_of(refusal)}") from refusal
    finally:
        current.reset(token)


def _argument(name: str, value: Any, own: bool, replaced: bool) -> Any:
    run = now()
    if own:
        return mapped(_writable, value)
    for path, leaf in tree_flatten_with_path(value)[0]:
        if isinstance(leaf, Tensor):
            run.aliases.share(leaf, own_memory(name + keystr(path)))
    value = mapped(_same, value)
    waiting = [] if replaced else [value]
    while waiting:
        if (held := members(container := waiting.pop())) is not None:
            run.aliases.share(container, own_memory(name))
            waiting += held.values()
    return value


def _writable(leaf: Any) -> Any:
    if not isinstance(leaf, Tensor):
        return leaf
    return now().aliases.share(now().made(leaf.clone()), own_memory())


def _result(value: Any) -> Any:
    """A float stays 64 bits wide, as only the caller knows the dtype that it should have."""

    def leaf(one: Any) -> Any:
        if isinstance(one, Choice) and not isinstance(one := used(one, "the result"), Choice):
            return _result(one)
        if isinstance(one, Number):
            return Weak(one.tensor)
        one = calls.as_tensors(one)
        if isinstance(one, Tensor) and not now().varies(one):
            with now().changed(direct=True):
                return on_device(one, now().device)
        return one

    return mapped(leaf, value)


class Weak:
    """A Python number that differs between episodes."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
