"""Turns Ctrl-C and SIGTERM into a request to stop after the current generation."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
ECHO_SECONDS = 1.0  # `timeout` and launchers pass on a signal that the process has had already

_deferred: ContextVar[list[int]] = ContextVar("deferred")


class Interrupted(KeyboardInterrupt):
    """Raised once the run is saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.exit_status = 128 + signal_number


@contextmanager
def deferred_signals(on_first: Callable[[int], None] | None = None) -> Iterator[list[int]]:
    """The signals received so far. A second one stops at once, at the last checkpoint.

    Inside another such block, the list is shared.
    """
    if (shared := _deferred.get(None)) is not None:
        yield shared
        return
    received: list[int] = []
    first_at: float | None = None

    def note(number: int) -> None:
        nonlocal first_at
        if first_at is None:
            received.append(number)
            first_at = time.monotonic()
            if on_first:
                on_first(number)
        elif time.monotonic() - first_at >= ECHO_SECONDS:
            raise Interrupted(number)

    token = _deferred.set(received)
    try:
        with _handling(note):
            yield received
    finally:
        _deferred.reset(token)


@contextmanager
def uninterrupted(on_first: Callable[[int], None] | None = None) -> Iterator[list[int]]:
    """Like `deferred_signals`, and raises at the end if there was one."""
    with deferred_signals(on_first) as signals:
        yield signals
    if signals:
        raise Interrupted(signals[0])


@contextmanager
def interruptible() -> Iterator[None]:
    """SIGTERM raises as Ctrl-C does, where it would have ended the process without a word."""

    def stop(number: int) -> None:
        raise Interrupted(number)

    is_default = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    with _handling(stop, (signal.SIGTERM,) * is_default):
        yield


@contextmanager
def _handling(
    handler: Callable[[int], None], numbers: tuple[int, ...] = STOP_SIGNALS
) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        numbers = ()
    previous = {n: signal.signal(n, lambda number, _: handler(number)) for n in numbers}
    try:
        yield
    finally:
        for number, before in previous.items():
            signal.signal(number, before)
