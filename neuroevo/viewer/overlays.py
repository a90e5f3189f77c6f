"""Finds a world's overlays before its episode shows them, so that their buttons stay in place."""

import ast
import inspect
import sys
import textwrap
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from envs_torch import World


def overlay_names(world: World, state: Any) -> list[str]:
    """Those in the state's scene, and those written as `overlay="name"` in the code that ran."""
    called: set[CodeType] = set()

    def note(frame: FrameType, event: str, argument: Any) -> None:
        called.add(frame.f_code)

    tracer = sys.gettrace()
    sys.settrace(note)
    try:
        scene = world.scene(state)
    finally:
        sys.settrace(tracer)
    drawn = {shape.overlay for shape in scene.shapes if shape.overlay}
    return sorted(drawn.union(*map(_written_in, called)))


@lru_cache(maxsize=1024)
def _written_in(code: CodeType) -> set[str]:
    with suppress(OSError, SyntaxError):  # it has no source, or is part of a line
        if any(isinstance(names, tuple) and "overlay" in names for names in code.co_consts):
            return {
                node.value.value
                for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(code))))
                if isinstance(node, ast.keyword) and node.arg == "overlay"
                if isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
            }
    return set()
