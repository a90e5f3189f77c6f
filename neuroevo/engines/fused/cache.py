"""Compiled kernels on disk, shared by every process of a user."""

import hashlib
import os
import tempfile
from pathlib import Path


def entry(key: str, suffix: str) -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "neuroevo"
    folder = Path(os.environ.get("NEUROEVO_CACHE") or root)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"kernel_{hashlib.sha256(key.encode()).hexdigest()[:32]}{suffix}"


def replace(path: Path, content: bytes) -> None:
    """Writes all of `content` or nothing, whoever else is reading or writing."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content)
    Path(draft.name).replace(path)


def write(path: Path, content: bytes) -> None:
    replace(path, hashlib.sha256(content).digest() + content)


def read(path: Path) -> bytes | None:
    """What `write` left there; None if that is missing or damaged."""
    stored = path.read_bytes() if path.exists() else b""
    digest, content = stored[:32], stored[32:]
    return content if digest == hashlib.sha256(content).digest() else None
