"""Tensors and NumPy arrays as settings.

In a config, one is a short name such as `tensor-float32-150x4-3fa2c1d09b7e5a41`, which ends in a
digest of its content. So configs stay plain values, which are cheap to compare and to show. A
process holds each tensor that it has met once, under that name, and files carry the ones they name.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.errors import UserError

NAME = re.compile(r"(tensor|array)-\w+-[\dx]*-[0-9a-f]{16}", re.ASCII)
MAX_BYTES = 2**28

_held: dict[str, Tensor | np.ndarray] = {}
_names: dict[int, str] = {}  # of those, by id, which saves digesting them again


def is_name(value: Any) -> bool:
    return isinstance(value, str) and bool(NAME.fullmatch(value))


def is_held(name: str) -> bool:
    return name in _held


def hold(value: Tensor | np.ndarray, key: str) -> str:
    """Keeps a copy, so that a later change to the user's own does not reach the run."""
    if id(value) in _names:
        return _names[id(value)]
    is_array = isinstance(value, np.ndarray)
    try:
        tensor = _copy(value, key)
    except (TypeError, RuntimeError) as error:
        raise UserError(f"{key} cannot be stored with a run: {error}") from error
    name = _name_of(tensor, is_array)
    if name not in _held:
        _held[name] = tensor.numpy() if is_array else tensor
        _names[id(_held[name])] = name
    return name


def restore(name: Any, tensor: Any, file: str) -> None:
    """Holds what a file carries under this name, if that is what the name stands for."""
    if not (is_name(name) and isinstance(tensor, Tensor)):
        raise UserError(f"{file} is damaged: it holds no tensor named {name}.")
    if name not in _held:
        as_array = name.startswith("array") and str(tensor.dtype).partition(".")[2] in np.sctypeDict
        if hold(tensor.numpy(force=True) if as_array else tensor, f"{file}: {name}") != name:
            raise UserError(f"{file} is damaged: its tensor is not {name}.")


def value_of(name: str, key: str) -> Tensor | np.ndarray:
    if name not in _held:
        raise UserError(
            f"{key} is {name}, whose data is missing. Restore {name}.pt beside config.yaml, or "
            "pass the tensor from Python."
        )
    return _held[name]


def stored_form(name: str) -> Tensor:
    return torch.as_tensor(_held[name])


def names_in(content: Any) -> Iterator[str]:
    """Those that plain settings hold, at any depth."""
    waiting, seen = [content], set()
    while waiting:
        if is_name(item := waiting.pop()):
            yield item
        elif isinstance(item, Mapping | list | tuple) and id(item) not in seen:  # YAML has aliases
            seen.add(id(item))
            waiting.extend(item.values() if isinstance(item, Mapping) else item)


def carried(content: Any) -> dict[str, Tensor]:
    """What a file with these settings must carry."""
    return {name: stored_form(name) for name in names_in(content) if name in _held}


def make_comparable(kind: type) -> None:
    """The `==` that `dataclass` writes raises for tensors, and runs share work by equal worlds."""
    code = getattr(kind.__eq__, "__code__", None)
    if code and code.co_filename == "<string>":
        kind.__eq__ = _equal_settings  # type: ignore[method-assign, assignment]


def _equal_settings(self: Any, other: Any) -> Any:
    if type(other) is not type(self):
        return NotImplemented
    names = [field.name for field in fields(self) if field.compare]
    return all(_equal(getattr(self, name), getattr(other, name)) for name in names)


def _equal(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if isinstance(one, Tensor | np.ndarray) or isinstance(other, Tensor | np.ndarray):
        alike = type(one) is type(other) and (one.shape, one.dtype) == (other.shape, other.dtype)
        return alike and bool((one == other).all())
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(_equal(one[key], other[key]) for key in one)
    if isinstance(one, list | tuple) and type(one) is type(other):
        return len(one) == len(other) and all(map(_equal, one, other))
    return bool(one == other)


def _copy(value: Tensor | np.ndarray, key: str) -> Tensor:
    count = value.size if isinstance(value, np.ndarray) else value.numel()
    if (size := count * value.itemsize) > MAX_BYTES:
        raise UserError(
            f"{key} takes {size / 2**20:,.0f} MiB, and a setting at most {MAX_BYTES // 2**20}. "
            "Make its file's path the setting instead."
        )
    if isinstance(value, np.ndarray):
        return torch.from_numpy(np.array(value, value.dtype.newbyteorder("="), order="C"))
    dense = value.detach().to_dense().as_subclass(Tensor)
    return torch.empty(dense.shape, dtype=dense.dtype, device="cpu").copy_(dense)


def _name_of(tensor: Tensor, is_array: bool) -> str:
    dtype, shape = str(tensor.dtype).removeprefix("torch."), "x".join(map(str, tensor.shape))
    content = tensor.flatten().view(torch.uint8).numpy() if tensor.numel() else b""
    digest = hashlib.sha256(content).hexdigest()[:16]  # type: ignore[arg-type]
    return f"{'array' if is_array else 'tensor'}-{dtype}-{shape}-{digest}"
