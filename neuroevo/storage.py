"""Files that are written whole or not at all, carry a version, and run no code when read."""

import io
import os
from pathlib import Path
from typing import Any

import torch
import yaml

from neuroevo.errors import UserError

FORMAT_VERSION = 1


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def versioned(content: dict[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **content}


def check_version(path: Path, content: Any) -> dict[str, Any]:
    """The content without its version, if this release can read it."""
    if not isinstance(content, dict) or not isinstance(content.get("format_version"), int):
        raise UserError(f"{path} was not written by neuroevo: it has no format_version.")
    if content["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{path} has format version {content['format_version']}, and this neuroevo reads up "
            f"to {FORMAT_VERSION}. Upgrade neuroevo."
        )
    return {key: value for key, value in content.items() if key != "format_version"}


def write_tensors(path: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(versioned(content), buffer)
    write_atomically(path, buffer.getvalue())


def read_tensors(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # torch raises a different type for each kind of damage
            raise UserError(
                f"{path} is cut short, is no torch file, or holds Python objects, which are never "
                "loaded. For a network of your own, save its state_dict()."
            ) from error


def write_yaml(path: Path, content: dict[str, Any]) -> None:
    text = yaml.safe_dump(versioned(content), sort_keys=False, allow_unicode=True)
    write_atomically(path, text.encode())


def read_yaml(path: Path) -> dict[str, Any]:
    """Plain YAML: `${...}` stays text."""
    try:
        return check_version(path, yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
