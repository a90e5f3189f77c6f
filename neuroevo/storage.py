"""Files that are written whole or not at all, carry a version, and run no code when read."""

import io
import os
import secrets
import sys
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import torch
import yaml
from torch.utils.serialization import config as serialization

from neuroevo import tensor_settings
from neuroevo.errors import UserError

FORMAT_VERSION = 1
DRAFTS = ".*.partial"
# For a file that another program has open: when to write in place, to say so, and to give up.
RETRY_SECONDS = 0.05
READER_ATTEMPTS, QUIET_ATTEMPTS, LOCK_ATTEMPTS = 3, 40, 12_000


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """An error in writing to an open file does not say which file it was."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def write_atomically(path: Path, content: bytes, durable: bool = True) -> None:
    """Unless it is `durable`, a power cut may leave the file empty, and a lock on it, unchanged."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(DRAFTS.replace("*", secrets.token_hex(8)))
    with naming(path):
        try:
            with draft.open("xb") as file:
                _write(file, content, durable)
            _replace(draft, path, durable)
        finally:
            with suppress(PermissionError):  # the folder's next writer clears it away
                draft.unlink(missing_ok=True)


def discard(path: Path) -> None:
    """Deletes a file, or empties one that Windows keeps for a reader."""
    try:
        path.unlink()
    except PermissionError:
        if not _is_writable_file(path):
            raise
        os.truncate(path, 0)


def _write(file: BinaryIO, content: bytes, durable: bool) -> None:
    file.write(content)
    file.truncate()
    file.flush()
    if durable:
        os.fsync(file.fileno())


def _replace(draft: Path, path: Path, durable: bool) -> None:
    """Windows replaces no file that is open. Most readers soon close it, or allow writing to it."""
    for attempt in range(1, LOCK_ATTEMPTS + 1):
        try:
            draft.replace(path)
            return
        except PermissionError:
            if attempt == LOCK_ATTEMPTS or (path.exists() and not _is_writable_file(path)):
                raise
        if attempt >= READER_ATTEMPTS and (_overwrite(draft, path, durable) or not durable):
            return
        if attempt == QUIET_ATTEMPTS:
            print(f"Waiting for another program to close {path}.", file=sys.stderr)
        time.sleep(RETRY_SECONDS)


def _overwrite(draft: Path, path: Path, durable: bool) -> bool:
    """Whether that was allowed. If it is cut short, the whole content stays in a `.new` file."""
    try:
        content, file = draft.read_bytes(), path.open("r+b")
    except (PermissionError, FileNotFoundError):
        return False
    with file:
        try:
            spare = draft.replace(path.with_name(f"{path.name}.new"))
        except PermissionError:  # a virus scanner has the draft
            return False
        _write(file, content, durable)
    with suppress(PermissionError):
        spare.unlink()
    return True


def _is_writable_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and os.access(path, os.W_OK)


def versioned(content: dict[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **content}


def check_version(path: Path, content: Any) -> dict[str, Any]:
    """The content without its version, if this release can read it."""
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        raise UserError(
            f"{path} is cut short or was not written by neuroevo: it has no format_version."
        )
    if content["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {content['format_version']}, and this neuroevo reads up "
            f"to {FORMAT_VERSION}. Upgrade neuroevo."
        )
    return {key: value for key, value in content.items() if key != "format_version"}


def write_tensors(path: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    with serialization.patch("save.compute_crc32", True):  # type: ignore[attr-defined]
        torch.save(versioned(content), buffer)
    write_atomically(path, buffer.getvalue())


def read_tensors(path: Path, remedy: str = "") -> Any:
    with path.open("rb") as file:
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
            # torch does not check the checksums that it writes.
            ours = isinstance(content, dict) and "format_version" in content
            if ours and (entry := zipfile.ZipFile(file).testzip()):
                raise zipfile.BadZipFile(entry)
        except Exception as error:  # torch raises a different type for each kind of damage
            raise UserError(
                f"{path} is cut short or damaged, is no torch file, or holds Python objects, which "
                f"are never loaded. {remedy}".rstrip()
            ) from error
    return content


def write_yaml(path: Path, content: dict[str, Any]) -> None:
    """The version comes last, since YAML that is cut short is often still valid."""
    for name, tensor in tensor_settings.carried(content).items():
        if not (file := path.with_name(f"{name}.pt")).exists():
            write_tensors(file, {"tensor": tensor})
    text = yaml.safe_dump(content | versioned({}), sort_keys=False, allow_unicode=True)
    write_atomically(path, text.encode())


def read_yaml(path: Path) -> dict[str, Any]:
    """Plain YAML: `${...}` stays text."""
    try:
        return with_tensors(path, check_version(path, yaml.safe_load(path.read_bytes())))
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def with_tensors(path: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings of a file, once the tensors that they name have been read from beside it."""
    for name in tensor_settings.names_in(settings):
        file = path.with_name(f"{name}.pt")
        if file.exists() and not tensor_settings.is_held(name):
            content = check_version(file, read_tensors(file, "Restore it."))
            tensor_settings.restore(name, content.get("tensor"), str(file))
    return settings
