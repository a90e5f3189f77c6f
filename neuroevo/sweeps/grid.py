"""The values that `sweep(over=...)` is given, which may be classes and objects."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from itertools import product
from typing import Any

from neuroevo.config.overrides import MAX_JOBS
from neuroevo.errors import UserError
from neuroevo.schema import plain
from neuroevo.store.nesting import is_part

Words = dict[str, Any]


def crossed(grid: list[Words], swept: list[str], over: Any) -> tuple[list[Words], list[str]]:
    """Each job of the grid with each combination of `over`, and the keys in which jobs differ."""
    if not isinstance(over, Mapping):
        raise UserError('over must be a dict of lists, such as {"seed": [0, 1]}.')
    choices = {}
    for key, values in over.items():
        if key in grid[0]:
            raise UserError(f"{key} is both in over and among the overrides.")
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise UserError(f"over[{key!r}] must be a list of values, not {values!r}.")
        choices[key] = values.tolist() if hasattr(values, "tolist") else list(values)
    if not 1 <= len(grid) * math.prod(map(len, choices.values())) <= MAX_JOBS:
        raise UserError(f"A sweep has from 1 to {MAX_JOBS} jobs. Mend the lists in over.")
    for key, values in choices.items():
        labels = [repr(label(key, value)) for value in values]
        if len(set(labels)) < len(labels):
            raise UserError(f"over[{key!r}] lists {max(labels, key=labels.count)} twice.")
    jobs = [
        job | dict(zip(choices, own, strict=True))
        for job in grid
        for own in product(*choices.values())
    ]
    return jobs, [*swept, *(key for key, values in choices.items() if len(values) > 1)]


def label(key: str, value: Any) -> Any:
    """A value as a sweep's listing holds it. An object shows the settings that it changes."""
    if not is_part(key) or isinstance(value, str):
        return plain(value, key)
    if isinstance(value, type):
        return value.__name__
    changed: Any = value
    if is_dataclass(value):
        defaults = {one.name: one.default for one in fields(value)}
        settings = plain(value, key).items()
        changed = {k: v for k, v in settings if repr(getattr(value, k, v)) != repr(defaults.get(k))}
    elif not isinstance(value, Mapping):
        return " ".join(repr(value).split())
    words = ", ".join(f"{name}={own}" for name, own in changed.items())
    name = "" if isinstance(value, Mapping) else type(value).__name__
    return f"{name}({words})" if words else name
