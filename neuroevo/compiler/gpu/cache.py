"""Keeps Triton's cache from ever spoiling a run. Triton itself trusts whatever it finds there."""

import hashlib
import linecache
from contextlib import suppress
from functools import cache as once
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from triton import knobs
from triton.runtime.cache import FileCacheManager

from neuroevo.compiler import cache


def define(source: str) -> dict[str, Any]:
    """Runs a module of kernels, and gives its names. Triton reads their source from linecache."""
    knobs.cache.manager_class = knobs.cache.manager_class or CheckedFiles
    path = cache.entry(source, ".py")
    linecache.cache[path.name] = len(source), None, source.splitlines(keepends=True), path.name
    namespace: dict[str, Any] = {"__name__": path.stem}
    exec(compile(source, path.name, "exec"), namespace)
    return namespace


class CheckedFiles(FileCacheManager):
    """A file counts only if it has the checksum that our own cache noted for it."""

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        self._by_hand = override
        with suppress(OSError):
            super().__init__(key, override, dump)

    def get_file(self, filename: str) -> str | None:
        path = super().get_file(filename)
        return path if path and (self._by_hand or _is_sound(path)) else None

    def get_group(self, filename: str) -> dict[str, str] | None:
        group = self.get_file(f"__grp__{filename}") and super().get_group(filename)
        return group if group and all(map(_is_sound, group.values())) else None

    def put(self, data: Any, filename: str, binary: bool = True) -> str:
        try:
            path = super().put(data, filename, binary)
        except OSError:  # the cache is full or read-only, and Triton needs a file
            self.cache_dir = mkdtemp(dir=_stand_in().name)
            path = super().put(data, filename, binary)
        cache.write(cache.entry(path, ".sum"), _checksum(path))
        return path


def _is_sound(path: str) -> bool:
    with suppress(OSError):
        return cache.read(cache.entry(path, ".sum")) == _checksum(path)
    return False


def _checksum(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@once
def _stand_in() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="neuroevo-")
