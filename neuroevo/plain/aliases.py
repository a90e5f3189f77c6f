"""Keeps writes in place exact, though no engine can make them.

A write gives the tensor new contents, which every later op reads in its place. A part that was
taken by a subscript follows its whole, both ways. Anything else that might share the memory becomes
stale, and reading that is refused.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from neuroevo.blame import current_line
from neuroevo.plain.errors import RefusalError, refuse

CONSTANT = "a tensor that all steps share"


@dataclass(eq=False)
class Memory:
    """A tensor's storage or a mutable object, as plain Python would have it."""

    read_only: str = ""  # its name, if it is
    writes: list[tuple[int, str]] = field(default_factory=list)  # the number and the line of each


class Seen(NamedTuple):
    memories: tuple[Memory, ...]  # a value is in one of these
    writes: int = 0  # up to this one, it has them all


class Part(NamedTuple):
    tensor: Tensor  # held, so that its id stays its own
    whole: Tensor
    contents: Tensor  # of the whole, when the part was taken
    take: Callable[[Tensor], Tensor]
    key: Any


class Aliases:
    def __init__(self, varies: Callable[[Tensor], bool]) -> None:
        self._varies = varies
        self._storages: WeakKeyDictionary[Any, Seen] = WeakKeyDictionary()
        self._objects: dict[int, tuple[Any, Seen]] = {}
        self._contents: dict[int, tuple[Tensor, Any]] = {}
        self._horizon = math.inf
        self.parts: dict[int, Part] = {}
        self.writes = 0

    def read(self, tensor: Tensor) -> Tensor:
        """What it holds now."""
        if not self.writes:
            return tensor
        if part := self.parts.get(id(tensor)):
            if (whole := self.read(part.whole)) is part.contents:
                return tensor
            return self.share(part.take(whole), self.memories(whole))
        if not isinstance(contents := self.contents(tensor), Tensor):
            raise RefusalError(contents.problem)
        return self.require_current(contents)

    def contents(self, tensor: Tensor) -> Any:
        return self._contents.get(id(tensor), (tensor, tensor))[1]

    def replace(self, tensor: Tensor, contents: Any) -> None:
        self._contents[id(tensor)] = tensor, contents

    def require_current(self, thing: Any) -> Any:
        if not (self.writes and (isinstance(thing, Tensor) or id(thing) in self._objects)):
            return thing
        seen = self._seen(thing)
        for memory in seen.memories:
            for number, line in reversed(memory.writes):
                if number <= seen.writes:
                    break
                if number <= self._horizon:
                    raise RefusalError(
                        "a write in place may change a value that is then read by another name. "
                        "Copy it first, with .clone() or list(), or write `x = x + y`. The write "
                        f"is{line}\nand the read is"
                    )
        return thing

    @contextmanager
    def as_of(self, writes: float) -> Iterator[None]:
        """Later writes make nothing stale in here."""
        before, self._horizon = self._horizon, writes
        try:
            yield
        finally:
            self._horizon = before

    def memories(self, thing: Any) -> tuple[Memory, ...]:
        return self._seen(thing).memories

    def share(self, thing: Any, memories: Iterable[Memory]) -> Any:
        """Notes that `thing` is up to date, and is in one of these memories."""
        seen = Seen(tuple(dict.fromkeys(memories)), self.writes)
        if isinstance(thing, Tensor):
            self._storages[storage(thing)] = seen
        else:
            self._objects[id(thing)] = thing, seen
        return thing

    def write(self, old: Any, new: Any) -> None:
        """From now on `new` alone is up to date, of all that might share memory with `old`."""
        memories = self.memories(self.require_current(old))
        for memory in memories:
            if memory.read_only:
                refuse(changes(memory.read_only))
        self.writes, line = self.writes + 1, current_line()
        for memory in memories:
            memory.writes.append((self.writes, line))
        self.share(new, memories)

    def _seen(self, thing: Any) -> Seen:
        if not isinstance(thing, Tensor):
            return self._objects.setdefault(id(thing), (thing, Seen((Memory(),))))[1]
        if (seen := self._storages.get(key := storage(thing))) is None:
            # New tensors that do not vary are noted as they are made.
            seen = self._storages[key] = Seen((Memory("" if self._varies(thing) else CONSTANT),))
        return seen


def changes(name: str) -> str:
    return f"an in-place write changes {name}. Write `x = x + y`, or change a .clone() of it."


def storage(tensor: Tensor) -> Any:
    with torch._C.DisableTorchFunction():
        return torch.func.debug_unwrap(tensor).untyped_storage()
