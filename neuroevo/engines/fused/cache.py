"""Compiled kernels on disk, shared by every process of a user.

The cache only saves time: an entry that is damaged or cannot be stored is compiled again.
"""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from neuroevo.storage import write_atomically


def entry(key: str, suffix: str) -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "neuroevo"
    folder = Path(os.environ.get("NEUROEVO_CACHE") or root)
    return folder / f"kernel_{hashlib.sha256(key.encode()).hexdigest()[:32]}{suffix}"


def replace(path: Path, content: bytes) -> None:
    write_atomically(path, content, durable=False)


def write(path: Path, content: bytes) -> None:
    with suppress(OSError):
        write_atomically(path, _digest(path, content) + content, durable=False)


def read(path: Path) -> bytes | None:
    """What `write` left there; None if that is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, content = stored[:32], stored[32:]
    return content if digest == _digest(path, content) else None


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit(cache=True)`, whose own cache raises if it is damaged, full or read-only."""
    import numba

    def compile_on_first_call(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**options)(function)
        source = Path(inspect.getfile(function)).read_bytes()
        versions = sys.version, numba.__version__, sys.modules["llvmlite"].__version__
        dispatcher._cache = _Overloads(repr((versions, function.__name__, options, source)))
        return dispatcher

    return compile_on_first_call


class _Overloads:
    """What a Numba dispatcher asks of its cache."""

    cache_path = None

    def __init__(self, key: str) -> None:
        self._key = key

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core.compiler import CompileResult

        context.refresh()
        stored = read(self._entry(signature, context.codegen()))
        return None if stored is None else CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, result: Any) -> None:
        from numba.core.serialize import dumps

        if not result.library.has_dynamic_globals:  # addresses that hold in this process only
            write(self._entry(signature, result.codegen), dumps(result._reduce()))

    def _entry(self, signature: Any, codegen: Any) -> Path:
        return entry(f"{self._key} {signature} {codegen.magic_tuple()}", ".numba")


def _digest(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()
