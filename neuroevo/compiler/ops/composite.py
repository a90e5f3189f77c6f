"""Ops written in other torch ops."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from neuroevo.compiler.ops.table import DECOMPOSITIONS, decomposes

Dims = list[int] | None

DECOMPOSITIONS.update(
    {
        "mv": lambda matrix, vector: (vector[None] @ matrix.T)[0],
        "dot": lambda a, b: (a * b).sum(dtype=a.dtype),
        "addmm": lambda bias, a, b, beta=1, alpha=1: beta * bias + alpha * (a @ b),
        "isinf": lambda x: (x == math.inf) | (x == -math.inf),
        "isposinf": lambda x: x == math.inf,
        "isneginf": lambda x: x == -math.inf,
        "fmax": lambda a, b: torch.where((a > b) | b.isnan(), a, b),
        "fmin": lambda a, b: torch.where((a < b) | b.isnan(), a, b),
        "frac": lambda x: x - x.trunc(),
        "sgn": torch.sign,
        "round.decimals": lambda x, decimals: (x * 10.0**decimals).round() / 10.0**decimals,
        "_unsafe_view": lambda x, shape: x.view(shape),
        "stack": lambda pieces, dim=0: torch.cat([piece.unsqueeze(dim) for piece in pieces], dim),
        "count_nonzero": lambda x, dim=None: (x != 0).sum(dim),
        "_softmax": lambda x, dim, _: (e := (x - x.amax(dim, True)).exp()) / e.sum(dim, True),
    }
)


@decomposes("lerp")
def _lerp(start: Tensor, end: Tensor, weight: Tensor | float) -> Tensor:
    """From the nearer end, so that both ends are exact."""
    weight, gap = torch.as_tensor(weight, dtype=start.dtype), end - start
    return torch.where(weight < 0.5, start + weight * gap, end - gap * (1 - weight))


@decomposes("mean")
def _mean(x: Tensor, dim: Dims = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    total = x.sum(dim, keepdim, dtype=dtype)
    return total / (x.numel() // max(total.numel(), 1))


@decomposes("var")
def _var(x: Tensor, dim: Dims = None, correction: Any = None, keepdim: bool = False) -> Tensor:
    total = (x - x.mean(dim, True)).square().sum(dim, keepdim)
    return total / (x.numel() // total.numel() - (1 if correction is None else correction))


@decomposes("std")
def _std(*args: Any, **kwargs: Any) -> Tensor:
    return _var(*args, **kwargs).sqrt()


@decomposes("linalg_vector_norm")
def _norm(
    x: Tensor, order: float = 2, dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    sizes = x.to(dtype or x.dtype).abs()
    if math.isinf(order):
        return (sizes.amax if order > 0 else sizes.amin)(dim or (), keepdim)
    if order == 0:
        return (sizes != 0).sum(dim, keepdim, dtype=sizes.dtype)
    return (sizes**order).sum(dim, keepdim) ** (1 / order)


def _position(x: Tensor, dim: int | None, keepdim: bool, extreme: Any) -> Tensor:
    if dim is not None:
        return extreme(x, dim, keepdim).indices
    return extreme(x.flatten(), 0).indices.view([1] * x.dim() if keepdim else [])


@decomposes("argmin")
def _argmin(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _position(x, dim, keepdim, torch.min)


@decomposes("argmax")
def _argmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _position(x, dim, keepdim, torch.max)


@decomposes("roll")
def _roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Tensor:
    if not dims:
        return _roll(x.flatten(), shifts, [0]).view(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        x = torch.cat(x.tensor_split([-shift % x.shape[dim]], dim)[::-1], dim)
    return x


@decomposes("constant_pad_nd")
def _pad(x: Tensor, widths: Sequence[int], value: float = 0) -> Tensor:
    for n, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        x = x.movedim(-1 - n, 0)
        front, back = (x.new_full((max(w, 0), *x.shape[1:]), value) for w in (before, after))
        kept = x[max(-before, 0) : len(x) - max(-after, 0)]
        x = torch.cat([front, kept, back]).movedim(0, -1 - n)
    return x


@decomposes("index_add")
def _index_add(x: Tensor, dim: int, index: Tensor, new: Tensor, alpha: float = 1) -> Tensor:
    rows, new = (torch.atleast_1d(part).movedim(dim, -1) for part in (x, new))
    new = new if alpha == 1 else (alpha * new).to(x.dtype)
    return rows.scatter_add(-1, index.long().expand(new.shape), new).movedim(-1, dim).view_as(x)


@decomposes("searchsorted")
def _searchsorted(
    edges: Tensor,
    x: Tensor | float,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """torch's own bisection, so that NaN and edges out of order give what they do there."""
    edges, size = edges if sorter is None else edges.gather(-1, sorter), edges.shape[-1]
    dtype = torch.result_type(edges, x)
    x = x.to(dtype) if isinstance(x, Tensor) else torch.tensor(x, dtype=dtype)
    values = torch.atleast_1d(x)
    low, high = (torch.full(values.shape, end, dtype=torch.int32) for end in (0, size))
    for _ in range(size.bit_length()):
        middle = ((low + high) >> 1).clamp(0, size - 1)
        edge = (edges[middle] if edges.dim() == 1 else edges.gather(-1, middle.long())).to(dtype)
        beyond = edge > values if right or side == "right" else edge >= values
        going = low < high
        low, high = torch.where(going & ~beyond, middle + 1, low), torch.where(beyond, middle, high)
    return low.view(x.shape).to(torch.int32 if out_int32 else torch.int64)


