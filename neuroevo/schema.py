"""Builds frozen dataclasses from plain values, checking keys and types, and turns them back."""

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from envs_torch.settings import SettingError, expand
from neuroevo import tensor_settings
from neuroevo.errors import UserError, did_you_mean

T = TypeVar("T")

TYPE_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    Path: "a path",
    NoneType: "null",
}
ARRAYS = (Tensor, np.ndarray)


def setting_names(kind: Any) -> dict[str, str]:
    """Each setting's field, which has another name where a method has the setting's.

    A policy's first field, its world, is no setting.
    """
    settings = [field for field in fields(kind) if field.init and field.name != "world"]
    return {field.metadata.get("setting", field.name): field.name for field in settings}


def build(
    kind: type[T], values: Mapping[str, Any], prefix: str = "", owner: str = "", **given: Any
) -> T:
    """`prefix` is the settings' place in the config, as in `search.`; `owner` is its name."""
    names, types = setting_names(kind), get_type_hints(kind)
    for key in values:
        if key not in names:
            instead = getattr(kind, "INSTEAD", {}).get(key)
            hint = f"Its counterpart is {prefix}{instead}." if instead else ""
            hint = hint or did_you_mean(str(key), [prefix + name for name in names])
            raise UserError(f"{prefix}{key} is not a setting{owner and ' of '}{owner}. {hint}")
    values = dict(values)
    for field in fields(kind):  # type: ignore[arg-type]
        default = field.default if field.default_factory is MISSING else field.default_factory()
        key = field.metadata.get("setting", field.name)
        if is_dataclass(default) and isinstance(values.get(key), Mapping):
            values[key] = plain(default) | values[key]
        if isinstance(default, ARRAYS) and key in names:
            values[key] = _like_default(values.get(key, default), default, prefix + key)
        if default is MISSING and key in names and key not in values:
            raise UserError(f"{prefix}{key} has no default. Give it a value.")
        if key in values and _is_default(values[key], default):
            del values[key]
    settings = {names[key]: typed(values[key], types[names[key]], prefix + key) for key in values}
    if any(isinstance(leaf, ARRAYS) for leaf in tree_leaves(settings)):
        tensor_settings.make_comparable(kind)
    try:
        return kind(**given, **settings)
    except SettingError as error:
        raise UserError(f"{prefix}{error}") from error


def _is_default(value: Any, default: Any) -> bool:
    """A stored default comes back as it was written, even `100` or `None` for a float."""
    with suppress(UserError):
        stored = plain(default)
        has_tensors = any(map(tensor_settings.is_name, tree_leaves(stored)))
        return not has_tensors and repr(value) == repr(stored)
    return False


def _like_default(value: Any, default: Tensor | np.ndarray, key: str) -> Any:
    """Typed numbers take the default's kind and type, as `[1, 2]` cannot say that it is float."""
    if isinstance(value, list | int | float):
        like = tensor_settings.stored_form(tensor_settings.hold(default, key))
        given = torch.as_tensor(typed(value, np.ndarray, key))
        value = given.to(like.dtype)
        if not like.is_floating_point() and not (value == given).all():
            raise UserError(f"{key} must hold values of its default's type, {default.dtype}.")
        value = value if isinstance(default, Tensor) else value.numpy()
    return tensor_settings.hold(value, key) if isinstance(value, ARRAYS) else value


