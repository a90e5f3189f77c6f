"""Turns Ctrl-C and SIGTERM into a request to stop after the current generation."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_deferred: ContextVar[list[int]] = ContextVar("deferred")


class Interrupted(KeyboardInterrupt):
    """Raised once the run is saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.exit_status = 128 + signal_number


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """The signals received so far. A second one stops at once, at the last checkpoint.

    Inside another such block, also on a thread that inherits its context, the list is shared.
    """
    if (shared := _deferred.get(None)) is not None:
        yield shared
        return
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        received.append(number)
        if len(received) > 1:
            raise Interrupted(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, note) for number in STOP_SIGNALS if in_main_thread}
    token = _deferred.set(received)
    try:
        yield received
    finally:
        _deferred.reset(token)
        for number, handler in previous.items():
            signal.signal(number, handler)
