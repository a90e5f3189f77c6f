"""What each of torch's ops is in plain Python."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions

aten = torch.ops.aten

# Those that a file uses go into it. Where `math` would raise, they give what torch gives.
HELPERS = {
    "_numbers": """
def _numbers(values, count, name):
    if len(values) != count:
        raise ValueError(f"{name} must hold {count} numbers, not {len(values)}")
    return [float(value) for value in values]
""",
    "_dot": """
def _dot(row, column):
    return sum(a * b for a, b in zip(row, column))
""",
    "_sigmoid": """
def _sigmoid(a):
    return 1 / (1 + math.exp(-a)) if a > 0 else math.exp(a) / (1 + math.exp(a))
""",
    "_exp": """
def _exp(a):
    return math.inf if a > 709 else math.exp(a)
""",
    "_log": """
def _log(a):
    return math.log(a) if a > 0 else -math.inf if a == 0 else math.nan
""",
    "_divide": """
def _divide(a, b):
    return a / b if b else a * math.copysign(math.inf, b)
""",
    "_power": """
def _power(a, b):
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):
        return math.nan if a < 0 and b % 1 else math.copysign(math.inf, a if b % 2 else 1)
""",
    "_finite": """
def _finite(function, a):
    return float(function(a)) if math.isfinite(a) else a
