"""Remembers which of the user's own classes made a run or an export, so that they name them once.

The record lies outside the run, and nothing in a run says where code is loaded from. An entry holds
a digest of what was written, so it vouches for that content and not for the folder.
"""

import hashlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from pprint import pformat
from typing import Any, NamedTuple

from torch import Tensor

from neuroevo.config.catalog import Catalog, Code
from neuroevo.config.files import SHIPPED
from neuroevo.config.sources import SOURCES, Source
from neuroevo.storage import write_atomically
from neuroevo.store.nesting import Layer, from_sections, is_part, part_of, sections

KEPT = 16  # versions of each file, since a reader or a copy may hold an earlier one


class Entry(NamedTuple):
    path: Path  # where it was written
    digest: str
    code: dict[str, Source | type]  # by part


# A class that was passed from Python may have no source, so this process keeps the class itself.
_made_here: dict[Path, list[Entry]] = {}


def records_folder() -> Path:
    """Not the cache, which may be shared."""
    state = os.environ.get("XDG_STATE_HOME", "")
    root = Path(state) if Path(state).is_absolute() else Path.home() / ".local" / "state"
    return root / "neuroevo" / "trusted"


def is_own(part: str, name: str) -> bool:
    return name not in {file.stem for file in (SHIPPED / part_of(part)).glob("*.yaml")}


def own_parts(layer: Layer) -> dict[str, str]:
    """The names of the parts that do not come with neuroevo, its roles' among them."""
    parts = (item for item in sections(layer).items() if is_part(str(item[0])))
    names = {key: str(own["name"]) for key, own in parts if isinstance(own, dict) and "name" in own}
    return {part: name for part, name in names.items() if is_own(part, name)}


def digest_of(content: Any, genome: Tensor | None = None) -> str:
    genes = b"" if genome is None else genome.float().numpy(force=True).tobytes()
    text = pformat(content, width=sys.maxsize)  # which sorts keys, as an editor of YAML may
    return hashlib.sha256(text.encode() + genes).hexdigest()


def remember(
    path: Path, digest: str, classes: Mapping[str, tuple[str, type]], run: Path | None = None
) -> None:
    """Call it before writing to `path`. `classes` has each part's name and class.

    Code inside the folder `run` is left out, since another run that is copied there replaces it.
    """
    path, held, stored = path.resolve(), dict[str, Source | type](), dict[str, Source | type]()
    for part, (name, kind) in classes.items():
        if not is_own(part, name):
            continue
        source = SOURCES.get(kind, {}).get(name)
        if source and run and any(Path(p).is_relative_to(run.resolve()) for p in source.places):
            source = None
        if source:
            stored[part] = source
        is_module = source and source.target.partition(":")[0]
        held[part] = source if source and not is_module else kind  # a file is read afresh
    _made_here[path] = _with(Entry(path, digest, held), _made_here.get(path, []))
    with suppress(OSError, RuntimeError):  # with no home to write to, they name the class again
        file = _record_of(path)
        entries = _with(Entry(path, digest, stored), _read(file))
        if file.exists() or stored or not held:
            records_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            content = json.dumps([entry._asdict() for entry in entries], default=_to_json)
            write_atomically(file, content.encode(), durable=False)


def find(path: Path, digest: str, anywhere: bool = False) -> Entry | None:
    """What this user wrote to `path` with this digest or, with `anywhere`, to any path."""
    entries = _entries(path.resolve(), anywhere)
    return next((entry for entry in entries if entry.digest == digest), None)


def code_for(layer: Layer, entry: Entry | None, path: Path) -> Code:
    """What the entry vouches for, under names that mean that code in this working directory."""
    code: Code = {}
    for part, name in own_parts(layer).items():
        found = entry.code.get(part) if entry else None
        if isinstance(found, type):
            code[part] = name, found
        elif entry and found and not found.went_along(entry.path, path.resolve()):
            code[part] = found.name_here(name), found
    return code


def recalled(layer: Layer, code: Code, catalog: Catalog) -> Layer:
    """The layer as if the user had named this code, which the catalog may now load."""
    catalog.recall(code)
    flat = sections(layer)
    named = {key: type(flat[key])(flat[key], name=code[key][0]) for key in code if key in flat}
    return from_sections(flat | named) if named else layer


def _entries(path: Path, anywhere: bool) -> Iterator[Entry]:
    yield from _made_here.get(path, ())
    with suppress(OSError, RuntimeError):
        yield from _read(_record_of(path))
    if anywhere:  # it may have been moved or renamed
        yield from (entry for entries in reversed(list(_made_here.values())) for entry in entries)
        with suppress(OSError, RuntimeError):
            files = sorted(records_folder().glob("*.json"), key=lambda file: -file.stat().st_mtime)
            yield from (entry for file in files for entry in _read(file))


def _with(entry: Entry, earlier: list[Entry]) -> list[Entry]:
    return [entry, *(one for one in earlier if one.digest != entry.digest)][:KEPT]


def _record_of(path: Path) -> Path:
    return records_folder() / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}.json"


def _read(file: Path) -> list[Entry]:
    """A record that is missing or damaged vouches for nothing."""
    try:
        return [
            Entry(
                Path(one["path"]),
                one["digest"],
                {part: Source(tuple(s["places"]), s["target"]) for part, s in one["code"].items()},
            )
            for one in json.loads(file.read_bytes())
        ]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return []


def _to_json(value: Path | Source) -> Any:
    return asdict(value) if isinstance(value, Source) else str(value)
