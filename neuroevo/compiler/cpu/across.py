"""Writes statements with a lane for each slot, and their own axes as ordinary loops."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from neuroevo.compiler.cpu.assembly import Register
from neuroevo.compiler.cpu.memory import FIRST, Memory
from neuroevo.compiler.cpu.points import Point, Values, nest
from neuroevo.compiler.expr import Buffer, Expr, load, walk
from neuroevo.compiler.program import Block, Store, expressions, reads


class AcrossSlots(Values):
    """A value that is the same in all slots comes as a scalar.

    Only the `active` slots' indices need be in range, and there must be some if any is computed.
    """

    def __init__(self, memory: Memory, point: Point, active: Register | None = None) -> None:
        super().__init__(memory, point)
        self._active = active

    def store(self, store: Store, mask: Buffer | None) -> None:
        memory, value = self._memory, store.value
        at = self._offset(store.buffer, store.indices)
        if mask and memory.scatters(store.buffer, at) and value.op == "select":
            kept = load(mask), load(store.buffer, store.indices)
            value = value.args[1] if value.args[::2] == kept else value  # a scatter has a mask
        memory.store_across(store.buffer, at, self(value), self._active)

    def _fetch(self, expr: Expr) -> Register:
        if expr.op == "axis":
            return self.point.indices[expr]
        at = self._offset(expr.payload, expr.args)
        return self._memory.load_across(expr.payload, at, self._active)

    def _offset(self, buffer: Buffer, indices: tuple[Expr, ...]) -> Register:
        return self(self._memory.offset(buffer, indices)) if indices else FIRST


def all_slots(slots: int) -> Point:
    return Point(FIRST, width=slots, live=slots)


def write_across(memory: Memory, body: Block, mask: Buffer | None, active: Register) -> None:
    assembly, origin = memory.assembly, all_slots(active.width)
    for group in assembly.sequence(_fused(body)):
        for point in nest(assembly, group.axes, origin):
            for store in assembly.sequence(group.stores):
                AcrossSlots(memory, point, active).store(store, mask)


@dataclass
class _Group:
    """Stores that share a loop, in which LLVM hands values from one to the next in registers."""

    axes: tuple[Expr, ...]
    stores: list[Store] = field(default_factory=list)
    written: set[Buffer] = field(default_factory=set)
    places: dict[Buffer, set[tuple[Expr, ...]]] = field(default_factory=dict)

    def add(self, store: Store) -> None:
        self.stores.append(store)
        self.written.add(store.buffer)
        for buffer, indices in _places(store):
            self.places.setdefault(buffer, set()).add(indices)

    def conflicts(self, store: Store) -> set[Buffer]:
        return (self.written & reads(store)) | ({store.buffer} & self.places.keys())

    def admits(self, store: Store) -> bool:
        """Whether each round would touch only its own element of what either side writes."""
        if store.axes != self.axes or not self.axes:
            return store.axes == self.axes
        shared = self.conflicts(store)
        return all(self.places[b] == {indices} for b, indices in _places(store) if b in shared)


def _places(store: Store) -> Iterable[tuple[Buffer, tuple[Expr, ...]]]:
    yield store.buffer, store.indices
    if store.axes:
        yield from ((e.payload, e.args) for e in walk(*expressions(store)) if e.op == "load")
    else:
        yield from ((buffer, ()) for buffer in reads(store))


def _fused(body: Block) -> list[_Group]:
    groups: list[_Group] = []
    for store in body:
        assert isinstance(store, Store)
        free = len(groups)  # it could go ahead of the groups from this one on
        while free and not groups[free - 1].conflicts(store):
            free -= 1
        group = next((g for g in groups[max(free - 1, 0) :] if g.admits(store)), None)
        if group is None:
            groups.insert(len(groups) if store.axes else free, group := _Group(store.axes))
        group.add(store)
    return groups
