"""Holds every Gymnasium environment that is alive, and the processes that hold others.

One may own a process, a port or a window, so it is lent for one piece of work and closed after.
Within `reusing_environments`, it waits for the next piece instead.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import RLock
from typing import Any

_lock = RLock()  # held by a borrower, so that a viewer's thread adds none to a training's
_idle: list[tuple[Any, Any, int]] = []  # each with its kind and its weight, oldest first
_inherited: list[Any] = []
_reusers = 0


@contextmanager
def reusing_environments() -> Iterator[None]:
    """Environments stay open between pieces of work until the last such block ends."""
    global _reusers
    with _lock:
        _reusers += 1
    try:
        yield
    finally:
        with _lock:
            _reusers -= 1
            if not _reusers:
                _trim_idle(0)


def is_reusing() -> bool:
    return _reusers > 0


def disown() -> None:
    """In a forked process, the parent's environments must be neither used, closed nor freed."""
    global _lock, _reusers
    _lock, _reusers = RLock(), 0
    _inherited.extend(_idle)
    _idle.clear()


@contextmanager
def borrow(
    kind: Any, make: Callable[[int], Any], count: int, limit: int, weight: int = 1
) -> Iterator[list[Any]]:
    """`count` environments of this kind, with no more than `limit` of any kind alive.

    `make` is told how many of them are alive already. Anything else with a `close` can be lent
    too, and counts as `weight` environments.
    """
    with _lock, ExitStack() as closing:
        fitting = [at for at, (own, _, _) in enumerate(_idle) if own == kind][:count]
        envs = [_idle.pop(at)[1] for at in reversed(fitting)]
        for env in envs:
            closing.callback(_close, env)
        _trim_idle(limit - count * weight)
        while len(envs) < count:
            envs.append(make(len(envs)))
            closing.callback(_close, envs[-1])
        yield envs
        if _reusers:  # after an error they are closed, since they may be broken
            _idle.extend((kind, env, weight) for env in envs)
            closing.pop_all()


def _trim_idle(kept: int) -> None:
    with ExitStack() as closing:
        while _idle and sum(weight for _, _, weight in _idle) > kept:
            closing.callback(_close, _idle.pop(0)[1])


def _close(env: Any) -> None:
    try:
        env.close()
    except Exception as error:  # it must neither lose the scores nor hide an earlier error
        warnings.warn(f"{env} failed to close: {error!r}", stacklevel=1)
