"""Catches the reads of a traced tensor that are no op, and would fix its example's values."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from neuroevo.compiler.errors import FusionError
from neuroevo.compiler.ops.functional import STAND_INS
from neuroevo.compiler.ops.missing import MissingOpError, as_written
from neuroevo.compiler.tracer import READS_VALUES, Tracer

_READ_ANY = (
    *(Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__dlpack__, torch.tensor),
    *(Tensor.__float__, Tensor.__int__, Tensor.__index__, Tensor.__complex__),
    *(Tensor.apply_, Tensor.map_, Tensor.map2_, Tensor.storage, Tensor.__reduce_ex__),
    *(Tensor.__deepcopy__, Tensor.__contains__),
)
_READ_LISTS = (torch.as_tensor, torch.asarray, Tensor.new_tensor, Tensor.new)
_INDEXING = (Tensor.__getitem__, Tensor.__setitem__)


class RefuseValueReads(TorchFunctionMode):
    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self._tracer = tracer

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function == Tensor.data.__set__:  # type: ignore[attr-defined]
            raise FusionError("a write to .data is no torch op; give the name a new tensor")
        read = _read(function, args, kwargs)
        if read and any(map(self._tracer.is_traced, tree_leaves(read))):
            raise FusionError(f"{READS_VALUES}; join tensors with torch.stack")
        try:
            return STAND_INS.get(function, function)(*args, **kwargs)
        except MissingOpError:  # only here is the function known that the author called
            raise as_written(function) from None


def _read(function: Any, args: tuple, kwargs: dict[str, Any]) -> list:
    """The arguments whose values `function` reads as Python numbers."""
    given = [*args, *kwargs.values()]
    if function in _READ_ANY:
        return given
    if function in _INDEXING:
        given = list(args[1]) if isinstance(args[1], tuple) else [args[1]]
    elif function not in _READ_LISTS:
        return []
    return [argument for argument in given if isinstance(argument, list | tuple)]
