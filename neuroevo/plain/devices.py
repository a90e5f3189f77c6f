"""Brings constants to the device on which an engine runs."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only
from torch.utils.weak import WeakIdKeyDictionary

_copies = WeakIdKeyDictionary()


def on_device(constant: Tensor, device: torch.device) -> Tensor:
    """One copy serves for as long as the constant lives unchanged."""
    if constant.device == device:
        return constant
    version = 0 if constant.is_inference() else constant._version
    copies = _copies.setdefault(constant, {})
    if copies.get(device, (None,))[0] != version:
        copies[device] = version, constant.detach().to(device)
    return copies[device][1]


class OnCpu(TorchFunctionMode):
    """For a plain run, whose state is on the CPU wherever the constants are."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        cpu = torch.device("cpu")
        args, kwargs = tree_map_only(Tensor, lambda x: on_device(x, cpu), (args, kwargs or {}))
        return function(*args, **kwargs)
