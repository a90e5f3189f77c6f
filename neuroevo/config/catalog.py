"""Finds worlds, policies, searches and experiments by name, in Hydra config groups."""

import importlib.util
import sys
import traceback
import zlib
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

import neuroevo.conf  # type: ignore[import-not-found, unused-ignore]
from neuroevo.errors import UserError, did_you_mean
from neuroevo.policies.module import as_policy

PARTS = ("env", "policy", "search")
RECIPES = ("env", "experiment")  # their files hold top-level keys; the others hold one part's
BASES = {
    "env": "envs_torch:World",
    "policy": "neuroevo.policies:Policy",
    "search": "neuroevo.search:Search",
}
PRIMARY = "neuroevo"


class Catalog:
    """The shipped config groups, the user's own in front of them, and classes the user named.

    A name with a colon, such as `maze.py:Maze`, is a class of the user's. It is imported only by
    `admit`, which is given the user's own words and never those of a stored file.
    """

    def __init__(self, config_dirs: Sequence[str | Path] = ()) -> None:
        self.config_dirs = [Path(folder).expanduser() for folder in config_dirs]
        for folder in self.config_dirs:
            if not folder.is_dir():
                raise UserError(f"The config folder {folder} does not exist.")
        self.folders = [*self.config_dirs, Path(neuroevo.conf.__file__).parent]
        search_path = ConfigSearchPathImpl()
        for folder in self.folders:
            search_path.append("neuroevo", f"file://{folder.resolve()}")
        Plugins.instance()  # registers the file:// source
        self._repository = _Repository(ConfigRepository(search_path))
        self._classes: dict[tuple[str, str], type] = {}

    def names(self, group: str) -> list[str]:
        return sorted(self._files(group))

    def base(self) -> dict[str, Any]:
        """The settings that lie under every recipe."""
        return self._compose("", PRIMARY)

    def read(self, group: str, name: str) -> dict[str, Any]:
        """A config file with its defaults list applied. A part that it chooses has a `name`."""
        if group in PARTS and ":" in name:
            return {}
        if name not in self._files(group):
            hint = did_you_mean(name, self.names(group))
            raise UserError(f"There is no {group}={name}. {hint} For your own, add --config-dir.")
        return self._compose(group, name)

    def presets(self, part: str, name: str) -> dict[str, Any]:
        """What a part's own file says about it."""
        content = self.read(part, name)
        return dict(content.get(part) or {}) if part in RECIPES else content

    def admit(self, part: str, choice: str | type) -> str:
        """The name under which the user's choice of a part is known from now on."""
        if isinstance(choice, str):
            if ":" in choice and (part, identity(choice)) not in self._classes:
                self._classes[part, identity(choice)] = _import_class(part, choice, Path())
            return choice
        choice = _check_class(part, choice)
        for name in self.names(part):
            target = self.presets(part, name).get("_target_", "")
            if target.endswith(choice.__name__) and self.find_class(part, name) is choice:
                return name
        name = f"{choice.__module__}:{choice.__name__}"
        self._classes[part, identity(name)] = choice
        return name

    def readmit(self, part: str, name: str, kind: type) -> str:
        """Admits a class that is loaded already, under its old name if that is known here."""
        if ":" not in name and name not in self.names(part):
            return self.admit(part, kind)
        self._classes[part, identity(name)] = kind
        return name

    def find_class(self, part: str, name: str) -> type:
        if (part, identity(name)) not in self._classes:
            if ":" in name:
                raise UserError(
                    f"This was made with {part}={name}, and code that a stored file names is "
                    f"never run unasked. If you trust that code, add {part}={name} yourself."
                )
            target, file = self.presets(part, name).get("_target_"), self._files(part)[name]
            if not isinstance(target, str):
                key = f"{part}._target_" if part in RECIPES else "_target_"
                raise UserError(f"{file} must name its class in {key}.")
            self._classes[part, name] = _import_class(part, target, file.parent)
        return self._classes[part, identity(name)]

    def _files(self, group: str) -> dict[str, Path]:
        folders = reversed(self.folders)
        return {file.stem: file for folder in folders for file in folder.glob(f"{group}/*.yaml")}

    def _compose(self, group: str, name: str) -> dict[str, Any]:
        try:
            choice = OverridesParser.create().parse_overrides([f"{group}='{name}'"] * bool(group))
            found = create_defaults_list(self._repository, PRIMARY, choice, False, False)
            paths = [default.config_path or "" for default in found.defaults]
            files = [self._repository.load_config(p) for p in paths if p.startswith(group or name)]
            merged = OmegaConf.merge({}, *(file.config for file in files if file))
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError, OSError) as error:
            cause = " ".join(str(error).split("Config search path")[0].split())
            raise UserError(f"Cannot read {Path(group, name)}.yaml: {cause}") from error
        content: Any = OmegaConf.to_container(merged, resolve=False)
        if group in RECIPES:
            for part in PARTS:
                chosen = found.overrides.known_choices.get(part)
                if chosen and isinstance(section := content.get(part) or {}, dict):
                    content[part] = {"name": chosen, **section}
        return content


def identity(name: str) -> str:
    """A user's class stays the same part when its file moves."""
    return name[name.rfind(":") :] if ":" in name else name


class _Repository(CachingConfigRepository):
    def load_config(self, config_path: str) -> ConfigResult | None:
        loaded = super().load_config(config_path)
        if loaded and config_path.startswith(RECIPES):
            loaded.header["package"] = "_global_"  # so the header line is optional
        return loaded


def _import_class(part: str, target: str, folder: Path) -> type:
    source, _, name = target.rpartition(":")
    try:
        if source.endswith(".py"):
            found = getattr(_import_file(folder / Path(source).expanduser()), name)
        else:
            found = resolve_name(target)
    except Exception as error:  # the user's module can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.name == "<module>"]
        cause = f"{type(error).__name__}{f' at line {lines[0]}' if lines else ''}: {error}"
        raise UserError(f"Cannot import {part}={target}. {cause}") from error
    return _check_class(part, found)


def _import_file(path: Path) -> Any:
    path = path.resolve(strict=True)
    name = f"neuroevo_user_{zlib.crc32(bytes(path)):08x}"
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # it may import its neighbours
    spec.loader.exec_module(module)
    return module


def _check_class(part: str, found: Any) -> type:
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
