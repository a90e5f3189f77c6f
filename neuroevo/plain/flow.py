"""`if`, `return` and the operators that short-circuit.

Where a test differs between episodes, both sides run, each under its mask, and the variables are
merged afterwards. A jump notes its mask and values, which are merged where it lands.
"""

import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial, partialmethod, reduce
from types import CellType
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from neuroevo.blame import cause_of
from neuroevo.errors import UserError
from neuroevo.plain.errors import Jump, RefusalError
from neuroevo.plain.merging import (
    UNREAD,
    UNSET,
    Choice,
    Sized,
    Unknown,
    lookup,
    members,
    merge,
    rebuilt,
)
from neuroevo.plain.numbers import Number
from neuroevo.plain.run import Path, Place, now

Block = Callable[[], Any]


class Arrival(NamedTuple):
    path: Path
    values: list[Any]
    writes: int


def arrival(values: list[Any]) -> Arrival:
    return Arrival(now().path, values, now().aliases.writes)


@dataclass
class Frame:
    """One call of a function."""

    cells: list[CellType]  # its variables
    outer: list[CellType]  # those among them that are `nonlocal`
    returns: list[Arrival] = field(default_factory=list)
    breaks: list[Arrival] = field(default_factory=list)
    continues: list[Arrival] = field(default_factory=list)


def read(cells: Sequence[CellType]) -> list[Any]:
    return [_contents(cell) for cell in cells]


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # as after `except ... as name`
        return UNSET


def write(cells: Sequence[CellType], values: Sequence[Any]) -> None:
    for cell, value in zip(cells, values, strict=True):
        cell.cell_contents = value


def cell_place(cell: CellType) -> Place:
    return Place(cell, None, partial(_contents, cell), partial(setattr, cell, "cell_contents"))


def joined(arrivals: Sequence[Arrival], whole: Path | None = None) -> Arrival:
    """Paths that meet. They add up to `whole`, if that is given."""
    if not arrivals:
        raise Jump
    writes = now().aliases.writes = reduce(operator.or_, (one.writes for one in arrivals))
    shared = [
        len(set(map(id, same))) == 1 for same in zip(*(a.values for a in arrivals), strict=True)
    ]
    *others, (path, values, so_far) = (_caught_up(one, shared) for one in arrivals)
    for other in reversed(others):
        assert other.path.mask is not None
        with now().changed(sides=(other.writes, so_far)):
            pairs = zip(other.values, values, strict=True)
            values = [merge(other.path.mask, a, b) for a, b in pairs]
        so_far |= other.writes
    if others and not whole:
        path = Path(reduce(operator.or_, (one.path.mask for one in arrivals)))
    return Arrival(whole or path, values, writes)


def _caught_up(one: Arrival, shared: list[bool]) -> Arrival:
    """What other episodes have written does not make its values stale."""
    aliases = now().aliases

    def renewed(value: Any) -> Any:
        if isinstance(value, Choice):
            return Choice(value.index, list(map(renewed, value.options)))
        held = members(value) or {}
        parts = {key: renewed(part) for key, part in held.items()}
        if aliases.is_current(value) and all(parts[key] is held[key] for key in held):
            return value
        with aliases.as_of(one.writes), now().changed(direct=True):
            if not aliases.is_current(value):
                return value
            source = aliases.read(value) if isinstance(value, Tensor) else value
            new = now().made(source.clone()) if isinstance(value, Tensor) else rebuilt(value, parts)
        return aliases.share(new, aliases.origin(source))

    if one.writes == aliases.writes:
        return one
    pairs = zip(one.values, shared, strict=True)
    return one._replace(values=[value if same else renewed(value) for value, same in pairs])


def truth(value: Any) -> bool | Tensor:
    if isinstance(value, Choice):
        return truth(for_each(value, boolean))
    if isinstance(value, Sized):
        return truth(value.length())
    if isinstance(value, Number):
        return value.tensor if value.kind is bool else value.tensor != 0
    if not (isinstance(value, Tensor) and now().varies(value := now().aliases.read(value))):
        return bool(value)
    if value.numel() != 1:
        raise RuntimeError(f"Boolean value of a tensor with {value.numel()} values is ambiguous")
    value = value.reshape(()) if value.dim() else value
    return value.clone() if value.dtype == torch.bool else value != 0  # safe from later writes


def boolean(value: Any) -> bool | Number:
    test = truth(value)
    return test if isinstance(test, bool) else Number(test)


def not_(value: Any) -> bool | Number:
    test = truth(value)
    return not test if isinstance(test, bool) else Number(~test)


def choose(value: Any, then: Block, otherwise: Block) -> Any:
    """An `if`, as a statement or as an expression."""
    test = truth(value)
    if isinstance(test, bool):
        return then() if test else otherwise()
    run, cells = now(), now().frame.cells
    start, before, writes = run.path, read(cells), run.aliases.writes
    ends, whole = [], True
    for block, wanted in ((then, test), (otherwise, ~test)):
        write(cells, before)
        run.path = path = start.narrowed(wanted)
        run.aliases.writes = writes
        with suppress(Jump), uncatchable():
            result = block()
            ends.append(arrival([result, *read(cells)]))
        whole &= run.path is path
    if whole and len(ends) == 2:
        ends[0] = ends[0]._replace(path=Path(test))
    run.path, (result, *values), _ = joined(ends, start if whole and len(ends) == 2 else None)
    write(cells, values)
    return result


