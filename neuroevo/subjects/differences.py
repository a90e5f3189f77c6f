"""What differs between a sweep's jobs, by the settings and rules under which each was trained."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from neuroevo.config.catalog import identity
from neuroevo.config.layers import Layer
from neuroevo.errors import UserError
from neuroevo.rules import without_retired_digests
from neuroevo.store.folder import RunFolder
from neuroevo.store.nesting import is_part, sections

Values = dict[str, Any]  # by dotted key

RULES = "rules"  # the digest of the world's code and files, as if it were a setting
IMMATERIAL = {"seed", "device", "engine", "compile", "gif"}
RECIPES = {"env", "experiment", "init", "sized_for"}  # each brings other settings with it


def trained_settings(folder: RunFolder, status: dict[str, Any]) -> Values:
    """A finished job's come from its checkpoint: config.yaml holds what is asked of it next."""
    finished, layer = status.get("state") == "finished", None
    with suppress(UserError, OSError):
        layer = finished and (folder.read_checkpoint() or {}).get("config")
    with suppress(UserError, OSError):
        layer = layer or folder.read_config()
    settings = by_key(layer or {})
    if finished:
        settings |= _outrun_limit(status)
        if rules := without_retired_digests(status["champion"]["score"]).get(RULES):
            settings[RULES] = rules
    return settings


def by_key(layer: Layer) -> Values:
    """A part's name stands under the part's own key. A setting that is a dict stays whole."""
    flat: Values = {}
    for key, value in sections(layer).items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": item for name, item in value.items()}
        else:
            flat[key] = value
    parts = filter(is_part, sections(layer))
    names = {part: flat.pop(f"{part}.name") for part in parts if f"{part}.name" in flat}
    return {part: identity(str(name)) for part, name in names.items()} | flat


def is_of_world(key: str) -> bool:
    return key == RULES or key.partition(".")[0] == "env"


def is_of_budget(key: str) -> bool:
    return key.partition(".")[0] == "stop"


def differing(rows: Iterable[Values]) -> list[str]:
    """The keys with several values. A job lacks the settings that are younger than it is."""
    seen: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for key, value in row.items():
            seen[key].add(fingerprint(value))
    return [key for key, values in seen.items() if len(values) > 1]


def fingerprint(value: Any) -> str:
    return json.dumps(value, default=str)


def world_differences(swept: Sequence[Values], trained: Sequence[Values]) -> list[Values]:
    """Each job's values of whatever differs between the jobs' worlds."""
    rows = [
        # Two files may each hold a class of one name.
        {key: value for key, value in settings.items() if is_of_world(key)}
        | ({"env": values["env"]} if "env" in values else {})
        for values, settings in zip(swept, trained, strict=True)
    ]
    return _only(differing(rows), rows)


def departures(
    swept: Sequence[Values], trained: Sequence[Values], statuses: Sequence[dict[str, Any]]
) -> list[Values]:
    """Each job's values of whatever differs between the jobs, although the sweep did not ask it.

    That is left by resuming some jobs and not others.
    """
    changed = [changes_of(status) for status in statuses]
    suspects = {key for own in changed for key in own}
    repeats = defaultdict(list)
    for values, settings in zip(swept, trained, strict=True):
        repeats[fingerprint(without_seed(values))].append(settings)
    suspects.update(key for rows in repeats.values() for key in differing(rows))
    asked = {key for values in swept for key in values}
    if not any(key in RECIPES or is_of_budget(key) for key in asked):
        suspects.update(key for row in trained for key in row if is_of_budget(key))
    suspects -= IMMATERIAL
    unasked = _only([key for key in differing(trained) if key in suspects - asked], trained)
    return [
        row | {key: own[key] for key in own if key in asked - IMMATERIAL}
        for row, own in zip(unasked, changed, strict=True)
    ]


def changes_of(status: dict[str, Any]) -> Values:
    """What a job was given on resuming."""
    return {
        key: value
        for change in status.get("changes", ())
        for key, value in change.get("set", {}).items()
        if key not in IMMATERIAL
    }


def without_seed(values: Values) -> Values:
    return {key: value for key, value in values.items() if key != "seed"}


def _only(keys: Sequence[str], rows: Sequence[Values]) -> list[Values]:
    return [{key: row[key] for key in keys if key in row} for row in rows]


def _outrun_limit(status: dict[str, Any]) -> Values:
    """A job that is resumed with a limit that it has passed already keeps what it got."""
    limit = status.get("stopped_by")
    total = {"stop.generations": status["generation"], "stop.seconds": round(status["seconds"])}
    lowered = any(
        change["after_generation"] == status["generation"] and limit in change.get("set", ())
        for change in status.get("changes", ())
    )
    return {limit: total[limit]} if lowered and limit in total else {}
