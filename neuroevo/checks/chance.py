"""Finds the sources of chance that are no key. A kernel would freeze what they first gave."""

import cProfile
import gc
import os
import pickle
import random
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np

from neuroevo.blame import current_line

_GLOBAL = random.random.__self__, np.random.rand.__self__  # type: ignore[attr-defined]
_CLOCKS = "time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns"
_OUTSIDE = {os.urandom: "the system's randomness"}
_OUTSIDE |= {getattr(time, name): "the clock" for name in _CLOCKS}


class Generators:
    """Every generator of Python's and NumPy's that exists. A rare draw shows in its state alone."""

    def __init__(self) -> None:
        kinds = {random.Random, np.random.Generator, np.random.RandomState}
        found = (thing for thing in gc.get_objects() if type(thing) in kinds)
        self._all = list(dict.fromkeys([*_GLOBAL, *found]))  # `gc.freeze` hides the first
        self._states = list(map(_state, self._all))

    def used(self) -> list[str]:
        """Those that were drawn from since the last call."""
        before, self._states = self._states, list(map(_state, self._all))
        changed = zip(self._all, before, self._states, strict=True)
        return [_name(generator) for generator, old, new in changed if old != new]


def _state(generator: Any) -> Any:
    return generator.getstate() if isinstance(generator, random.Random) else pickle.dumps(generator)


def _name(generator: Any) -> str:
    library = "Python's" if isinstance(generator, random.Random) else "NumPy's"
    return f"{library} global generator" if generator in _GLOBAL else f"a generator of {library}"


def _is_importing(frame: FrameType) -> bool:
    return any(one.f_code.co_name == "_find_and_load" for one, _ in traceback.walk_stack(frame))


@contextmanager
def outside_reads() -> Iterator[dict[str, str]]:
    """What the enclosed code reads of the clock or of the system's randomness, with its line."""
    reads: dict[str, str] = {}

    def watch(frame: FrameType, event: str, function: Any) -> None:
        source = _OUTSIDE.get(function) if event == "c_call" else None
        seeding = event == "call" and frame.f_code is random.Random.seed.__code__
        if seeding and frame.f_locals["a"] is None:
            source = _OUTSIDE[os.urandom]
        # Libraries seed themselves as they are imported, and time themselves as they compile.
        if source and _is_importing(frame):
            return
        if source and (source != "the clock" or f"{frame.f_code.co_filename}:" in current_line()):
            reads.setdefault(source, current_line())

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield reads
    finally:
        sys.setprofile(before if callable(before) else None)
        if isinstance(before, cProfile.Profile):  # which is no function, and installs itself
            before.enable()
