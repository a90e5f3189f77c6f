"""`x[mask]` and `x[a:b]`, whose lengths differ between episodes."""

import math
import operator
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import torch
from torch import Tensor

from neuroevo.plain.errors import RefusalError
from neuroevo.plain.merging import Opaque
from neuroevo.plain.numbers import Number, kind_of, number, widened
from neuroevo.plain.run import now

_CASTS = "float", "double", "int", "long", "bool", "to", "clone", "floordiv", "rfloordiv"
_SPELLED_OTHERWISE = "truediv", "rtruediv", "rdiv", "mod", "rmod", "invert", "and", "or", "xor"
_REFLECTED = "radd", "rsub", "rmul", "rpow", "rand", "ror"
_NEUTRAL = {"sum": 0, "count_nonzero": 0, "any": 0, "norm": 0, "mean": 0, "prod": 1, "all": 1}
_FLATTENINGS = ("flatten",), ("view", -1), ("reshape", -1), ("squeeze", 1), ("squeeze", -1)
_EXTREMES = "min", "max", "amin", "amax"


class Selection(Opaque):
    """`values` at their greatest length, and for each axis that is cut, which entries count.

    A window is a slice of a known length, which is cut only where it leaves its tensor.
    """

    problem = (
        "the length of `x[mask]` or `x[a:b]` depends on values, so only arithmetic, sum, mean, "
        "std, min, max, argmin, argmax, any, all, len, one index, assignment and a `for` statement "
        "work on it. Use torch.where, on the whole tensor."
    )

    def __init__(self, values: Tensor, masks: dict[int, Tensor], window: bool = False) -> None:
        self.values, self.masks, self.window = values, masks, window

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(Tensor, name):
            raise AttributeError(name)
        if not callable(getattr(Tensor, name)):
            return self.lengths() if name == "shape" else getattr(self.whole(), name)
        return partial(_method, name, self)

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key,)
        first = 1 + max(self.masks)
        static = all(isinstance(part, int | slice) or part is None for part in keys)
        if static and len(keys) > first and keys[:first] == (slice(None),) * first:
            return Selection(self.values[keys], self.masks, self.window)
        if not self.window and set(self.masks) == {0} and keys and _is_position(keys[0]):
            return self.values[self._place(number(keys[0]))][keys[1:]]
        return self.whole()[key]

    def _place(self, index: Any) -> Tensor:
        """Where in `values` the entry of that number is."""
        counts, index = self.masks[0].cumsum(0), widened(index, int)
        index = torch.where(index < 0, index + counts[-1], index)
        now().guard((index < 0) | (index >= counts[-1]), "an index is out of range for a selection")
        return (counts <= index).sum().clamp(max=len(counts) - 1)

    def __iter__(self) -> Any:
        return iter(self.whole())

    def lengths(self) -> tuple[Any, ...]:
        sizes = enumerate(self.values.shape)
        return tuple(Number(self.masks[n].sum(), s) if n in self.masks else s for n, s in sizes)

    def whole(self) -> Tensor:
        if not self.window:
            self.refuse()
        cut = ~torch.cat(list(self.masks.values())).all()
        now().guard(cut, "a slice leaves its tensor, and so has another length. Pad the tensor")
        return self.values

    def only(self) -> Tensor:
        """Its one entry."""
        count = reduce(operator.mul, self.lengths()).tensor
        now().guard(count != 1, "a selection of several entries, or of none, is made one number")
        return self.filled(0).sum().to(self.values.dtype)

    def filled(self, filling: Any) -> Tensor:
        rank = self.values.dim()
        masks = (mask.view(-1, *[1] * (rank - 1 - axis)) for axis, mask in self.masks.items())
        return self.values.masked_fill(~reduce(operator.and_, masks), filling)

    def require_like(self, masks: dict[int, Tensor]) -> None:
        shapes = [{axis: mask.shape for axis, mask in one.items()} for one in (self.masks, masks)]
        if shapes[0] != shapes[1]:
            self.refuse()
        for axis, mask in masks.items():
            if mask is not self.masks[axis]:
                problem = "two selections by different masks are combined. Use torch.where"
                now().guard((mask != self.masks[axis]).any(), problem)


class Positions(Selection):
    """What `torch.where(mask)` gives for one axis."""

    def __init__(self, values: Tensor, masks: dict[int, Tensor], mask: Tensor, axis: int) -> None:
        super().__init__(values, masks)
        self.mask, self.axis = mask, axis


def mask_for(parts: tuple[Any, ...], first: Selection) -> Tensor:
    """The mask that selects what these indices do."""
    if not isinstance(first, Positions) or len(parts) != first.mask.dim():
        first.refuse()
    for axis, part in enumerate(parts):
        if not (isinstance(part, Positions) and part.mask is first.mask and part.axis == axis):
            first.refuse()
    return first.mask


def _is_position(key: Any) -> bool:
    single = isinstance(key, int | Number) or (isinstance(key, Tensor) and not key.dim())
    return single and kind_of(key) is int