def for_each(choice: Choice, function: Callable[[Any], Any]) -> Any:
    """`function` of whichever option an episode has. One that it rejects may never come up."""
    run, results, errors = now(), [], []
    for place, option in enumerate(choice.options):
        with run.changed(path=run.path.narrowed(choice.index == place)), uncatchable():
            try:
                results.append(function(option))
            except (AttributeError, TypeError, LookupError) as error:
                errors.append(error)
                results.append(UNREAD)
                _fail(cause_of(error))
    if len(errors) == len(results):
        raise errors[0]
    some = next(result for result in results if result is not UNREAD)
    return lookup([some if result is UNREAD else result for result in results], choice.index)


def _fail(problem: str) -> None:
    now().guard(torch.ones((), dtype=torch.bool, device=now().device), problem)


def _distributed(op: Callable[[Any, Any], Any], reflected: bool) -> Callable[[Choice, Any], Any]:
    if reflected:
        return lambda choice, other: for_each(choice, partial(op, other))
    return lambda choice, other: for_each(choice, lambda option: op(option, other))


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(Choice, f"__{_name}__", _distributed(getattr(operator, _name), False))
    setattr(Choice, f"__r{_name}__", _distributed(getattr(operator, _name), True))
for _name in ("neg", "abs"):
    setattr(Choice, f"__{_name}__", partialmethod(for_each, getattr(operator, _name)))


def and_(first: Block, *rest: Block) -> Any:
    value = first()
    return choose(value, partial(and_, *rest), lambda: _known(value, False)) if rest else value


def or_(first: Block, *rest: Block) -> Any:
    value = first()
    return choose(value, lambda: _known(value, True), partial(or_, *rest)) if rest else value


def _known(value: Any, outcome: bool) -> Any:
    if isinstance(value, Choice) and outcome:
        return value.without(None, None)
    return outcome if isinstance(value, Number) and value.kind is bool else value


def body(block: Block, own: Any, outer: Any) -> Any:
    """Runs a function's statements. The closures of `own` and `outer` are its variables."""
    run, shared = now(), list(outer.__closure__ or ())
    frame = Frame([*map(run.made, own.__closure__ or ()), *shared], shared)
    start, before = run.path, read(shared)
    with run.changed(frame=frame), suppress(Jump):
        block()
        return_(None)
    run.path, (result, *after), _ = joined(frame.returns, start)
    write(shared, before)
    for cell, old, new in zip(shared, before, after, strict=True):
        if new is not old:
            store(cell_place(cell), new)
    return result


def store(place: Place, value: Any) -> None:
    """Assigns to an item, an attribute or a `nonlocal`, in the episodes that get here."""
    run = now()
    if run.path.mask is not None and run.path_of(place.owner) is not run.path:
        value = merge(run.path.mask, value, place.get())
    run.store(place, value)


def return_(value: Any) -> NoReturn:
    frame = now().frame
    frame.returns.append(arrival([value, *read(frame.outer)]))
    raise Jump


def assign(variable: Any, value: Any) -> Any:
    write(variable.__closure__, [value])
    return value


def passed(value: Any, name: str = "") -> Any:
    """A variable's value, if it has one."""
    if value is UNSET:
        raise UnboundLocalError(f"{name} is read before it has a value")
    if isinstance(value, Choice):
        value = value.without(UNSET, f"{name or 'a value'} is read before it is set")
    if isinstance(value, Unknown):
        value.refuse()
    return value if isinstance(value, Tensor) else now().aliases.require_current(value)


def used(value: Any, name: str = "") -> Any:
    """As `passed`, where None would be an error."""
    value = passed(value, name)
    if isinstance(value, Choice):
        return passed(value.without(None, f"{name or 'a value'} is None"))
    return value


def holds(value: Any, problem: str) -> bool:
    test, run = truth(value), now()
    if isinstance(test, Tensor):
        run.guard(~test, problem)
    elif not test:
        raising(problem)
    return test is not False


def raising(text: str) -> None:
    """Before a `raise`. If only some episodes might get here, it is an error once one does."""
    run = now()
    if run.path is not run.start:
        _fail(text)
        raise Jump


@contextmanager
def trying() -> Iterator[None]:
    with now().changed(tries=now().tries + 1):
        yield


@contextmanager
def suppressing(*kinds: type[BaseException]) -> Iterator[None]:
    try:
        with trying():
            yield
    except kinds:
        caught()


@contextmanager
def uncatchable() -> Iterator[None]:
    """An error in here is one of some episodes only, which no `except` further out can follow."""
    try:
        yield
    except Exception as error:
        vars(error)["of_some_episodes"] = True
        raise


def caught() -> None:
    """Opens an `except` block, which must not hide what stops an engine."""
    error = sys.exception()
    engines = isinstance(error, Jump | RefusalError | RuntimeError | TypeError | UserError)
    if error and (engines or "of_some_episodes" in vars(error)):
        raise error
