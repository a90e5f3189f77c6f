"""Processes that share a launch with this one. Each claims the next part as it becomes free.

On Linux they are forked, and so have at once whatever a script or a notebook has defined. Elsewhere
they start afresh from a pickle, while this process plays on.
"""

import _thread
import atexit
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import cloudpickle  # type: ignore[import-untyped]
import gymnasium
import numpy as np
import torch

from neuroevo import environment_pool
from neuroevo.config.classes import import_file, imported_files

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
SECONDS_ALONE = {"fork": 0.2, "spawn": 2.0}  # of play, before others are worth starting
CLOSING_SECONDS = 5.0  # that a worker has to close its environments
# A worker counts as stuck after this long, plus this many times the longest part played here.
STUCK_SECONDS, STUCK_PARTS = 60.0, 50


class Player(Protocol):
    def prepare(self) -> None:
        """Raises if it cannot play in this process."""

    def __call__(self, starts: Any, parts: Iterable[int]) -> dict[int, Any]: ...


def can_start_workers() -> bool:
    return not multiprocessing.current_process().daemon


class _Claims:
    """The number of the next part that nobody has taken."""

    def __init__(self, context: Any) -> None:
        self._lock, self._next = context.Lock(), context.RawValue("q", 0)

    def open_at(self, part: int) -> None:
        self._next.value = part

    def parts(self, count: int) -> Iterator[int]:
        while self._lock.acquire(timeout=CLOSING_SECONDS):  # a killed process may hold it
            part = self._next.value
            self._next.value = part + 1
            self._lock.release()
            if part >= count:
                return
            yield part


@dataclass(eq=False)
class _Worker:
    process: Any
    pipe: Connection
    stop: Connection
    ready: bool = False


class _WorkerError(Exception):
    pass


class Workers:
    def __init__(self, player: Player, count: int) -> None:
        self._player, self._count = player, count
        self._context: Any = multiprocessing.get_context(START_METHOD)
        self._claims: _Claims | None = None
        self._workers: list[_Worker] = []
        self._seconds = self._longest = 0.0  # that this process has played; its longest part

    def play(self, starts: Any, count: int) -> tuple[dict[int, Any], str | None]:
        """The results by part, and what became of a worker if that left some unplayed."""
        enlisted: list[_Worker] = []
        failures: list[str] = []

        def own_parts() -> Iterator[int]:
            try:
                for part in self._claimed(starts, count, enlisted):
                    began = time.monotonic()
                    yield part
                    spent = time.monotonic() - began
                    self._seconds, self._longest = self._seconds + spent, max(self._longest, spent)
            except _WorkerError as error:
                failures.append(str(error))

        results = self._player(starts, own_parts())
        try:
            for worker in () if failures else enlisted:
                results |= _received(worker, STUCK_SECONDS + STUCK_PARTS * self._longest)
        except _WorkerError as error:
            failures.append(str(error))
        if failures:
            self.close()
        return results, next(iter(failures), None)

    def close(self) -> None:
        atexit.unregister(self.close)
        workers, self._workers, self._claims = self._workers, [], None
        deadline = time.monotonic() + CLOSING_SECONDS
        try:
            for worker in workers:
                with suppress(OSError):
                    worker.stop.send(None)
                if not worker.ready and START_METHOD == "spawn":
                    worker.process.terminate()  # which ends only one that is still importing
            for worker in workers:
                worker.process.join(max(0, deadline - time.monotonic()))
        finally:
            for worker in workers:
                worker.process.kill()
                worker.process.join()
                worker.pipe.close()
                worker.stop.close()

    def _claimed(self, starts: Any, count: int, enlisted: list[_Worker]) -> Iterator[int]:
        first = 0
        while not self._workers:
            if first == count:
                return
            if self._seconds >= SECONDS_ALONE[START_METHOD] and count - first > 1:
                self._start()
            else:
                yield first
                first += 1
        assert self._claims
        self._claims.open_at(first)
        order = b""
        for part in self._claims.parts(count):
            if len(enlisted) < min(len(self._workers), count - 1):
                order = order or pickle.dumps((starts, count))
                self._enlist(order, enlisted, count - 1)
            yield part

    def _enlist(self, order: bytes, enlisted: list[_Worker], most: int) -> None:
        for worker in self._workers:
            if not worker.ready and worker.pipe.poll():
                worker.ready = _received(worker, 0)
            if worker.ready and worker not in enlisted and len(enlisted) < most:
                with suppress(OSError):  # its silence tells
                    worker.pipe.send_bytes(order)
                enlisted.append(worker)

    def _start(self) -> None:
        atexit.register(self.close)
        try:
            self._claims = _Claims(self._context)
            player = self._player if START_METHOD == "fork" else _pickled(self._player)
            for _ in range(self._count):
                (pipe, their_pipe), (their_stop, stop) = map(self._context.Pipe, (True, False))
                arguments = player, self._claims, their_pipe, their_stop
                process = self._context.Process(target=_serve, args=arguments)
                with their_pipe, their_stop, _starting():
                    process.start()
                self._workers.append(_Worker(process, pipe, stop))
        except Exception as error:  # pickling can raise anything
            raise _WorkerError(f"no other could start: {error!r}") from error


