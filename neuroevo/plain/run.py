"""What is known during one call of an author's function for many episodes at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C._functorch import is_batchedtensor
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from envs_torch.control import is_traced
from neuroevo.compiler.tracer import Tracer
from neuroevo.plain.aliases import Aliases
from neuroevo.plain.errors import RefusalError


@dataclass(frozen=True, eq=False)
class Path:
    """The episodes that get to this point of the code. A mask of None is all of them."""

    mask: Tensor | None = None

    def narrowed(self, test: Tensor) -> "Path":
        return Path(both(self.mask, test))


class Place(NamedTuple):
    """Somewhere that outlasts an assignment: an item, an attribute or a tensor's contents."""

    owner: Any
    key: Any
    get: Callable[[], Any]
    set: Callable[[Any], None]


class Run:
    def __init__(
        self,
        device: torch.device,
        playing: Tensor | None,
        call: Callable[..., Any],
        apply: Callable[..., Any],
    ) -> None:
        self.call, self.apply = call, apply  # of any function and of torch's, for the modules below
        modes = _get_current_dispatch_mode_stack()
        self.tracer = next((mode for mode in modes if isinstance(mode, Tracer)), None)
        self.device = device
        self.path = self.start = Path()
        self.playing = playing  # the episodes for which code that is not under `path` counts
        self.checks = self.tracer is not None or not (is_traced() or device.type == "meta")
        self.rehearsing = False  # only to learn what a loop changes
        self.direct = False  # torch ops are the layer's own, and need no translating
        self.sides: tuple[int, int] | None = None  # the writes on two paths that are being joined
        self.tries = 0  # the `try` blocks around this point
        self.frame: Any = None
        self.aliases = Aliases(self.varies)
        self.journal: dict[tuple[int, Any], tuple[Place, Any]] = {}  # places, and what they held
        self.merged: dict[int, Any] = {}  # objects that stand for one of several, by id
        self.maybe_python: dict[int, Tensor] = {}  # tensors that are Python's bool on some path
        self.clock = 1
        self.barrier = 0  # what was made before this time cannot be changed from here
        self._times: dict[int, int] = {}
        self._paths: dict[int, tuple[Any, Path]] = {}

    def varies(self, tensor: Tensor) -> bool:
        """Whether it may differ between episodes or steps, so that Python cannot read it."""
        if is_batchedtensor(tensor):
            return True
        if self.tracer:
            return self.tracer.is_traced(tensor)
        return self.device.type == "meta" and tensor.is_meta

    @property
    def active(self) -> Tensor | None:
        """The episodes in which plain Python would be running this line."""
        return self.playing if self.path.mask is None else both(self.playing, self.path.mask)

    def harmless(self, tensor: Tensor, instead: Tensor | int) -> Tensor:
        """An index or a divisor that cannot fail in the episodes that are not active."""
        active = self.active
        return tensor if active is None else torch.where(active, tensor, instead)

    def guard(self, wrong: Tensor, problem: str) -> None:
        """Ends the run with `problem` and the author's line, if an active episode is `wrong`."""
        if self.tries:
            raise RefusalError(
                f"`try` cannot catch an error that depends on a tensor ({problem}). "
                "Test for it with `if`."
            )
        if self.rehearsing or not self.checks:
            return
        with torch._C.DisableTorchFunction():
            anywhere = torch.func.debug_unwrap(both(self.active, wrong))
            anywhere = anywhere.any() if anywhere.dim() else anywhere
            if self.tracer:
                torch._assert_async(~anywhere, problem)
            elif anywhere:
                raise RefusalError(problem)

    @contextmanager
    def changed(self, **values: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(before)

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def made(self, thing: Any) -> Any:
        """Notes that a tensor or a mutable object is new."""
        self._times[id(thing)] = self.clock
        if not isinstance(thing, Tensor):
            self._paths[id(thing)] = thing, self.path
        return thing

    def time_of(self, thing: Any) -> int:
        return self._times.get(id(thing), 0)

    def path_of(self, thing: Any) -> Path | None:
        """None for what was there before the call."""
        return self._paths.get(id(thing), (None, None))[1]

    def store(self, place: Place, value: Any) -> None:
        if self.time_of(place.owner) < self.barrier:
            raise RefusalError(
                "a function that is given to branch, loop, each or vmap changes something outside "
                "it. Return the new value, or use `if`, `while` or `for`."
            )
        self.journal.setdefault((id(place.owner), place.key), (place, place.get()))
        place.set(value)


def both(mask: Tensor | None, test: Tensor) -> Tensor:
    return test if mask is None else mask & test


current: ContextVar[Run] = ContextVar("run")
now = current.get
