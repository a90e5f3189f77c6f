"""Ends a `while` that would never end, in code that runs as it was written."""

import ast
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from neuroevo.plain.calls import is_authors
from neuroevo.plain.errors import RefusalError
from neuroevo.plain.loops import ENDLESS, MAX_ROUNDS
from neuroevo.plain.source import syntax_of


@contextmanager
def limited_rounds() -> Iterator[None]:
    """It gives way to a debugger, which needs the same hook."""
    if sys.gettrace():
        yield
        return
    sys.settrace(_on_call)
    try:
        yield
    finally:
        if sys.gettrace() is _on_call:
            sys.settrace(None)


def _on_call(frame: FrameType, event: str, argument: Any) -> Any:
    filename = frame.f_code.co_filename
    if not (is_authors(filename) and (loops := _loops(frame.f_code, filename))):
        return None
    visits: dict[range, Counter[int]] = {lines: Counter() for lines in loops}

    def on_line(frame: FrameType, event: str, argument: Any) -> Any:
        for lines, counts in visits.items() if event == "line" else ():
            if frame.f_lineno not in lines:
                counts.clear()
            elif frame.f_lineno == lines.start:
                counts[frame.f_lasti] += 1
                if counts[frame.f_lasti] > MAX_ROUNDS + 1:
                    raise RefusalError(ENDLESS)
        return on_line

    return on_line


@lru_cache(maxsize=4096)
def _loops(code: CodeType, filename: str) -> list[range]:
    """The lines of each `while`."""
    nodes = ast.walk(found[0]) if (found := syntax_of(code, filename)) else ()
    return [range(n.lineno, (n.end_lineno or 0) + 1) for n in nodes if isinstance(n, ast.While)]
