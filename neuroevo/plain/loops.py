"""`for` and `while`. Rounds that Python can count are written out; the rest become a `loop`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from functools import partial
from types import CellType
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from envs_torch.control import MAX_UNROLLED, UnrollError, is_traced, loop, native_compiler
from neuroevo.plain.errors import Jump, RefusalError
from neuroevo.plain.filtering import entries
from neuroevo.plain.flow import (
    Arrival,
    Block,
    arrival,
    boolean,
    cell_place,
    choose,
    joined,
    read,
    return_,
    truth,
    uncatchable,
    used,
    write,
)
from neuroevo.plain.merging import UNREAD, Choice, Opaque, Unknown, members, merge, rebuilt
from neuroevo.plain.numbers import Number, widened
from neuroevo.plain.run import Path, Place, both, now

MAX_ROUNDS = MAX_UNROLLED
ENDLESS = f"a loop has not ended after {MAX_ROUNDS:,} rounds"
MAX_REHEARSALS = 20


class Range(Opaque):
    problem = "a range whose length depends on a tensor works only in a `for` statement."

    def __init__(self, *bounds: Any) -> None:
        self.start, self.stop, self.step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]


def break_() -> NoReturn:
    now().frame.breaks.append(_here())
    raise Jump


def continue_() -> NoReturn:
    now().frame.continues.append(_here())
    raise Jump


def _here() -> Arrival:
    return arrival(read(now().frame.cells))


def _land(arrivals: list[Arrival], whole: Path | None) -> None:
    now().path, values, _ = joined(arrivals, whole)
    write(now().frame.cells, values)


def _round(block: Block) -> None:
    frame, start = now().frame, now().path
    outer, frame.continues, left = frame.continues, [], len(frame.breaks) + len(frame.returns)
    try:
        with suppress(Jump):
            block()
            continue_()
        _land(frame.continues, start if left == len(frame.breaks) + len(frame.returns) else None)
    finally:
        frame.continues = outer


def _statement(rounds: Block, otherwise: Block) -> None:
    """`rounds` plays the loop. The `else` block is outside it, as far as a `break` goes."""
    frame, start = now().frame, now().path
    outer, ends = frame.breaks, list[Arrival]()
    left = len(outer) + len(frame.continues) + len(frame.returns)
    with suppress(Jump):
        frame.breaks = ends
        try:
            rounds()
        finally:
            frame.breaks = outer
        otherwise()
        ends.append(_here())
    _land(ends, start if left == len(outer) + len(frame.continues) + len(frame.returns) else None)


def for_(items: Any, block: Callable[[Any], None], otherwise: Block) -> None:
    if isinstance(items := used(items), Range):
        return _count(items, block, otherwise)

    def rounds() -> None:
        for kept, item in entries(items):
            _round(partial(choose, kept, partial(block, item), lambda: None))

    _statement(rounds, otherwise)


def _count(bounds: Range, block: Callable[[Any], None], otherwise: Block) -> None:
    counter, step = CellType(bounds.start), bounds.step
    if isinstance(step, Number):
        now().guard(step.tensor == 0, "a range has a step of zero")

    def test() -> Any:
        at = counter.cell_contents
        return choose(step > 0, lambda: at < bounds.stop, lambda: at > bounds.stop)

    def advance() -> None:
        at = counter.cell_contents
        counter.cell_contents = at + step
        block(at)

    now().frame.cells.append(counter)
    frame, breaks, continues = now().frame, len(now().frame.breaks), len(now().frame.continues)
    try:
        while_(test, advance, otherwise)
    finally:
        frame.cells.pop()
        for jump in (*frame.breaks[breaks:], *frame.continues[continues:]):
            jump.values.pop()


def while_(test: Block, block: Block, otherwise: Block) -> None:
    def rounds() -> None:
        run, start = now(), now().path
        for _ in range(MAX_ROUNDS + 1):
            if (going := truth(test())) is False:
                return
            if going is not True or run.path is not start:
                mask = run.path.mask if going is True else both(run.path.mask, going)
                assert mask is not None
                return _Loop(test, block).play(mask)
            _round(block)
        raise RefusalError(ENDLESS)

    _statement(rounds, otherwise)


class _Carried(NamedTuple):
    place: Place
    first: Any


class _Loop:
    """Finds what a round changes, by running some that count for no episode, and carries that."""

    def __init__(self, test: Block, block: Block) -> None:
        self._test, self._block, self._run = test, block, now()
        self._broke, self._returned, self._result = (
            CellType(False),
            CellType(False),
            CellType(UNREAD),
        )
        cells = [*now().frame.cells, self._broke, self._returned, self._result]
        self._places = {(id(c), None): _Carried(cell_place(c), read([c])[0]) for c in cells}
        self._variables = set(self._places)
        self._forms: dict[Any, Any] = {}  # of the places that change: a value of the widest type
        self._began = now().tick()

    def play(self, going: Tensor) -> None:
        run = self._run
        self._never = going & ~going
        with run.changed(direct=True):
            carry = going, self._rehearse()
            if run.tracer and not native_compiler():
                raise UnrollError("a `while` on a tensor cannot be compiled under torch.vmap")
            # What only measures a step needs none of the rounds that it would write out.
            if not run.rehearsing and (native_compiler() or not is_traced()):
                carry = loop(lambda carry: carry[0], self._carried_round, carry, MAX_ROUNDS)
                run.guard(carry[0], ENDLESS)
            self._enter({})
            for key in self._forms:
                place, last = self._places[key].place, self._value(key, carry[1][key])
                place.set(last) if key in self._variables else run.store(place, last)
        broke, returned, result = read([self._broke, self._returned, self._result])
        choose(returned, lambda: return_(result), lambda: None)
        choose(broke, break_, lambda: None)

    def _rehearse(self) -> dict[Any, list[Tensor]]:
        """Gives the first leaves of each place that changes."""
        run, writes = self._run, self._run.aliases.writes
        firsts: dict[Any, _Flat] = {}
        for _ in range(MAX_REHEARSALS):
            self._enter({key: form.leaves for key, form in self._forms.items()})
            with run.changed(rehearsing=True):
                self._round(self._never)
            ends = {
                key: _Flat(place.get())
                for key, (place, first) in self._places.items()
                if key in self._forms or place.get() is not first
            }
            self._enter({})
            settled = ends.keys() == firsts.keys()
            for key, end in ends.items():
                if key not in firsts:
                    with run.aliases.as_of(writes):
                        firsts[key] = self._forms[key] = _Flat(self._places[key].first)
                old = self._forms[key]
                new = _Flat(merge(self._never, old.value(), end.value()))
                self._forms[key] = _Flat(Unknown(_GROWS)) if new.outgrows(old) else new
                settled &= self._forms[key].kinds == old.kinds
            if settled:
                return {key: self._fitted(key, first) for key, first in firsts.items()}
        raise RefusalError(_GROWS)

    def _fitted(self, key: Any, flat: "_Flat") -> list[Tensor]:
        """Its leaves, in the types that the loop carries."""
        form = self._forms[key]
        if flat.kinds != form.kinds:
            blank = form.value([torch.zeros_like(leaf) for leaf in form.leaves])
            flat = _Flat(merge(self._never, blank, flat.value()))
        if flat.kinds != form.kinds:
            raise RefusalError(_GROWS)
        # A leaf that Python could read would settle tests that later rounds must make again.
        varies = self._run.varies
        return [x if varies(x) else torch.where(self._never, x, x) for x in flat.leaves]

    def _enter(self, leaves: dict[Any, list[Tensor]]) -> None:
        for key, (place, first) in self._places.items():
            place.set(self._value(key, leaves[key]) if key in leaves else first)

    def _value(self, key: Any, leaves: list[Tensor]) -> Any:
        (place, first), value = self._places[key], self._forms[key].value(leaves)
        # A tensor that has gone stale is that only for the episodes that enter the loop.
        return first if isinstance(place.owner, Tensor) and isinstance(value, Unknown) else value

    def _carried_round(self, carry: tuple[Tensor, Any]) -> tuple[Tensor, Any]:
        self._enter(carry[1])
        going = self._round(None if native_compiler() else carry[0])
        ends = {key: _Flat(self._places[key].place.get()) for key in self._forms}
        return going, {key: self._fitted(key, end) for key, end in ends.items()}

    def _round(self, counted: Tensor | None) -> Tensor:
        """Runs the block and then the test. Gives the episodes that go on."""
        run, cells = self._run, self._run.frame.cells
        playing = None if counted is None else both(run.playing, counted)
        inside = run.changed(path=Path(), playing=playing, journal={}, direct=False)
        with inside, self._jumps(), uncatchable():
            ends = self._ends()
            for key, (place, first) in run.journal.items():
                if run.time_of(place.owner) < self._began:
                    self._places.setdefault(key, _Carried(place, first))
        if not ends:
            return self._never
        going, *values = joined(ends, Path()).values
        for cell, value in zip(
            [self._broke, self._returned, self._result, *cells], values, strict=True
        ):
            if value is not UNREAD:
                cell.cell_contents = value
        return widened(going, bool) | self._never

    def _ends(self) -> list[Arrival]:
        """Each way out of a round: whether it goes on, breaks or returns, and all the values."""
        frame, ends = self._run.frame, []
        with suppress(Jump):
            _round(self._block)
            going = boolean(self._test())
            ends.append(arrival([going, False, False, UNREAD, *read(frame.cells)]))
        for end in frame.breaks:
            ends.append(end._replace(values=[False, True, False, UNREAD, *end.values]))
        for end in frame.returns:
            outer = dict(zip(map(id, frame.outer), end.values[1:], strict=True))
            values = [outer.get(id(cell), UNREAD) for cell in frame.cells]
            ends.append(end._replace(values=[False, False, True, end.values[0], *values]))
        return ends

    @contextmanager
    def _jumps(self) -> Iterator[None]:
        frame = self._run.frame
        outer, frame.breaks, frame.returns = (frame.breaks, frame.returns), [], []
        try:
            yield
        finally:
            frame.breaks, frame.returns = outer


_GROWS = (
    "a value changes its shape or length from one round of a loop to the next, and the number of "
    "rounds depends on a tensor. Give it one shape, and fill it by index."
)


class _Flat:
    """A value as its tensors and the rest. `kinds` are equal if one loop can carry both."""

    def __init__(self, value: Any) -> None:
        self.leaves: list[Tensor] = []
        self.kinds: list[Any] = []
        self._options = 0
        try:
            self._build = self._take_apart(value)
        except RefusalError as refusal:
            self.leaves, self.kinds = [], []
            self._build = self._take_apart(Unknown(str(refusal)))

    def value(self, leaves: list[Tensor] | None = None) -> Any:
        return self._build(iter(self.leaves if leaves is None else leaves))

    def outgrows(self, before: "_Flat") -> bool:
        """As when each round makes a new function, or a longer list."""
        return self._options > before._options >= 3

    def _take_apart(self, value: Any) -> Callable[[Iterator[Tensor]], Any]:
        run, aliases = now(), now().aliases
        if isinstance(value, Tensor):
            self.leaves.append(value := aliases.read(value))
            self.kinds.append(("tensor", value.shape, value.dtype))
            origin = aliases.origin(value)
            return lambda leaves: aliases.share(run.made(next(leaves).clone()), origin)
        if isinstance(value, Number):
            self.leaves.append(value.tensor)
            self.kinds.append(("number", value.kind, value.family))
            return lambda leaves: Number(next(leaves), family=value.family)
        if isinstance(value, Choice):
            self.leaves.append(value.index)
            self.kinds.append(("choice", len(value.options)))
            self._options += sum(not isinstance(option, str | Enum) for option in value.options)
            options = [self._take_apart(option) for option in value.options]
            return lambda leaves: Choice(next(leaves), [option(leaves) for option in options])
        if (held := members(value)) is None:
            simple = value is None or isinstance(value, int | float | str)
            name = "unknown" if isinstance(value, Unknown) else repr(value) if simple else id(value)
            self.kinds.append(("constant", name))
            return lambda leaves: value
        self.kinds.append(("container", type(value), list(held)))
        parts = {key: self._take_apart(part) for key, part in held.items()}
        shared = (
            None if isinstance(value, tuple) else aliases.origin(aliases.require_current(value))
        )

        def container(leaves: Iterator[Tensor]) -> Any:
            new = rebuilt(value, {key: part(leaves) for key, part in parts.items()})
            return new if shared is None else aliases.share(new, shared)

        return container