""",
}

# The arguments are named as in the op's schema.
POINTWISE = {
    "abs": "abs({self})",
    "add": "{self} + {alpha} * {other}",
    "atan": "math.atan({self})",
    "atan2": "math.atan2({self}, {other})",
    "bitwise_and": "{self} & {other}",
    "bitwise_or": "{self} | {other}",
    "ceil": "_finite(math.ceil, {self})",
    "cos": "_finite(math.cos, {self})",
    "div": "_divide({self}, {other})",
    "elu": "{scale} * ({self} if {self} > 0 else {alpha} * math.expm1({input_scale} * {self}))",
    "eq": "{self} == {other}",
    "erf": "math.erf({self})",
    "exp": "_exp({self})",
    "expm1": "_exp({self}) - 1",
    "floor": "_finite(math.floor, {self})",
    "ge": "{self} >= {other}",
    "gt": "{self} > {other}",
    "hardtanh": "min(max({self}, {min_val}), {max_val})",
    "hypot": "math.hypot({self}, {other})",
    "isnan": "math.isnan({self})",
    "le": "{self} <= {other}",
    "leaky_relu": "{self} if {self} > 0 else {negative_slope} * {self}",
    "log": "_log({self})",
    "log1p": "_log(1 + {self})",
    "logical_and": "bool({self} and {other})",
    "logical_not": "not {self}",
    "logical_or": "bool({self} or {other})",
    "lt": "{self} < {other}",
    "maximum": "max({self}, {other})",
    "minimum": "min({self}, {other})",
    "mul": "{self} * {other}",
    "ne": "{self} != {other}",
    "neg": "-{self}",
    "pow": "_power({self}, {exponent})",
    "reciprocal": "_divide(1.0, {self})",
    "relu": "max({self}, 0.0)",
    "remainder": "{self} % {other} if {other} else math.nan",
    "round": "_finite(round, {self})",
    "rsqrt": "_power({self}, -0.5)",
    "sigmoid": "_sigmoid({self})",
    "sign": "({self} > 0) - ({self} < 0)",
    "sin": "_finite(math.sin, {self})",
    "sqrt": "_power({self}, 0.5)",
    "sub": "{self} - {alpha} * {other}",
    "tan": "_finite(math.tan, {self})",
    "tanh": "math.tanh({self})",
    "where": "{self} if {condition} else {other}",
}
REDUCTIONS = {
    "amax": "max(group)",
    "amin": "min(group)",
    "any": "any(group)",
    "argmax": "group.index(max(group))",
    "argmin": "group.index(min(group))",
    "mean": "sum(group) / len(group)",
    "prod": "math.prod(group)",
    "sum": "sum(group)",
}
# Each number of their result is one of their arguments', so they can be run on positions.
MOVES = {
    *("_unsafe_view", "alias", "as_strided", "cat", "clone", "detach", "diagonal", "expand"),
    *("flip", "gather", "index", "index_select", "permute", "reflection_pad1d", "repeat"),
    *("select", "select_scatter", "slice", "slice_scatter", "split", "split_with_sizes"),
    *("squeeze", "t", "transpose", "unfold", "unsqueeze", "view"),
}
MAX_POOLS = {"adaptive_max_pool2d", "max_pool2d_with_indices"}
# Linear in their first argument, apart from a constant, so their matrix can be read off.
LINEAR = {"_adaptive_avg_pool2d", "avg_pool2d", "constant_pad_nd", "convolution", "cumsum"}


def decompositions() -> dict[Any, Callable[..., Any]]:
    """Other ops in terms of those above."""
    return dict(core_aten_decompositions()) | {
        aten._log_softmax.default: _log_softmax,
        aten._native_batch_norm_legit_no_training.default: _batch_norm,
        aten._softmax.default: _softmax,
        aten.bitwise_not.default: lambda x: x.logical_not() if x.dtype is torch.bool else -1 - x,
        aten.clamp.Tensor: _clamp,
        aten.clamp.default: _clamp,
        aten.gelu.default: _gelu,
        aten.linalg_vector_norm.default: _norm,
        aten.max.default: lambda x: x.amax(),
        aten.max.dim: lambda x, dim, keepdim=False: (x.amax(dim, keepdim), x.argmax(dim, keepdim)),
        aten.min.default: lambda x: x.amin(),
        aten.min.dim: lambda x, dim, keepdim=False: (x.amin(dim, keepdim), x.argmin(dim, keepdim)),
        aten.native_batch_norm.default: _either_batch_norm,
        aten.native_group_norm.default: _group_norm,
        aten.native_layer_norm.default: _layer_norm,
        aten.var.correction: _variance,
    }


def _softmax(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    weights = (x - x.amax(dim, True)).exp()
    return weights / weights.sum(dim, True)


def _log_softmax(x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    shifted = x - x.amax(dim, True)
    return shifted - shifted.exp().sum(dim, True).log()


def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    x = x if min is None else x.maximum(min + torch.zeros((), dtype=x.dtype))
    return x if max is None else x.minimum(max + torch.zeros((), dtype=x.dtype))


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return x / 2 * (1 + ((2 / torch.pi) ** 0.5 * (x + 0.044715 * x * x * x)).tanh())
    return x / 2 * (1 + (x * 0.5**0.5).erf())


def _norm(x: Tensor, ord: float = 2, dim: Any = None, keepdim: bool = False, **_: Any) -> Tensor:
    if ord == torch.inf:
        return x.abs().amax(dim or [], keepdim)
    return x.abs().pow(ord).sum(dim, keepdim).pow(1 / ord) if ord > 0 else NotImplemented


def _variance(x: Tensor, dim: Any = None, *, correction: Any = 1, keepdim: bool = False) -> Tensor:
    offsets = x - x.mean(dim, True)
    total = (offsets * offsets).sum(dim, keepdim)
    return total / (x.numel() // total.numel() - (1 if correction is None else correction))


def _standardised(x: Tensor, dims: list[int], eps: float) -> tuple[Tensor, Tensor, Tensor]:
    mean, scale = x.mean(dims, True), (_variance(x, dims, correction=0, keepdim=True) + eps).rsqrt()
    return (x - mean) * scale, mean, scale


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None, shape: Any) -> Tensor:
    x = x if weight is None else x * weight.view(shape)
    return x if bias is None else x + bias.view(shape)


def _channels(x: Tensor) -> list[int]:
    return [-1] + [1] * (x.ndim - 2)


def _layer_norm(x: Tensor, shape: Any, weight: Any, bias: Any, eps: float) -> tuple[Tensor, ...]:
    result, mean, scale = _standardised(x, list(range(-len(shape), 0)), eps)
    return _affine(result, weight, bias, shape), mean, scale


def _group_norm(x: Tensor, weight: Any, bias: Any, *sizes: Any) -> tuple[Tensor, ...]:
    batch, _, _, groups, eps = sizes
    result, mean, scale = _standardised(x.reshape(batch, groups, -1), [-1], eps)
    return _affine(result.view(x.shape), weight, bias, _channels(x)), mean[..., 0], scale[..., 0]


def _batch_norm(x: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    weight, bias, mean, variance, _, eps = arguments
    result = _affine(
        _affine(x, None, -mean, _channels(x)), (variance + eps).rsqrt(), None, _channels(x)
    )
    return _affine(result, weight, bias, _channels(x)), torch.zeros(0), torch.zeros(0)


def _either_batch_norm(x: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    weight, bias, mean, variance, training, momentum, eps = arguments
    if not training:
        return _batch_norm(x, weight, bias, mean, variance, momentum, eps)
    result, mean, scale = _standardised(x, [0, *range(2, x.ndim)], eps)
    return _affine(result, weight, bias, _channels(x)), mean.flatten(), scale.flatten()
