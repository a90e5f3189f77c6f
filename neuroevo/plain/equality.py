"""`==` for worlds and policies, whose settings may be tensors."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor


def same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if any(isinstance(one, Tensor | np.ndarray) for one in (a, b)):
        if type(a) is not type(b) or a.dtype != b.dtype:
            return False
        return torch.equal(a.cpu(), b.cpu()) if isinstance(a, Tensor) else np.array_equal(a, b)
    if type(a) is type(b):
        if is_dataclass(a) and a.__dataclass_params__.eq:  # type: ignore[union-attr]
            names = [one.name for one in fields(a) if one.compare]
            return all(same(getattr(a, name), getattr(b, name)) for name in names)
        if isinstance(a, list | tuple):
            return len(a) == len(b) and all(map(same, a, b))
        if isinstance(a, dict):
            return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    return bool(a == b)
