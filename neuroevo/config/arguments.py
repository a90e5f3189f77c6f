"""Checks the arguments that the Python API's functions share."""

import os
import reprlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from envs_torch.settings import expand
from neuroevo.config.catalog import Catalog
from neuroevo.errors import UserError

PathLike = str | os.PathLike[str]
ConfigDirs = PathLike | Sequence[PathLike] | None


def to_path(value: Any, name: str) -> Path:
    if not (isinstance(value, str | os.PathLike) and os.fspath(value)):
        raise UserError(f"{name} must be a path, not {reprlib.repr(value)}.")
    return expand(value)


def listed(value: Any) -> list[Any]:
    """One thing or several."""
    return list(value) if isinstance(value, list | tuple) else [value]


def open_catalog(config_dir: Any) -> Catalog:
    folders = [] if config_dir is None else listed(config_dir)
    return Catalog([to_path(folder, "config_dir") for folder in folders])


def dotted(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """`search={"population": 9}` as `search.population`, which leaves a `"search=pgpe"` alone."""
    flat: dict[str, Any] = {}
    for key, value in keywords.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{name}": item for name, item in value.items()}
        else:
            flat[key] = value
    return flat
