"""Convolutions and pooling, as reductions over a view of every window."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from neuroevo.compiler.errors import FusionError
from neuroevo.compiler.ops.table import decomposes

Sizes = Sequence[int]


def _windows(
    x: Tensor,
    kernel: Sizes,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes = (1,),
    fill: float = 0,
    counts: Sizes | None = None,
) -> Tensor:
    """`[..., *positions, *kernel]`. There are `counts` positions, or as many as fit."""
    rank = len(kernel)
    stride, padding, dilation = (_each(sizes, rank) for sizes in (stride, padding, dilation))
    reach = [step * (size - 1) + 1 for step, size in zip(dilation, kernel, strict=True)]
    widths: list[int] = []
    for n in reversed(range(rank)):
        needed = (counts[n] - 1) * stride[n] + reach[n] - x.shape[n - rank] if counts else 0
        widths += [padding[n], max(padding[n], needed - padding[n])]
    x = F.pad(x, widths, value=fill) if any(widths) else x
    for n in range(rank):
        x = x.unfold(-rank, reach[n], stride[n])[..., :: dilation[n]]
    return x


def _each(sizes: Sizes, rank: int) -> list[int]:
    """One number stands for every axis."""
    return list(sizes) * (rank // len(sizes))


@decomposes("convolution")
def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Tensor:
    if transposed:
        raise FusionError("a transposed convolution does not fuse; use repeat_interleave and conv")
    kernel, rank = weight.shape[2:], weight.dim() - 2
    # Both become `[batch, group, output, input, *positions, *kernel]`.
    windows = _windows(x, kernel, stride, padding, dilation).unflatten(1, (groups, 1, -1))
    weight = weight.reshape(groups, -1, weight.shape[1], *[1] * rank, *kernel)
    total = (windows * weight).sum((3, *range(-rank, 0)), dtype=x.dtype).flatten(1, 2)
    return total if bias is None else total + bias.view(-1, *[1] * rank)


@decomposes("max_pool2d_with_indices")
def _max_pool(
    x: Tensor,
    kernel: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    dilation: Sizes = (1,),
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    form = _each(kernel, 2), stride or kernel, padding, dilation
    plane = torch.ones(1, *x.shape[-2:])
    counts = torch.ops.aten.max_pool2d(plane, *form, ceil_mode).shape[1:]
    lowest = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    windows = _windows(x, *form, lowest, counts)
    largest = windows.amax((-2, -1))
    # As in torch, the first of equal values wins, and the last NaN.
    end = plane.numel()
    places = torch.arange(end, dtype=torch.int32).view(x.shape[-2:])
    places = _windows(places, *form, end, counts)
    first = torch.where(windows == largest[..., None, None], places, end).amin((-2, -1))
    last_nan = torch.where(windows.isnan(), places, 0).amax((-2, -1))
    return largest, torch.where(largest.isnan(), last_nan, first).long()


@decomposes("avg_pool2d")
def _average_pool(
    x: Tensor, kernel: Sizes, stride: Sizes = (), padding: Sizes = (0,), *options: bool | int | None
) -> Tensor:
    form = _each(kernel, 2), stride or kernel, padding
    # torch's own result on ones shows what it divides each window by.
    ones = torch.ones(1, *x.shape[-2:], dtype=torch.float64)
    shares = torch.ops.aten.avg_pool2d(ones, *form, *options)[0]
    inside = _windows(ones[0], *form, counts=shares.shape).sum((-2, -1))
    total = _windows(x, *form, counts=shares.shape).sum((-2, -1))
    rounding = None if x.is_floating_point() else "trunc"
    return total.div((inside / shares).round().to(x.dtype), rounding_mode=rounding)