@decomposes("bucketize")
def _bucketize(x: Tensor | float, edges: Tensor, **options: Any) -> Tensor:
    return _searchsorted(edges, x, **options)


# The rest compare all pairs along an axis. That vectorises, and suits the short axes of worlds.
def _counting(x: Tensor) -> Tensor:
    return torch.arange(x.shape[-1], dtype=torch.int32)


def _cumulative(
    reduce: Callable[..., Tensor],
    identity: int,
    x: Tensor,
    dim: int,
    dtype: torch.dtype | None = None,
) -> Tensor:
    if not x.dim():
        return reduce(x, dtype=dtype)
    x = x.movedim(dim, -1)
    earlier = _counting(x)[:, None] <= _counting(x)
    terms = torch.where(earlier, x[..., None], x.new_full((), identity))
    return reduce(terms, -2, dtype=dtype).movedim(-1, dim)


DECOMPOSITIONS["cumsum"] = partial(_cumulative, torch.sum, 0)
DECOMPOSITIONS["cumprod"] = partial(_cumulative, torch.prod, 1)


@decomposes("sort")
def _sort(
    x: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None
) -> tuple[Tensor, Tensor]:
    if not x.dim():
        return x, torch.tensor(0)
    x = x.movedim(dim, -1)
    other, own = x[..., :, None], x[..., None, :]
    low, high = (own, other) if descending else (other, own)
    ahead = (low < high) | (high.isnan() & ~low.isnan())
    tied = (other == own) | (other.isnan() & own.isnan())
    places = _counting(x)
    rank = (ahead | (tied & (places[:, None] < places))).sum(-2, dtype=torch.int32)
    order = torch.where(rank[..., None] == places, places[:, None], 0).amax(-2).long()
    return x.gather(-1, order).movedim(-1, dim), order.movedim(-1, dim)


@decomposes("topk")
def _topk(
    x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, ...]:
    return tuple(part.narrow(dim, 0, k) if x.dim() else part for part in _sort(x, dim, largest))


@decomposes("kthvalue")
def _kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    if not x.dim():
        return _sort(x)
    parts = (part.narrow(dim, k - 1, 1) for part in _sort(x, dim))
    return tuple(part if keepdim else part.squeeze(dim) for part in parts)


def _median(skips_nan: bool, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower of two middles. NaN sorts last, and the first one wins unless they are skipped."""
    if dim is None:
        return _median(skips_nan, x.flatten(), 0)[0]
    if not x.dim():
        return _sort(x)
    size, numbers = x.shape[dim], (~x.isnan()).sum(dim, keepdim=True)
    if skips_nan:
        place = (torch.where(numbers == 0, size, numbers) - 1) >> 1
    else:
        place = torch.where(numbers < size, numbers, (size - 1) // 2)
    parts = (part.gather(dim, place.clamp(0, size - 1)) for part in _sort(x, dim))
    return tuple(part if keepdim else part.squeeze(dim) for part in parts)


DECOMPOSITIONS.update(median=partial(_median, False), nanmedian=partial(_median, True))