def plain(value: Any, key: str = "") -> Any:
    """Settings as the dicts, lists and scalars that YAML and `weights_only` can hold."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if is_dataclass(value):
        value = {name: getattr(value, field) for name, field in setting_names(value).items()}
        for name, item in value.items():
            if isinstance(item, Tensor):  # which stays one, even with no axes
                value[name] = tensor_settings.hold(item, f"{key}.{name}".lstrip("."))
    if isinstance(value, Mapping):
        return {name: plain(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, tuple | list | range):
        return [plain(item, key) for item in value]
    if type(value) in TYPE_NAMES:
        return value
    if isinstance(value, torch.device):
        return str(value)
    is_text = isinstance(value, np.ndarray) and value.dtype.kind in "OU"
    if is_text or getattr(value, "shape", None) == ():  # or a scalar of NumPy's or torch's
        return plain(value.tolist(), key)
    if isinstance(value, ARRAYS):
        return tensor_settings.hold(value, key)
    raise UserError(
        f"{key} is a {type(value).__name__}, which cannot be stored with a run. "
        "Settings are numbers, text, booleans, tensors, and tuples or dataclasses of those."
    )


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def typed(value: Any, kind: Any, key: str) -> Any:
    """The value as this type, or an error that names the key."""
    options = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    # A value that has one of the types keeps it. Only then is it converted: 1e3 to 1000, 8 to [8].
    for convert in (False, True):
        for option in options:
            with suppress(TypeError):
                return _as_type(value, option, key, convert)
    shown = "null" if value is None else repr(value)
    hint = ""
    if isinstance(value, str) and re.fullmatch(r"-?\d+(,\d+)+", value):
        hint = ". Write numbers as 0.05 or 1000, and a list as [8, 4]"
    raise UserError(f"{key} must be {' or '.join(map(_describe, options))}, not {shown}{hint}")


def _as_type(value: Any, kind: Any, key: str, convert: bool) -> Any:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in ARRAYS:
        return _as_array(value, origin, key, convert)
    if tensor_settings.is_name(value):
        held = tensor_settings.value_of(value, key)
        if kind in (Any, object):
            return held
        if not convert or kind in (str, Path):
            raise TypeError
        value = held.tolist()
    if is_dataclass(kind):
        if isinstance(value, Mapping):
            return build(kind, value, f"{key}.")  # type: ignore[arg-type]
    elif origin is Literal:
        if value in arguments:
            return value
    elif origin in (tuple, list):
        items = [value] if convert and isinstance(value, int | float | str) else value
        if isinstance(items, list | tuple):
            if origin is list or not arguments or arguments[-1] is ...:
                arguments = (arguments[0] if arguments else Any,) * len(items)
            if len(arguments) == len(items):
                pairs = zip(items, arguments, strict=True)
                return origin(typed(item, item_kind, key) for item, item_kind in pairs)
    elif origin in (dict, Mapping):
        if isinstance(value, Mapping):
            item_kind = arguments[1] if arguments else Any
            return {name: typed(v, item_kind, f"{key}.{name}") for name, v in value.items()}
    elif kind in (int, float):
        return _as_number(value, kind, convert)
    elif kind is Path and isinstance(value, str):
        return expand(value)
    elif kind is str and convert and type(value) is int:  # such as a folder named 2024
        return str(value)
    elif kind is Any or isinstance(value, origin):
        return value
    raise TypeError


def _as_array(value: Any, kind: type, key: str, convert: bool) -> Any:
    """Equal content gives the very same object, so that worlds which hold it compare equal."""
    if tensor_settings.is_name(value):
        value = tensor_settings.value_of(value, key)
    if not isinstance(value, kind):
        if not (convert and isinstance(value, (*ARRAYS, list, tuple, int, float))):
            raise TypeError
        try:
            value = np.array(value.numpy(force=True) if isinstance(value, Tensor) else value)
        except ValueError:  # rows of different lengths
            raise TypeError from None
        if value.dtype.kind not in "biufc":
            raise TypeError
        if kind is Tensor:  # the engines work in float32, where NumPy's default is float64
            value = torch.from_numpy(value)
            value = value.float() if value.dtype is torch.float64 else value
    return tensor_settings.value_of(tensor_settings.hold(value, key), key)


def _as_number(value: Any, kind: type, convert: bool) -> Any:
    if type(value) is kind and value == value:
        return value
    if convert and type(value) in (int, float, str):  # YAML reads 1e3 as text
        with suppress(ValueError, OverflowError):
            number = float(value)
            if number.is_integer() or (kind is float and not math.isnan(number)):
                return kind(number)
    raise TypeError


def _describe(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return f"one of {', '.join(map(str, get_args(kind)))}"
    if get_origin(kind) in (tuple, list):
        fixed = get_origin(kind) is tuple and ... not in get_args(kind)
        return f"a list of {len(get_args(kind))}" if fixed else "a list"
    if get_origin(kind) in (dict, Mapping):
        return "a table such as {name: value}"
    if (get_origin(kind) or kind) in ARRAYS:
        return "a tensor, an array or a list of numbers, in rows of one length"
    if is_dataclass(kind):
        return f"a group of settings ({', '.join(setting_names(kind))})"
    return TYPE_NAMES.get(kind, str(kind))
