"""Imports the class of a world, a policy or a search, and checks that it is one."""

import importlib.util
import sys
import traceback
import zlib
from dataclasses import dataclass, fields, is_dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from envs_torch.settings import expand
from neuroevo.engines.function_world import function_world
from neuroevo.errors import UserError
from neuroevo.policies.module import as_policy
from neuroevo.search.evotorch_classes import as_search, is_evotorch_class

BASES = {
    "env": "envs_torch:World",
    "policy": "neuroevo.policies:Policy",
    "search": "neuroevo.search:Search",
}


@dataclass(frozen=True)
class _Neighbours:
    """Lets a user's file import those beside it, as a last resort.

    On sys.path, which workers inherit, a neighbouring clone would hide an editable install.
    """

    folder: Path

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return None if path is not None else PathFinder.find_spec(name, [str(self.folder)])


def search_also(folder: Path) -> None:
    if (neighbours := _Neighbours(folder)) not in sys.meta_path:
        sys.meta_path.append(neighbours)


def import_class(part: str, target: str, folder: Path) -> type:
    source, _, name = target.rpartition(":")
    try:
        if source.endswith(".py"):
            found = getattr(import_file(folder / expand(source)), name)
        else:
            found = resolve_name(target)
    except Exception as error:  # the user's module can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.name == "<module>"]
        cause = f"{type(error).__name__}{f' at line {lines[0]}' if lines else ''}: {error}"
        raise UserError(f"Cannot import {part}={target}. {cause}") from error
    return check_class(part, found)


def import_file(path: Path) -> Any:
    path = path.resolve(strict=True)
    name = f"neuroevo_user_{zlib.crc32(bytes(path)):08x}"
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    search_also(path.parent)
    # A .pyc would hide an edit that keeps the file's size, within the second of the last one.
    exec(spec.loader.source_to_code(path.read_bytes(), path), vars(module))
    return module


def imported_files() -> list[Path]:
    modules = sys.modules.copy().items()
    return [Path(str(one.__file__)) for name, one in modules if name.startswith("neuroevo_user_")]


def refuse_environment(part: str, found: Any) -> None:
    """Raises for a Gymnasium environment or its class, with the way to evolve in it."""
    kind = found if isinstance(found, type) else type(found)
    if part == "env" and any(base.__module__.startswith("gymnasium.") for base in kind.__mro__):
        spec = getattr(found, "spec", None)
        name = getattr(spec, "id", "ID, after gymnasium.register(ID, entry_point=...)")
        raise UserError(
            "env is a Gymnasium environment, which neuroevo must make itself. "
            f"Use env=gym env.id={name}. See docs/gymnasium.md."
        )


def as_part(part: str, found: Any) -> Any:
    """A plain function as a world, and one of EvoTorch's searchers as a search."""
    if part == "env" and callable(found) and not (isinstance(found, type) or is_dataclass(found)):
        return function_world(found)
    return as_search(found) if part == "search" and is_evotorch_class(found) else found


def check_class(part: str, found: Any) -> type:
    refuse_environment(part, found)
    found = as_part(part, found)
    base = resolve_name(BASES[part])
    if part == "policy" and isinstance(found, type):
        found = as_policy(found)
    if not (isinstance(found, type) and issubclass(found, base) and is_dataclass(found)):
        name = getattr(found, "__name__", found)
        also = ", or a class that extends nn.Module" if part == "policy" else ""
        raise UserError(f"{part}: {name} must be a dataclass that extends {base.__name__}{also}.")
    reserved = ("name",) if part == "policy" else ("name", "world")
    for field in fields(found):
        if field.name in reserved:
            raise UserError(
                f"{part}.{field.name} is reserved. Rename that field of {found.__name__}."
            )
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise UserError(f"{part}: {found.__name__} must define {', '.join(missing)}.")
    return found
