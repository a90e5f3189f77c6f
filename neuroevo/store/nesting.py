"""Settings as nested dicts, which a file or an override may write with dotted keys."""

from collections.abc import Mapping
from typing import Any

Layer = dict[str, Any]

PARTS = ("env", "policy", "search")
ROLE_PARTS = ("policy", "search")  # which each role has for itself, as `roles.NAME.policy`


def undotted(content: Mapping[str, Any]) -> Layer:
    """A file's content as a layer. Its keys may be dotted, as those of overrides are."""
    layer: Layer = {}
    for key, value in sorted(content.items(), key=lambda item: str(item[0]).count(".")):
        if is_part(str(key)) and isinstance(value, str):
            value = {"name": value}
        elif is_above_role_parts(str(key)) and isinstance(value, Mapping) and value:
            layer = merge(layer, undotted({f"{key}.{name}": value[name] for name in value}))
            continue
        layer = merge(layer, nested(str(key), value))
    return layer


def is_part(key: str) -> bool:
    *owner, part = key.split(".")
    return key in PARTS or (len(owner) == 2 and owner[0] == "roles" and part in ROLE_PARTS)


def is_above_role_parts(key: str) -> bool:
    return key.partition(".")[0] == "roles" and key.count(".") < 2


def part_of(key: str) -> str:
    """`policy`, of `roles.prey.policy` too."""
    return key.rpartition(".")[2]


def role_prefix(role: str | None) -> str:
    return f"roles.{role}." if role else ""


def without_role(key: str) -> str:
    return key.split(".", 2)[-1] if key.startswith("roles.") else key


def sections(layer: Layer) -> Layer:
    """The layer with each role's parts at its top, under keys such as `roles.prey.policy`."""
    flat, roles = dict(layer), layer.get("roles")
    if isinstance(roles, Mapping) and all(isinstance(own, Mapping) for own in roles.values()):
        del flat["roles"]
        flat |= {f"roles.{role}.{key}": own[key] for role, own in roles.items() for key in own}
    return flat


def from_sections(flat: Layer) -> Layer:
    """The inverse of `sections`. Each section stays the object that it is."""
    layer: Layer = {}
    for key, section in flat.items():
        if is_part(key) and key not in PARTS:
            layer.setdefault("roles", {}).setdefault(key.split(".")[1], {})[part_of(key)] = section
        else:
            layer[key] = section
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
