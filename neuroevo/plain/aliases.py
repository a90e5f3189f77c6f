"""Keeps writes in place exact, though no engine can make them.

A write gives the tensor new contents, which every later op reads in its place. A part that was
taken by a subscript follows its whole, both ways. Anything else that might share the memory becomes
stale, and reading that is refused.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from operator import or_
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
    writes: int = 0  # a set, with one bit for each write of the call


class Seen(NamedTuple):
    memories: tuple[Memory, ...]  # a value is in one of these
    writes: int = 0  # those that it has had


class Origin(NamedTuple):
    memories: tuple[Memory, ...]
    missed: int = 0  # writes on other paths, which it has not had


def own_memory(read_only: str = "") -> Origin:
    return Origin((Memory(read_only),))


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
        self._lines: list[str] = []  # of the writes
        self.parts: dict[int, Part] = {}
        self.clones: dict[int, tuple[Tensor, Tensor]] = {}  # each with what it was made from
        self.writes = 0  # those that an episode on the present path may have made

    def read(self, tensor: Tensor) -> Tensor:
        """What it holds now."""
        if not self._lines:
            return tensor
        if part := self.parts.get(id(tensor)):
            if (whole := self.read(part.whole)) is part.contents:
                return tensor
            return self.share(part.take(whole), self.origin(whole))
        return self.require_current(self.contents(tensor))

    def contents(self, tensor: Tensor) -> Tensor:
        return self._contents.get(id(tensor), (tensor, tensor))[1]

    def replace(self, tensor: Tensor, contents: Any) -> None:
        self._contents[id(tensor)] = tensor, contents

    def require_current(self, thing: Any) -> Any:
        if not (self.writes and (isinstance(thing, Tensor) or id(thing) in self._objects)):
            return thing
        seen = self._seen(thing)
        for memory in seen.memories:
            if missed := memory.writes & self.writes & ~seen.writes:
                raise RefusalError(
                    "a write in place may change a value that is then read by another name. Copy "
                    "it first, with .clone() or list(), or write `x = x + y`. The write is"
                    f"{self._lines[missed.bit_length() - 1]}\nand the read is later"
                )
        return thing

    @contextmanager
    def as_of(self, writes: int) -> Iterator[None]:
        """No other write makes anything stale in here."""
        before, self.writes = self.writes, writes
        try:
            yield
        finally:
            self.writes = before

    def is_unwritten_clone(self, tensor: Tensor, of: Tensor, writes: int) -> bool:
        """Whether it still equals `of`, in the episodes that made no other writes than these."""
        if self.clones.get(id(tensor), (None, None))[1] is not self.read(of):
            return False
        return not any(memory.writes & writes for memory in self.origin(tensor).memories)

    def is_current(self, thing: Any) -> bool:
        try:
            self.read(thing) if isinstance(thing, Tensor) else self.require_current(thing)
        except RefusalError:
            return False
        return True

    def origin(self, *sources: Any) -> Origin:
        """For a value that, in plain Python, is one of these."""
        seen = [self._seen(source) for source in sources]
        memories = tuple(dict.fromkeys(memory for one in seen for memory in one.memories))
        missed = (memory.writes & ~one.writes for one in seen for memory in one.memories)
        return Origin(memories, reduce(or_, missed, 0))

    def share(self, thing: Any, origin: Origin) -> Any:
        """Notes where `thing` lies, and that it is up to date on the present path."""
        everything = (1 << len(self._lines)) - 1
        seen = Seen(origin.memories, self.writes | (everything & ~origin.missed))
        if isinstance(thing, Tensor):
            self._storages[storage(thing)] = seen
        else:
            self._objects[id(thing)] = thing, seen
        return thing

    def write(self, old: Any, new: Any) -> None:
        """From now on `new` alone is up to date, of all that might share memory with `old`."""
        origin = self.origin(self.require_current(old))
        for memory in origin.memories:
            if memory.read_only:
                refuse(changes(memory.read_only))
        write = 1 << len(self._lines)
        self._lines.append(current_line())
        self.writes |= write
        for memory in origin.memories:
            memory.writes |= write
        self.share(new, origin)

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
