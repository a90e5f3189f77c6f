"""Reads config files and applies their defaults lists.

Hydra's public `compose` owns the process's one GlobalHydra, which a user's own Hydra program may
hold, and takes 70 ms a call. So this uses the parts beneath it, and pyproject.toml pins them.
"""

from collections import ChainMap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from neuroevo.config import gpu_sizes
from neuroevo.errors import UserError
from neuroevo.store.nesting import PARTS, Layer, undotted
from neuroevo.store.yaml_reading import RecipeLoader, load_yaml

RECIPES = ("env", "experiment")  # their files hold top-level keys; the others hold one part's
GROUPS = (*PARTS, "experiment")
PRIMARY = "neuroevo"

_PACKAGE = Path(__file__).parents[1]
# An install holds the folder inside the package, and a clone beside it.
SHIPPED = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


class ConfigFiles:
    """Of two files with one name, that of the earlier folder counts."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._repository = CachingConfigRepository(_Repository(folders))

    def paths(self, group: str, ending: str = ".yaml") -> dict[str, Path]:
        return dict(ChainMap(*(_files_in(folder / group, ending) for folder in self._folders)))

    def compose(self, group: str, name: str) -> dict[str, Any]:
        """A file on top of its defaults. A part that it chooses has a `name`."""
        word = f"{group}={quoted(name)}"
        try:
            choice = OverridesParser.create().parse_overrides([word] if group else [])
            found = create_defaults_list(self._repository, PRIMARY, choice, False, False)
            paths = [default.config_path or "" for default in found.defaults]
            files = [self._repository.load_config(p) for p in paths if p.startswith(group or name)]
            each: list[Any] = [OmegaConf.to_container(file.config) for file in files if file]
            each = _as_layers(each) if group in RECIPES else each
            merged = OmegaConf.merge({}, *each)
        except UserError:
            raise
        except (HydraException, OmegaConfBaseException, ValueError, RecursionError) as error:
            cause = hydra_message(error)
            raise UserError(f"Cannot read {Path(group, name)}.yaml: {cause}") from error
        content: Any = OmegaConf.to_container(merged, resolve=False)
        if group in RECIPES:
            content.pop(gpu_sizes.KEY, None)
            if sizes := gpu_sizes.left_standing(each):
                content[gpu_sizes.KEY] = sizes
            for part in PARTS:
                chosen = found.overrides.known_choices.get(part)
                if chosen and isinstance(section := content.get(part) or {}, dict):
                    content[part] = {"name": chosen, **section}
        return content


def _as_layers(contents: Sequence[Layer]) -> list[Layer]:
    """So that a later file wins, whichever has dotted keys. `search: NAME` starts that afresh."""
    layers: list[Layer] = []
    for content in contents:
        named = [part for part in PARTS if isinstance(content.get(part), str)]
        layers = [{key: layer[key] for key in layer if key not in named} for layer in layers]
        layers.append(undotted(content))
    return layers


def quoted(text: str) -> str:
    """As the value of an override."""
    return QuotedString(text, Quote.single).with_quotes()


def hydra_message(error: BaseException) -> str:
    """On one line, and without the search path that Hydra appends."""
    return " ".join(str(error).split("Config search path")[0].split())


class _Repository(ConfigRepository):
    def __init__(self, folders: Sequence[Path]) -> None:
        self.sources = [_Folder(PRIMARY, f"file://{folder.resolve()}") for folder in folders]


class _Folder(FileConfigSource):
    def is_config(self, config_path: str) -> bool:
        return self._file(config_path) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        path = self._file(config_path)
        assert path
        package = "_global_" if config_path.startswith(RECIPES) else None  # so no header is needed
        return ConfigResult(self.provider, self.full_path(), _load(path), {"package": package})

    def _file(self, config_path: str) -> Path | None:
        path = Path(self.path, config_path.removesuffix(".yaml"))
        return _files_in(path.parent, ".yaml").get(path.name)


def _files_in(folder: Path, ending: str) -> dict[str, Path]:
    """By name. The ending may be in any case."""
    found = (path for path in sorted(folder.glob("[!.]*")) if path.name.lower().endswith(ending))
    return {path.name[: -len(ending)]: path for path in found}


def _load(path: Path) -> DictConfig:
    content = load_yaml(path, RecipeLoader)
    if content in (None, {}):
        raise UserError(f"{path} holds no settings. Was it saved?")
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold lines of `key: value`, with a space after the colon.")
    return OmegaConf.create(content)
