"""Where the code that a user named lies, in terms that hold from any working directory."""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from weakref import WeakKeyDictionary

from envs_torch.settings import expand
from neuroevo.config.classes import import_class, search_also
from neuroevo.errors import UserError

WRAPPED = ("MAKE", "FUNCTION", "KIND")  # a module's class, a plain function, an EvoTorch searcher


@dataclass(frozen=True)
class Source:
    """A class's file or top-level package, or the config folders that give it its name."""

    places: tuple[str, ...]
    target: str = ""  # `module:Class`, or `:Class` in the file; nothing for config folders

    @property
    def config_dirs(self) -> list[Path]:
        return [] if self.target else [Path(one) for one in self.places if Path(one).is_dir()]

    def name_here(self, stored: str) -> str:
        """The stored name, unless from this working directory it means other code or none."""
        if not self.target or _place_of(stored) == self.places[0]:
            return stored
        if self.places[0].endswith(".py"):
            return f"{self.places[0]}:{self.target.rpartition(':')[2]}"
        return self.target

    def went_along(self, old: Path, new: Path) -> bool:
        """Whether a file has a copy of this code beside it at its new path, as a project's has."""
        with suppress(ValueError):  # they are on different drives
            for place in self.places:
                twin = (new.parent / os.path.relpath(place, old.parent)).resolve()
                if twin != Path(place) and twin.exists():
                    return True
        return False

    def load(self, part: str, name: str) -> type:
        """`name` comes from `name_here`."""
        place = Path(self.places[0])
        if place.is_dir() and _place_of(name) is None:
            search_also(place.parent)
        if _place_of(name) != str(place):
            problem = "is not the package of that name here" if place.exists() else "is gone"
            raise UserError(
                f"This was made with the code in {place}, which {problem}. Say where that is "
                f"now, as in {part}=FILE.py:{name.rpartition(':')[2]}."
            )
        return import_class(part, name, Path())


# Of each class that was admitted, by the name that it got.
SOURCES: WeakKeyDictionary[type, dict[str, Source]] = WeakKeyDictionary()


def note_source(kind: type, name: str, source: Source | None) -> None:
    if source:
        SOURCES.setdefault(kind, {})[name] = source


def source_of_name(name: str) -> Source | None:
    """`name` is `file.py:Class` or `module:Class`."""
    place, (module, _, kind) = _place_of(name), name.rpartition(":")
    if place is None or module == "__main__":  # importing a script would run it again
        return None
    return Source((place,), f":{kind}" if module.endswith(".py") else name)


def source_of_class(kind: type) -> Source | None:
    """Nothing if no import gives this very class, as for a notebook's or a module object's."""
    module = sys.modules.get(kind.__module__)
    found = getattr(module, kind.__name__, None)
    # A module that trains as it is imported is a script too.
    importing = getattr(getattr(module, "__spec__", None), "_initializing", False)
    wrapped = [getattr(kind, name, None) for name in WRAPPED]
    if importing or found is None or not any(found is one for one in (kind, *wrapped)):
        return None
    return source_of_name(f"{kind.__module__}:{kind.__name__}")


def _place_of(name: str) -> str | None:
    """The file or the top-level package that importing this name would run. It runs nothing."""
    module = name.rpartition(":")[0]
    if module.endswith(".py"):
        return str(expand(module).resolve()) if expand(module).is_file() else None
    try:
        spec = find_spec(module.partition(".")[0])
    except (ImportError, ValueError):  # a module that was made in memory
        return None
    if spec is None:
        return None
    places = [*(spec.submodule_search_locations or ()), *([spec.origin] * spec.has_location)]
    return str(Path(str(places[0])).resolve()) if places else None
