"""Settings as nested dicts, which a file or an override may write with dotted keys."""

from collections.abc import Mapping
from typing import Any

Layer = dict[str, Any]

PARTS = ("env", "policy", "search")


def undotted(content: Mapping[str, Any]) -> Layer:
    """A file's content as a layer. Its keys may be dotted, as those of overrides are."""
    layer: Layer = {}
    for key, value in sorted(content.items(), key=lambda item: str(item[0]).count(".")):
        if key in PARTS and isinstance(value, str):
            value = {"name": value}
        layer = merge(layer, nested(str(key), value))
    return layer


def nested(key: str, value: Any) -> Layer:
    for outer in reversed(key.split(".")):
        value = {outer: value}
    return value


def merge(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> Layer:
    merged = dict(lower)
    for key, value in upper.items():
        if isinstance(value, Mapping):
            value = merge(merged[key] if isinstance(merged.get(key), Mapping) else {}, value)
        merged[key] = value
    return merged