def _method(name: str, *args: Any, **kwargs: Any) -> Any:
    return now().apply(getattr(Tensor, name), args, kwargs)


def _operator(name: str) -> Callable[..., Any]:
    return lambda *args: _method(name, *args)


for _name in (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"),
    *(*_REFLECTED, "rtruediv", "rfloordiv", "rmod"),
    *("lt", "le", "gt", "ge", "eq", "ne", "neg", "abs", "invert"),
):
    setattr(Selection, f"__{_name}__", _operator(f"__{_name}__"))


def on_selections(function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    given = [*args, *kwargs.values()]
    first = next(one for one in given if isinstance(one, Selection))
    others = [one for one in given if isinstance(one, Tensor | Selection) and one is not first]
    name = name.strip("_") if name.endswith("__") else name.removeprefix("linalg_")

    def each(change: Callable[[Selection], Tensor]) -> Any:
        def changed(one: Any) -> Any:
            return change(one) if isinstance(one, Selection) else one

        return function(*map(changed, args), **{key: changed(one) for key, one in kwargs.items()})

    if name in ("numel", "nelement"):
        return math.prod(first.lengths())
    if name == "size":
        return first.lengths()[args[1]] if args[1:] else first.lengths()
    column = first.values.shape[1:] == (1,) and set(first.masks) == {0} and not (others or kwargs)
    if column and (name, *args[1:]) in _FLATTENINGS:
        return Selection(first.values[:, 0], first.masks, first.window)
    simple = not (others or args[1:] or kwargs or first.window)
    if simple and name in ("argmin", "argmax") and first.values.dim() == 1:
        now().guard(~first.masks[0].any(), f"{name} is taken of an empty selection")
        low, high = _range(first.values.dtype)
        place = function(first.filled(high if name == "argmin" else low))
        return (
            first.masks[0] & (torch.arange(len(first.values), device=place.device) < place)
        ).sum()
    if simple and name in ("std", "var"):
        count = reduce(operator.mul, first.lengths()).tensor
        gaps = Selection(first.values - first.filled(0).sum() / count, first.masks).filled(0)
        variance = gaps.square().sum() / (count - 1).clamp(min=0)
        return variance.sqrt() if name == "std" else variance
    if not others and (name in _NEUTRAL or name in _EXTREMES):
        if (result := _reduced(function, name, first, args[1:], kwargs)) is not None:
            return result
    elif _is_elementwise(name) and all(_broadcasts(first, other) for other in others):
        for other in others:
            if isinstance(other, Selection):
                other.require_like(first.masks)
        return Selection(each(lambda one: one.filled(1)), first.masks, first.window)
    if name.endswith("_"):
        raise RefusalError("a write through a slice is not followed. Write `y[a:b] = value`.")
    return each(Selection.whole)


@cache
def _is_elementwise(name: str) -> bool:
    if name in (*_CASTS, *_SPELLED_OTHERWISE, *_REFLECTED):
        return True
    op = None if name.endswith("_") else getattr(torch.ops.aten, name, None)
    return bool(op and any(torch.Tag.pointwise in getattr(op, one).tags for one in op.overloads()))


def _broadcasts(first: Selection, other: Tensor | Selection) -> bool:
    if isinstance(other, Selection):
        return other.values.dim() == first.values.dim()
    added = first.values.dim() - other.dim()
    return added >= 0 and all(
        axis < added or other.shape[axis - added] == 1 for axis in first.masks
    )


def _reduced(function: Any, name: str, of: Selection, args: Any, kwargs: dict[str, Any]) -> Any:
    rank, kept = of.values.dim(), kwargs.get("keepdim", False)
    if args and (name == "norm" or len(args) > 1):
        return None
    axis = args[0] if args else kwargs.get("dim", kwargs.get("axis"))
    if not (axis is None or isinstance(axis, int)) or kwargs.keys() - {"dim", "axis", "keepdim"}:
        return None
    if axis is not None and name in ("min", "max"):  # which give positions too
        return None
    if axis is not None and axis % rank > max(of.masks):
        return Selection(function(of.values, *args, **kwargs), of.masks, of.window)
    if axis is not None and (set(of.masks) != {axis % rank} or kept):
        return None
    count: Any = math.prod(of.lengths()) if axis is None else of.lengths()[axis]
    if name in _EXTREMES:
        now().guard(count.tensor == 0, f"{name} is taken of an empty selection")
        low, high = _range(of.values.dtype)
        return function(of.filled(high if "min" in name else low), *args, **kwargs)
    if name == "mean":
        return of.filled(0).sum(*args, **kwargs) / count.tensor
    return function(of.filled(_NEUTRAL[name]), *args, **kwargs)


def _range(dtype: torch.dtype) -> tuple[Any, Any]:
    if dtype.is_floating_point:
        return -math.inf, math.inf
    return (
        (False, True) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    )
