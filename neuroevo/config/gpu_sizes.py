"""A recipe's `gpu_sizes`: values that take the place of its own population and episodes."""

import re
from collections.abc import Iterable, Mapping

from neuroevo.errors import UserError
from neuroevo.schema import flatten, typed
from neuroevo.store.nesting import Layer, merge, undotted

KEY = "gpu_sizes"
SIZE = re.compile(r"episodes|(roles\.[^.]+\.)?search\.population")

Sizes = dict[str, int]  # by dotted key


def sizes_in(layer: Layer) -> Sizes:
    given = layer.get(KEY)
    if not isinstance(given, Mapping | None):
        raise UserError(f"{KEY} holds a search.population and episodes, not {given!r}.")
    sizes = {}
    for key, value in flatten(given or {}).items():
        if not SIZE.fullmatch(key):
            raise UserError(f"{KEY} holds only search.population and episodes, not {key}.")
        sizes[key] = typed(value, int, f"{KEY}.{key}")
        if sizes[key] < 1:
            raise UserError(f"{KEY}.{key} must be at least 1, not {value}.")
    return sizes


def with_sizes(layer: Layer, sizes: Sizes) -> Layer:
    """In the layer itself, so that every later one still wins."""
    return merge(layer, undotted(sizes)) if sizes else layer


def left_standing(files: Iterable[Layer]) -> Sizes:
    """Of files that extend each other. One that sets a size drops the GPU's from those before."""
    sizes: Sizes = {}
    for layer in files:
        if layer.get(KEY, {}) is None:
            sizes = {}
        sizes = {key: sizes[key] for key in sizes if key not in flatten(layer)} | sizes_in(layer)
    return sizes