def _pickled(player: Player) -> tuple[list[Path], dict[str, bytes], bytes]:
    """With the user's files and the registry, which the player needs before it can be rebuilt."""
    specs = {}
    for name, spec in gymnasium.registry.items():
        with suppress(Exception):  # it is another environment's, or else the worker will say so
            specs[name] = cloudpickle.dumps(spec)
    return imported_files(), specs, cloudpickle.dumps(player)


def _unpickled(files: list[Path], specs: dict[str, bytes], player: bytes) -> Player:
    for file in files:
        with suppress(Exception):
            import_file(file)
    for name, spec in specs.items():
        with suppress(Exception):
            gymnasium.registry[name] = pickle.loads(spec)
    return pickle.loads(player)


@contextmanager
def _starting() -> Iterator[None]:
    """A spawned process would run the user's script again. A forked one needs no other thread."""
    main = sys.modules["__main__"]
    if START_METHOD == "spawn":
        sys.modules["__main__"] = ModuleType("__main__")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
            yield
    finally:
        sys.modules["__main__"] = main


def _received(worker: _Worker, patience: float) -> Any:
    heard = wait([worker.pipe, worker.process.sentinel], patience)
    if not heard:
        raise _WorkerError(f"another gave no answer for {patience:.0f} s")
    try:
        message = worker.pipe.recv() if worker.pipe.poll() else None
    except (EOFError, OSError):
        message = None
    if message is None:
        raise _WorkerError("another has ended")
    if isinstance(message, str):
        raise _WorkerError(f"another failed: {message}")
    return message


def _serve(player: Any, claims: _Claims, pipe: Connection, stop: Connection) -> None:
    """Says True when it is ready, and then answers each order with results, or with a cause."""
    environment_pool.disown()
    torch.set_num_threads(1)
    np.random.seed()  # an environment that draws from it would repeat its siblings
    parent, count = multiprocessing.parent_process(), 0
    assert parent
    ends: list[Any] = [stop, parent.sentinel]
    with environment_pool.reusing_environments(), _until(ends):
        try:
            player = _unpickled(*player) if isinstance(player, tuple) else player
            player.prepare()
            pipe.send(True)
            while wait([pipe, *ends]) == [pipe]:
                starts, count = pickle.loads(pipe.recv_bytes())
                pipe.send(player(starts, claims.parts(count)))
        except Exception as error:
            if count:
                claims.open_at(count)  # so that the parent hears of it soon
            with suppress(OSError):
                pipe.send(" ".join(str(error).split()) or repr(error))


@contextmanager
def _until(ends: list[Any]) -> Iterator[None]:
    """Leaves the block when told to, or orphaned. Ctrl-C and SIGTERM are left to the parent."""
    ending, inside = threading.Event(), True

    def leave(*_: Any) -> None:
        nonlocal inside
        if ending.is_set() and inside:
            inside = False
            raise SystemExit

    def watch() -> None:
        wait(ends)
        ending.set()
        _thread.interrupt_main()
        time.sleep(CLOSING_SECONDS)
        os._exit(1)

    signal.set_wakeup_fd(-1)  # the parent's event loop must not hear of these
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, leave)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        inside = False
