"""A recipe's `gpu_sizes`: a population, episodes, and search settings that suit that population."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from neuroevo.errors import UserError
from neuroevo.schema import flatten, typed
from neuroevo.store.nesting import Layer, merge, undotted

KEY = "gpu_sizes"
_OF_SEARCH = re.compile(r"(roles\.[^.]+\.)?search\.(?!name$).+")

Sizes = dict[str, Any]  # by dotted key


def is_population(key: str) -> bool:
    return f".{key}".endswith(".search.population")


def is_size(key: str) -> bool:
    return is_population(key) or key.removeprefix(f"{KEY}.") == "episodes"


def sizes_in(layer: Layer) -> Sizes:
    given = layer.get(KEY)
    if not isinstance(given, Mapping | None):
        raise UserError(f"{KEY} holds a search.population and episodes, not {given!r}.")
    sizes = flatten(given or {})
    for key, value in sizes.items():
        if is_size(key):
            sizes[key] = typed(value, int, f"{KEY}.{key}")
            if sizes[key] < 1:
                raise UserError(f"{KEY}.{key} must be at least 1, not {value}.")
        elif not _OF_SEARCH.fullmatch(key):
            raise UserError(f"{KEY} holds only episodes and search.* settings, not {key}.")
    return sizes


def with_sizes(layer: Layer, sizes: Sizes) -> Layer:
    """In the layer itself, so that every later one still wins."""
    return merge(layer, undotted(sizes)) if sizes else layer


def not_overruled(sizes: Sizes, later: Iterable[Layer]) -> Sizes:
    """A layer that sets a population also drops the settings that suited the GPU's."""
    for layer in later:
        said = flatten({key: layer[key] for key in layer if key != KEY})
        resized = any(map(is_population, said))
        sizes = {k: sizes[k] for k in sizes if k not in said and (is_size(k) or not resized)}
        sizes = {} if layer.get(KEY, {}) is None else sizes
    return sizes


def left_standing(files: Iterable[Layer]) -> Sizes:
    """Of files that extend each other."""
    sizes: Sizes = {}
    for layer in files:
        sizes = not_overruled(sizes, [layer]) | sizes_in(layer)
    return sizes
