"""NumPy's functions of single numbers, as in `np.cos(angle)` and `np.clip(speed, -1, 1)`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuroevo.plain.errors import RefusalError
from neuroevo.plain.numbers import READS_VALUE, Number, is_number, kind_of, max_kind, widened

_OF_FLOATS: dict[Any, Callable[..., Tensor]] = {
    **{
        getattr(np, name): getattr(torch, name)
        for name in (
            *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "tanh", "hypot"),
            *("sqrt", "exp", "log", "log2", "log10", "log1p", "floor", "ceil"),
        )
    },
    **dict.fromkeys((np.radians, np.deg2rad), lambda x: x * (math.pi / 180)),
    **dict.fromkeys((np.degrees, np.rad2deg), lambda x: x * (180 / math.pi)),
}
_OF_ANY_KIND: dict[Any, Callable[..., Tensor]] = {
    np.abs: torch.abs,
    np.minimum: torch.minimum,
    np.maximum: torch.maximum,
    np.sign: lambda x: torch.where(x == x, x.sign(), x),
    np.clip: lambda x, low, high: x.maximum(low).minimum(high),
}


def is_numpy(function: Any) -> bool:
    return isinstance(function, np.ufunc) or function is np.clip


def numpy_call(function: Any, args: tuple, kwargs: dict[str, Any]) -> Number:
    if kwargs or not all(map(is_number, args)):
        raise RefusalError(READS_VALUE)
    kind = max_kind(*map(kind_of, args))
    if kind is bool or not (op := _OF_FLOATS.get(function) or _OF_ANY_KIND.get(function)):
        raise RefusalError(READS_VALUE)
    kind = float if function in _OF_FLOATS else kind
    return Number(op(*(widened(one, kind) for one in args)), family=np.dtype(kind).type)
