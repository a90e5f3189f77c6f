"""Joins the populations of several jobs."""

from collections.abc import Sequence

import torch
from torch import Tensor


def joined(tensors: Sequence[Tensor]) -> Tensor:
    """`torch.cat`, with no copy where the tensors are neighbours that were bred together."""
    first = tensors[0]
    if len(tensors) == 1:
        return first
    storage, end = first.untyped_storage().data_ptr(), first.data_ptr()
    for tensor in tensors:
        place = tensor.untyped_storage().data_ptr(), tensor.data_ptr()
        if place != (storage, end) or not tensor.is_contiguous():
            return torch.cat(list(tensors))
        end += tensor.nbytes
    length = (end - first.data_ptr()) // first.itemsize
    return first.view(-1).as_strided([length], [1]).view(-1, *first.shape[1:])
