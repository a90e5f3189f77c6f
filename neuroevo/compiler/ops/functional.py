"""Stand-ins for functions of torch that take themselves apart into ops that do not fuse."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def _one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """torch's own reads the values to check them."""
    if num_classes <= 0:
        return F.one_hot(input, num_classes)
    known = torch.arange(num_classes)
    checked = known.gather(0, input.flatten()).view_as(input)
    return (checked[..., None] == known).long()


def _pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """torch's own wraps around by writing parts in place."""
    if mode != "circular" or min(pad, default=-1) < 0:
        return F.pad(input, pad, mode, value)
    for n, (before, after) in enumerate(zip(pad[::2], pad[1::2], strict=True), 1):
        front = input.narrow(-n, input.shape[-n] - before, before)
        input = torch.cat([front, input, input.narrow(-n, 0, after)], -n)
    return input


STAND_INS: dict[Callable[..., Tensor], Callable[..., Tensor]] = {F.one_hot: _one_hot, F.pad: _pad}
