"""Compiled kernels on disk, shared by every process of a user.

The cache only saves time: an entry that is damaged or cannot be stored is compiled again.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from neuroevo.storage import write_atomically


def entry(key: str, suffix: str) -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "neuroevo"
    folder = Path(os.environ.get("NEUROEVO_CACHE") or root)
    return folder / f"kernel_{hashlib.sha256(key.encode()).hexdigest()[:32]}{suffix}"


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


def _digest(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()
