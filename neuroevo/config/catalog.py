"""Finds worlds, policies, searches and experiments by name, in Hydra config groups."""

import copy
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from envs_torch.settings import expand
from neuroevo.config.classes import check_class, import_class
from neuroevo.config.files import GROUPS, PARTS, PRIMARY, RECIPES, SHIPPED, ConfigFiles
from neuroevo.config.sources import Source, note_source, source_of_class, source_of_name
from neuroevo.errors import UserError, did_you_mean
from neuroevo.store.nesting import part_of

Code = dict[str, tuple[str, Source | type]]  # by part: a name, and what it stands for


class Catalog:
    """The shipped config groups, the user's own in front of them, and classes the user named.

    A name with a colon, such as `maze.py:Maze`, is a class of the user's. It is imported only by
    `admit`, which is given the user's own words, or after `recall`, which is given their own
    record. Neither is ever given the words of a stored file.
    """

    def __init__(self, config_dirs: Sequence[str | Path] = ()) -> None:
        self.config_dirs = [_config_dir(folder) for folder in config_dirs]
        self.folders = [*self.config_dirs, SHIPPED]
        self._files = ConfigFiles(self.folders)
        self._contents: dict[tuple[str, str], dict[str, Any]] = {}
        self._classes: dict[tuple[str, str], type] = {}
        self._recalled: Code = {}
        self._loaded: dict[tuple[str, Source], type] = {}

    def names(self, group: str) -> list[str]:
        return sorted(self._files.paths(group))

    def base(self) -> dict[str, Any]:
        """The settings that lie under every recipe."""
        return self.read("", PRIMARY)

    def read(self, group: str, name: str) -> dict[str, Any]:
        """A config file with its defaults list applied. A part that it chooses has a `name`."""
        if group in PARTS and ":" in name:
            return {}
        if (group, name) not in self._contents:  # a sweep asks once for each job
            if group and name not in self.names(group):
                raise UserError(f"There is no {group}={name}. {self._hint(group, name)}")
            if self._misnamed(group, name) and self._files.paths(group)[name].is_relative_to(
                SHIPPED
            ):
                raise UserError(f"The shipped file would be used. {self._hint(group, name)}")
            self._contents[group, name] = self._files.compose(group, name)
        return copy.deepcopy(self._contents[group, name])

    def presets(self, part: str, name: str) -> dict[str, Any]:
        """What a part's own file says about it."""
        content = self.read(part, name)
        if part not in RECIPES:
            return content
        section = content.get(part)
        return section if isinstance(section, dict) else {}

    def admit(self, part: str, choice: str | type) -> str:
        """The name under which the user's choice of a part is known from now on."""
        if isinstance(choice, str):
            if ":" in choice and (part, choice) not in self._classes:
                self._classes[part, choice] = import_class(part, choice, Path())
                note_source(self._classes[part, choice], choice, source_of_name(choice))
            return choice
        choice = check_class(part, choice)
        for name, file in sorted(self._files.paths(part).items()):
            # Composing every shipped recipe would take most of a second.
            if file.is_relative_to(SHIPPED) and choice.__name__ not in file.read_text("utf-8"):
                continue
            target = self.presets(part, name).get("_target_", "")
            if target.endswith(choice.__name__) and self.find_class(part, name) is choice:
                return name
        name = f"{choice.__module__}:{choice.__name__}"
        self._classes[part, name] = choice
        note_source(choice, name, source_of_class(choice))
        return name

    def has_admitted(self, part: str, name: str) -> bool:
        """Whether this is the name of a class of the user's."""
        return ":" in name and (part, name) in self._classes

    def recall(self, code: Code) -> None:
        """Lets the stored names of one run stand for this code, until another run's is recalled."""
        self._recalled = code
        sources = [found for _, found in code.values() if isinstance(found, Source)]
        recalled = [folder for source in sources for folder in source.config_dirs]
        folders = [*dict.fromkeys([*self.config_dirs, *recalled]), SHIPPED]
        if folders != self.folders:
            self.folders, self._files, self._contents = folders, ConfigFiles(folders), {}
            self._classes = {key: kind for key, kind in self._classes.items() if ":" in key[1]}

    def readmit(self, part: str, name: str, kind: type) -> str:
        """Admits a class that is loaded already, under its old name if that is known here."""
        if ":" not in name and name not in self.names(part):
            return self.admit(part, kind)
        self._classes[part, name] = kind
        return name

    def find_class(self, part: str, name: str) -> type:
        if (part, name) in self._classes:
            return self._classes[part, name]
        if ":" in name:
            return self._namesake(part, name)
        target, file = self.presets(part, name).get("_target_"), self._files.paths(part)[name]
        if not isinstance(target, str):
            key = f"{part}._target_" if part in RECIPES else "_target_"
            raise UserError(f"{file} must name its class in {key}.")
        kind, shipped = import_class(part, target, file.parent), SHIPPED / part / f"{name}.yaml"
        # Without this folder, a run that was stored under the name would get the shipped class.
        if shipped.exists() and file != shipped and kind is not Catalog().find_class(part, name):
            raise UserError(f"{file} gives a shipped name to another class. Rename the file.")
        self._classes[part, name] = kind
        if not shipped.exists():
            note_source(kind, name, Source(tuple(str(one.resolve()) for one in self.folders[:-1])))
        return kind

    def _namesake(self, part: str, name: str) -> type:
        """The admitted class that a stored name stands for, wherever its file is now."""
        found = {
            kind
            for (own_part, own_name), kind in self._classes.items()
            if (own_part, identity(own_name)) == (part, identity(name))
        }
        known = [own for key, own in self._recalled.items() if part_of(key) == part]
        known.sort(key=lambda own: own[0] != name)  # two roles' classes may share a name
        for recalled, code in known if len(found) != 1 else ():
            if identity(recalled) == identity(name):
                return code if isinstance(code, type) else self._load(part, recalled, code)
        if len(found) != 1:
            raise UserError(
                f"This was made with {part}={name}, and code that a stored file names is "
                f"never run unasked. If you trust that code, add {part}={name} yourself."
            )
        return found.pop()

    def _load(self, part: str, name: str, source: Source) -> type:
        if (part, source) not in self._loaded:  # once, so that a sweep's jobs share a kernel
            self._loaded[part, source] = source.load(part, name)
        note_source(self._loaded[part, source], name, source)
        return self._loaded[part, source]

    def _misnamed(self, group: str, name: str) -> Path | None:
        return (self._files.paths(group, ".yml") | self._files.paths(group, ".yaml.txt")).get(name)

    def _hint(self, group: str, name: str) -> str:
        if misnamed := self._misnamed(group, name):
            return f"Rename {misnamed} to {name}.yaml."
        if group == "env" and re.search(r"-v\d+$", name):
            return f"For a Gymnasium environment, use env=gym env.id={name}."
        if name.endswith(".py") and group in PARTS:
            return f"Name the class too, as in {group}={name}:MyClass."
        return f"{did_you_mean(name, self.names(group))} For your own, add --config-dir."


def identity(name: str) -> str:
    """A user's class stays the same part when its file moves."""
    return name[name.rfind(":") :] if ":" in name else name


def _config_dir(name: str | Path) -> Path:
    folder = expand(name)
    if not folder.exists():
        raise UserError(f"The config folder {folder} does not exist.")
    # Otherwise the shipped file of the same name would be used without a word.
    if not any((folder / own).exists() for own in (*GROUPS, "hydra", "plugin", f"{PRIMARY}.yaml")):
        groups = ", ".join(f"{group}/" for group in GROUPS)
        raise UserError(f"{folder} is no config folder: it holds none of {groups}.")
    return folder
