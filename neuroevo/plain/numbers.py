"""Python's bools, ints and floats, when their values differ between episodes."""

import math
import operator
from collections.abc import Callable
from enum import Enum
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from neuroevo.plain.errors import RefusalError
from neuroevo.plain.run import now

DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}
LARGEST = 2**63 - 1
WHOLE_FLOATS = 2**53
READS_VALUE = (
    "Python needs the value of a tensor here, as for a size, a set, a sort, text, NumPy or a "
    "function without source. Use torch ops of a fixed shape, such as torch.where and torch.sort."
)
_COMPARISONS = "lt", "le", "gt", "ge", "eq", "ne"
_BITWISE = "and", "or", "xor"


class Number:
    """It computes as Python does, in 64 bits. Next to a tensor it takes that tensor's dtype."""

    __array_ufunc__ = None  # so that a NumPy scalar leaves arithmetic to this class

    def __init__(self, tensor: Tensor, bound: int = LARGEST, family: type | None = None) -> None:
        self.tensor = tensor
        self.family = family  # a NumPy type or an IntEnum, if it is no plain number
        self.narrow = tensor  # the same value, in fewer bits where that is known
        self.kind = kind_of(tensor)
        self.bound = 1 if self.kind is bool else bound  # on an int's size, which saves checks

    @classmethod
    def __torch_function__(cls, *args: Any, **kwargs: Any) -> Any:
        return NotImplemented  # having it gets a Number past torch's parser, to `ops.Ops`

    def _unreadable(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RefusalError(READS_VALUE)

    __bool__ = __int__ = __float__ = __index__ = __hash__ = _unreadable
    __str__ = __format__ = __array__ = _unreadable

    def __deepcopy__(self, memo: Any) -> "Number":
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "item" and is_numpys(vars(self).get("family")):
            return partial(Number, self.tensor, self.bound)
        raise AttributeError(f"'{self.kind.__name__}' object has no attribute '{name}'")

    def __neg__(self) -> "Number":
        return Number(-widened(self, max_kind(self.kind, int)), self.bound)

    def __pos__(self) -> "Number":
        return Number(widened(self, max_kind(self.kind, int)), self.bound)

    def __abs__(self) -> "Number":
        return Number((+self).tensor.abs(), self.bound)

    def __invert__(self) -> "Number":
        if is_numpys(self.family):
            inverse = Number(~self.tensor)
            return _as_numpy(inverse, np.dtype(self.family))
        return Number(~(+self).tensor, min(self.bound + 1, LARGEST))

    def __divmod__(self, other: Any) -> Any:
        return binary("floordiv", self, other), binary("mod", self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return binary("floordiv", other, self), binary("mod", other, self)

    def __round__(self, digits: int | None = None) -> "Number":
        if digits is None:
            return whole(torch.round, self)
        if not 0 <= digits <= 8:
            raise RefusalError("round takes from 0 to 8 digits here.")
        if self.kind is not float:
            return +self
        # A product that only rounds to a half is no tie, so its error is found exactly.
        x, scale = self.tensor, 10.0**digits
        product, spread = x * scale, x * (2.0**27 + 1)
        high = spread - (spread - x)
        error = (high * scale - product) + (x - high) * scale
        false_tie = (product - product.floor() == 0.5) & (error != 0)
        rounded = torch.where(false_tie, product + error.sign() / 2, product.round())
        return Number(torch.where(product.abs() < WHOLE_FLOATS, rounded / scale, x))


def is_number(value: Any) -> bool:
    return isinstance(value, bool | int | float | Number | np.number | np.bool_)


def family_of(*values: Any) -> type | None:
    """Of a number that may be any of these."""

    def own(value: Any) -> type | None:
        if isinstance(value, Number):
            return value.family
        return type(value) if isinstance(value, Enum | np.generic) else None

    if len(families := set(map(own, values))) == 1:
        return families.pop()
    widest = np.dtype(max_kind(*map(kind_of, values))).type
    return widest if any(map(is_numpys, families)) else None


def is_numpys(family: type | None) -> bool:
    return family is not None and issubclass(family, np.generic)


def of_family(value: Number, family: type | None) -> Number:
    value.family = family
    return value


def _as_numpy(value: Any, dtype: np.dtype) -> Number:
    """Rounded or wrapped round, as a NumPy scalar of that type is."""
    own = torch.from_numpy(np.empty(0, dtype)).dtype
    narrow = widened(value, kind_of(value)).to(own)
    return Number(narrow.to(DTYPES[kind_of(narrow)]), family=dtype.type)


def kind_of(value: Any) -> type:
    if isinstance(value, Tensor):
        return bool if value.dtype == torch.bool else float if value.is_floating_point() else int
    if isinstance(value, Number):
        return value.kind
    if isinstance(value, bool | np.bool_):
        return bool
    return int if isinstance(value, int | np.integer) else float


def max_kind(*kinds: type) -> type:
    return max(kinds, key=[bool, int, float].index)


def bound_of(value: Any) -> int:
    if isinstance(value, Number):
        return value.bound
    return LARGEST if kind_of(value) is float else abs(int(value))


def widened(value: Any, kind: type) -> Tensor:
    if isinstance(value, Number):
        return value.tensor.to(DTYPES[kind])
    if kind is int and abs(value) > LARGEST:
        raise RefusalError(f"{value} does not fit in the 64 bits that an int has here.")
    return torch.full((), kind(value), dtype=DTYPES[kind], device=now().device)


def number(value: Any) -> Any:
    """`value.item()` for a tensor. Anything else stays as it is."""
    if not isinstance(value, Tensor):
        return value
    if not now().varies(value := now().aliases.read(value)):
        return value.item()
    if value.numel() != 1:
        raise ValueError(f"a tensor with {value.numel()} elements cannot be one number")
    kind = kind_of(value)
    bound = min(torch.iinfo(value.dtype).max + 1, LARGEST) if kind is int else LARGEST
    narrow = value.reshape(()).clone()  # safe from later writes
    result = Number(narrow.to(DTYPES[kind]), bound)
    result.narrow = narrow
    return result


def as_tensor(value: Any, dtype: torch.dtype | None = None) -> Tensor:
    """As `torch.tensor` makes one of a number."""
    if isinstance(value, Tensor):
        return value.to(dtype or value.dtype)
    kind = kind_of(value)
    dtype = dtype or (torch.float32 if kind is float else DTYPES[kind])
    return widened(value, kind).to(dtype, copy=isinstance(value, Number))


def whole(rounding: Callable[[Tensor], Tensor], value: Number) -> Number:
    if value.kind is not float:
        return +value
    fits = value.narrow.abs() <= WHOLE_FLOATS
    now().guard(~fits, "NaN, or a float beyond 2**53, is made an int")
    return Number(rounding(torch.where(fits, value.narrow, 0)).long(), WHOLE_FLOATS)


def binary(name: str, a: Any, b: Any) -> Any:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        raise RefusalError(READS_VALUE)
    if not (is_number(a) and is_number(b)):
        return NotImplemented
    if not is_numpys(family_of(a, b)):
        return _binary(name, a, b)
    types = (family_of(x) if is_numpys(family_of(x)) else kind_of(x)() for x in (a, b))
    dtype = np.result_type(*types)
    if dtype.kind == "f":
        a, b = _as_numpy(a, dtype), (b if name == "pow" else _as_numpy(b, dtype))
    result = _binary(name, a, b)
    same = result.kind is not bool and (result.kind is float) == (dtype.kind == "f")
    return _as_numpy(result, dtype if same else np.dtype(result.kind))


def _binary(name: str, a: Any, b: Any) -> Number:
    op = getattr(operator, f"__{name}__")
    kind = max_kind(kind_of(a), kind_of(b), bool if name in _BITWISE else int)
    if name == "truediv" or (name == "pow" and not isinstance(b, Number) and b < 0):
        kind = float
    x, y = widened(a, kind), widened(b, kind)
    if name in ("truediv", "floordiv", "mod") and (isinstance(b, Number) or b == 0):
        now().guard(y == 0, "a number is divided by zero")
        y = torch.where(y == 0, 1, y) if kind is int else y
    if kind is int and name not in _COMPARISONS:
        return _of_ints(name, x, y, a, b)
    if name == "pow":
        power = x ** (y if isinstance(b, Number) else float(b))
        return _checked("**", power, x, y)
    return Number(op(x, y))


def _of_ints(name: str, x: Tensor, y: Tensor, a: Any, b: Any) -> Number:
    op, first, second = getattr(operator, f"__{name}__"), bound_of(a), bound_of(b)
    if name in ("pow", "lshift", "rshift"):
        if isinstance(b, Number) or b < 0:
            now().guard(y < 0, "an int has a negative power or shift")
        y, second = y.clamp(0, 64 if name == "pow" else 63), min(second, 64)
    if name in ("floordiv", "rshift", "mod"):
        return Number(op(x, y), second if name == "mod" else first)
    if name in _BITWISE:
        return Number(op(x, y), min(2 * max(first, second), LARGEST))
    bound = first + second if name == "sub" else op(first, second)
    if name == "pow":
        # By squaring, which is exact. The sign of a power beyond 64 still follows its parity.
        y = y - ((y == 64) & (widened(b, int) % 2 == 1)).long()
        bound, result, size = max(bound, 1), _power(x, y, second), _power(x.double(), y, second)
    else:
        result = op(x, y)
    if bound > LARGEST:
        if name == "lshift":
            size = x.double() * _power(torch.full_like(x, 2).double(), y, second)
        elif name != "pow":
            size = op(x.double(), y.double())
        now().guard(size.abs() >= 2.0**63, "an int outgrows 64 bits")
    return Number(result, min(bound, LARGEST))


def _power(base: Tensor, exponent: Tensor, highest: int) -> Tensor:
    result = torch.ones_like(base)
    for bit in range(highest.bit_length()):
        result, base = torch.where((exponent >> bit) & 1 == 1, result * base, result), base * base
    return result


def _checked(name: str, result: Tensor, *given: Tensor) -> Number:
    """Python raises where torch gives NaN or an infinity."""
    finite = reduce(operator.and_, (x.abs() < math.inf for x in given))
    now().guard(finite & ~(result.abs() < math.inf), f"{name} is outside its domain or range")
    return Number(result)


def _reflected(name: str, a: Any, b: Any) -> Any:
    return binary(name, b, a)


def _method(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    return lambda self, other: function(name, self, other)


for _name in _COMPARISONS:
    setattr(Number, f"__{_name}__", _method(binary, _name))
for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lshift",
    "rshift",
    *_BITWISE,
):
    setattr(Number, f"__{_name}__", _method(binary, _name))
    setattr(Number, f"__r{_name}__", _method(_reflected, _name))


def _of_floats(function: Callable[..., Tensor], name: str, *given: Any) -> Number:
    floats = [widened(value, float) for value in given]
    return _checked(name, function(*floats), *floats) if name else Number(function(*floats))


def _length(*sides: Tensor) -> Tensor:
    return reduce(operator.add, (side * side for side in sides)).sqrt()


def _is_close(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    gap = abs(a - b)
    near = (gap <= rel_tol * abs(a)) | (gap <= rel_tol * abs(b)) | (gap <= abs_tol)
    return (a == b) | (near & (gap < math.inf))


_TOTAL: dict[str, Callable[..., Tensor]] = {
    name: getattr(torch, name)
    for name in (
        *("sin", "cos", "tan", "atan", "atan2", "tanh", "asinh", "erf", "erfc", "copysign"),
        *("isnan", "isinf", "isfinite"),
    )
} | {"fabs": torch.abs, "hypot": _length}
_PARTIAL: dict[str, Callable[..., Tensor]] = {
    name: getattr(torch, name)
    for name in (
        *("sqrt", "exp", "exp2", "expm1", "log2", "log10", "log1p", "pow", "fmod"),
        *("asin", "acos", "sinh", "cosh", "acosh", "atanh"),
    )
} | {"log": lambda x, base=None: x.log() if base is None else x.log() / base.log()}

# For arguments that are numbers, at least one of them a Number.
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(math, name): partial(_of_floats, op, "") for name, op in _TOTAL.items()},
    **{getattr(math, n): partial(_of_floats, op, f"math.{n}") for n, op in _PARTIAL.items()},
    math.floor: partial(whole, torch.floor),
    math.ceil: partial(whole, torch.ceil),
    math.trunc: partial(whole, torch.trunc),
    math.radians: lambda x: x * (math.pi / 180),
    math.degrees: lambda x: x * (180 / math.pi),
    math.isclose: _is_close,
    int: partial(whole, torch.trunc),
    float: lambda x: Number(widened(x, float)),
}
