"""Turns each torch call, in the author's code and below it, into one that the engines can run."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from neuroevo.compiler.errors import FusionError
from neuroevo.plain.aliases import Part, own_memory, storage
from neuroevo.plain.devices import on_device
from neuroevo.plain.errors import MIXED_BOOL, RefusalError, noted, refuse
from neuroevo.plain.flow import for_each, used
from neuroevo.plain.indexing import ALL, Span, assigned, is_view, parts_of, taken
from neuroevo.plain.merging import Choice, Sized, Unknown, lookup
from neuroevo.plain.numbers import READS_VALUE, Number, as_tensor, is_number, kind_of, number
from neuroevo.plain.run import Place, now
from neuroevo.plain.selection import Positions, Selection, mask_for, on_selections

_FACTS = {"dim", "size", "numel", "__len__", "is_floating_point", "__hash__", "__repr__"}
_VIEWS = {"T", "mT", "H", "mH", "data", "real", "imag"}
_READS = {"__bool__", "__int__", "__float__", "__index__", "__format__", "numpy", "__array__"}
_WRITES = {f"__i{n}__": f"__{n}__" for n in ("add", "sub", "mul", "truediv", "floordiv", "mod")}
_WRITES |= {f"__i{n}__": f"__{n}__" for n in ("pow", "and", "or", "xor", "lshift", "rshift", "div")}
_RESHAPES = {"squeeze_", "unsqueeze_", "t_", "transpose_", "resize_", "requires_grad_", "detach_"}
_DIVISIONS = {"__floordiv__", "floor_divide", "__mod__", "remainder", "fmod", "div", "divide"}
_WIDE = {"lt", "le", "gt", "ge", "eq", "ne", "div", "truediv", "rdiv", "rtruediv"}
_INDEXED = {"gather", "index_select", "index_add", "index_copy", "index_fill", "scatter"}
_INDEXED |= {"scatter_add", "scatter_reduce"}
_INDEX_AT = dict.fromkeys(_INDEXED, 2) | {"take": 1, "take_along_dim": 1, "index_put": 1}
_INDEX_AT |= {"one_hot": 0, "embedding": 0}
_INVERSIONS = {"linalg_solve", "linalg_inv", "inverse", "linalg_cholesky"}
_FULL = {"full": torch.zeros, "full_like": torch.zeros_like, "new_full": Tensor.new_zeros}


class Ops(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if now().direct:
            return function(*args, **kwargs or {})
        return apply(function, args, kwargs or {})


def apply(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    run, name = now(), getattr(function, "__name__", "")
    fact = name in _FACTS or (name == "__get__" and function.__self__.__name__ not in _VIEWS)
    for place, one in enumerate(args):
        if isinstance(one, Choice):
            return for_each(one, partial(_with_argument, function, args, kwargs, place))
    if name.strip("_") in ("add", "radd", "iadd", "invert") and all(map(_maybe_python, args)):
        raise RefusalError(MIXED_BOOL)
    direct, run.direct = run.direct, True
    try:
        if fact and isinstance(args[0], Tensor):
            return function(*args, **kwargs)
        return _translated(function, name, args, kwargs)
    finally:
        run.direct = direct


def _maybe_python(value: Any) -> bool:
    return (is_number(value) and kind_of(value) is bool) or id(value) in now().maybe_python


def _with_argument(function: Any, args: Any, kwargs: Any, place: int, one: Any) -> Any:
    return apply(function, (*args[:place], one, *args[place + 1 :]), kwargs)


def _translated(function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    run = now()
    originals: dict[int, tuple[Tensor, Tensor]] = {}

    def contents(value: Any) -> Any:
        if isinstance(value, Choice | Unknown) and isinstance(value := used(value), Choice):
            value.refuse()
        if isinstance(value, Sized):
            value.refuse()
        if isinstance(value, Selection):
            run.aliases.require_current(value.values)
        if isinstance(value, Tensor):
            new = run.aliases.read(value)
            new = new if run.device.type == "meta" else _placed(new)
            originals[id(new)] = new, value
            return new
        return value

    given, named = _each(contents, args), {key: _each(contents, one) for key, one in kwargs.items()}
    if run.device.type == "meta" and any(one.is_meta for one, _ in originals.values()):
        given, named = _each(_placed, given), {k: _each(_placed, one) for k, one in named.items()}
    if name == "__setitem__":
        return _write(args[0], _parts(given[1]), given[2])
    if name == "__getitem__":
        return _part(args[0], given[0], _parts(given[1]))
    if written := _as_write(function, name, args, given, named, kwargs):
        return written[0]
    result = _result(function, name, given, named)
    if name == "unbind":
        axis = (given[1] if given[1:] else named.get("dim", 0)) % given[0].dim()
        for place, row in enumerate(result):
            _follow(row, args[0], given[0], (*[ALL] * axis, place))
    if name == "clone" and args and isinstance(args[0], Tensor):
        run.aliases.clones[id(result)] = result, given[0]
    if id(result) in originals:
        return originals[id(result)][1]
    for tensor in _leaves(result):
        if isinstance(tensor, Tensor):
            _note(tensor, [one for one, _ in originals.values()])
    return result


def _each(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        now().aliases.require_current(value)
        return type(value)(_each(function, part) for part in value)
    if isinstance(value, tuple) and any(isinstance(part, Tensor) for part in value):
        return tuple(_each(function, part) for part in value)
    return function(value)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for part in value:
            yield from _leaves(part)
    else:
        yield value


def _placed(value: Any) -> Any:
    run = now()
    if not isinstance(value, Tensor) or value.device == run.device:
        return value
    return value.to(run.device) if run.varies(value) else on_device(value, run.device)


def _varies(value: Any) -> bool:
    return isinstance(value, Number) or (isinstance(value, Tensor) and now().varies(value))


def _note(tensor: Tensor, sources: list[Tensor]) -> None:
    run = now()
    run.made(tensor)
    if not run.varies(tensor) and all(storage(one) is not storage(tensor) for one in sources):
        run.aliases.share(tensor, own_memory())


def _parts(key: Any) -> tuple[Any, ...]:
    # torch takes such a list for a tuple, and warns that it will stop doing so.
    if isinstance(key, list) and any(map(_varies, key)) and any(map(torch.is_tensor, key)):
        raise RefusalError("a list of tensors is an ambiguous index. Use a tuple, or torch.stack.")

    def listed(part: Any) -> bool:
        return type(part) in (list, tuple) and any(map(_varies, _leaves(part)))

    parts = parts_of(key)
    if selections := [part for part in parts if isinstance(part, Selection)]:
        return (mask_for(parts, selections[0]),)
    return tuple(_stacked(part, None) if listed(part) else part for part in parts)


def _part(whole: Tensor, contents: Tensor, parts: tuple[Any, ...]) -> Any:
    run = now()
    if any(isinstance(part, Span) or _varies(part) for part in parts):
        contents = _placed(contents)
    result = taken(contents, parts)
    if isinstance(result, Selection):
        view = not any(isinstance(part, Tensor) and part.dim() for part in parts)
        run.aliases.share(result.values, run.aliases.origin(contents) if view else own_memory())
        return result
    _note(result, [contents])
    if is_view(parts) and result is not contents:
        _follow(result, whole, contents, parts)
    return whole if result is contents else result


def _follow(part: Tensor, whole: Tensor, contents: Tensor, key: tuple[Any, ...]) -> None:
    run = now()

    def take(table: Tensor) -> Tensor:
        with run.changed(direct=True):
            return taken(table, key)

    if any(isinstance(one, Tensor) for one in key):
        run.aliases.share(part, run.aliases.origin(contents))
    run.aliases.parts[id(part)] = Part(part, whole, contents, take, key)


def _write(target: Tensor, parts: tuple[Any, ...], value: Any) -> None:
    run, aliases = now(), now().aliases
    old = aliases.read(target)
    if not (is_number(value) or isinstance(value, Tensor | Selection)):
        raise TypeError(f"can't assign a {type(value).__name__} to a tensor")
    if part := aliases.parts.get(id(target)):
        return _write(part.whole, part.key, assigned(old, parts, value, None))
    if any(size > 1 and not step for size, step in zip(old.shape, old.stride(), strict=True)):
        raise RefusalError("an in-place write changes an expanded tensor. Change a .clone() of it.")
    new = assigned(_placed(old), parts, value, run.path.mask)
    if old is target:  # from here on the object is only a name for its contents
        aliases.replace(target, target.view(target.shape))
    aliases.write(old, new)
    get, put = partial(aliases.contents, target), partial(aliases.replace, target)
    run.store(Place(target, None, get, put), new)


def _as_write(
    function: Any, name: str, args: Any, given: Any, named: dict[str, Any], kwargs: dict[str, Any]
) -> tuple[Tensor] | None:
    """If the op writes in place, does that. Gives its result, in a tuple."""
    if named.get("out") is not None:
        target, old = kwargs["out"], named.pop("out")
        if not isinstance(target, Tensor):
            raise RefusalError("`out=` takes one tensor here. Use the op's result.")
        new = _result(function, name, given, named)
    elif named.get("inplace"):
        target, old = args[0], given[0]
        new = _result(function, name, given, named | {"inplace": False})
    elif name == "__set__" or (
        name in _RESHAPES and (now().path.mask is not None or now().aliases.writes)
    ):
        raise RefusalError(f"{name.strip('_')} in place is not followed. Make a new tensor.")
    elif name in _RESHAPES or not (args and isinstance(args[0], Tensor)):
        return None
    elif name in ("fill_", "copy_", "zero_"):
        _write(args[0], (), given[1] if given[1:] else 0)
        return (args[0],)
    elif name in _WRITES or (name.endswith("_") and not name.endswith("__")):
        target, old, name = args[0], given[0], _WRITES.get(name, name[:-1])
        pure = getattr(Tensor, name, None) or getattr(torch, name, None)
        if pure is None or name in ("normal", "bernoulli"):
            raise RefusalError(
                f"{name}_ has no form that makes a new tensor. For chance, draw from "
                "envs_torch.random with the key."
            )
        new = _result(pure, name, given, named)
    else:
        return None
    require_fit(old, new)
    _write(target, (), new)
    return (target,)


def require_fit(old: Any, new: Any) -> None:
    """As torch does of the result of an op in place."""
    if isinstance(old, Selection) and isinstance(new, Selection):
        old, new = old.values, new.values
    if isinstance(old, Tensor) and isinstance(new, Tensor):
        if not torch.can_cast(new.dtype, old.dtype):
            raise RuntimeError(f"result type {new.dtype} can't be cast to {old.dtype}")
        if new.shape != old.shape:
            raise RuntimeError(f"a result {list(new.shape)} does not fit {list(old.shape)}")


def _result(function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    run, leaves = now(), list(_leaves([args, list(kwargs.values())]))
    if not any(_varies(leaf) or isinstance(leaf, Selection) for leaf in leaves):
        return function(*args, **kwargs)
    special = _SPECIAL.get(name)
    if special and (result := special(name, *args, **kwargs)) is not NotImplemented:
        return result
    if any(isinstance(leaf, Number) for leaf in leaves):
        tensors = [getattr(x, "values", x) if isinstance(x, Selection) else x for x in leaves]
        weak = partial(_weak, name, [x for x in tensors if isinstance(x, Tensor)])
        args, kwargs = _each(weak, args), {key: _each(weak, one) for key, one in kwargs.items()}
    if any(isinstance(leaf, Selection) for leaf in leaves):
        return on_selections(function, name, args, kwargs)
    if name in _READS:
        refuse(READS_VALUE)
        return function(torch.ones(args[0].shape, dtype=args[0].dtype), *args[1:], **kwargs)
    if name in ("clamp", "clip"):
        args, kwargs = _one_kind_of_bounds(args, kwargs)
    if run.playing is not None or run.path.mask is not None:
        args, kwargs = _harmless(name, list(args), dict(kwargs))
    try:
        return function(*args, **kwargs)
    except RuntimeError as error:
        if "calling .item()" in str(error):
            raise RefusalError(READS_VALUE) from error
        raise
    except FusionError as error:
        if str(error).startswith("Python reads"):
            raise RefusalError(READS_VALUE) from error
        if not noted(str(error)):
            raise
    with _disable_current_modes():
        return function(*_each(_example, args), **{k: _example(x) for k, x in kwargs.items()})


def _example(value: Any) -> Any:
    """A copy that the tracer does not know."""
    return value.clone() if isinstance(value, Tensor) else value


def _weak(name: str, tensors: list[Tensor], value: Any) -> Any:
    """A Python number takes the dtype of the tensors next to it."""
    if not isinstance(value, Number):
        return value
    dtypes = [x.dtype for x in tensors if kind_of(x) is value.kind]
    if not dtypes or (value.kind is int and name.strip("_") in _WIDE):
        return as_tensor(value)
    return as_tensor(value, reduce(torch.promote_types, dtypes))


def _one_kind_of_bounds(args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    if not any(isinstance(bound, Tensor) for bound in (*args[1:], *kwargs.values())):
        return args, kwargs

    def bound(value: Any) -> Any:
        return (
            torch.full_like(args[0], value, dtype=torch.result_type(args[0], value))
            if is_number(value)
            else value
        )

    return _each(bound, args), {key: bound(one) for key, one in kwargs.items()}


def _harmless(name: str, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """So that the op cannot fail in an episode in which plain Python would not run it."""
    run = now()

    def replace(place: int, keyword: str, instead: Callable[[Tensor], Any]) -> None:
        def safe(one: Any) -> Any:
            other = instead(one) if isinstance(one, Tensor) else None
            return one if other is None else run.harmless(one, other)

        if place < len(args):
            args[place] = _each(safe, args[place])
        elif keyword in kwargs:
            kwargs[keyword] = _each(safe, kwargs[keyword])

    if name in _INDEX_AT:
        replace(_INDEX_AT[name], "index", lambda x: 0 if kind_of(x) is int else None)
    elif name in _DIVISIONS or name in ("__rfloordiv__", "__rmod__"):
        replace(int(name in _DIVISIONS), "other", lambda x: 1 if kind_of(x) is int else None)
    elif name in _INVERSIONS:
        replace(0, "A", lambda x: torch.eye(x.shape[-1], dtype=x.dtype, device=x.device))
    return args, kwargs


def _stacked(data: Any, dtype: torch.dtype | None) -> Tensor:
    """`torch.tensor(data)`."""

    def own(leaf: Any) -> torch.dtype:
        return (as_tensor(leaf) if _varies(leaf) else torch.as_tensor(leaf)).dtype

    dtype = dtype or reduce(torch.promote_types, map(own, _leaves(data)))
    if not isinstance(data, list | tuple):
        return as_tensor(data, dtype).clone()

    def entry(part: Any) -> Tensor:
        if isinstance(part, Tensor) and part.numel() != 1:
            raise ValueError("only one element tensors can be converted to Python scalars")
        return (
            _stacked(part, dtype).reshape(()) if isinstance(part, Tensor) else _stacked(part, dtype)
        )

    return torch.stack([entry(part) for part in data])


def _tensor(name: str, *args: Any, dtype: torch.dtype | None = None, **kwargs: Any) -> Any:
    data = kwargs.get("data", args[name == "new_tensor"] if args else None)
    if isinstance(data, Tensor) and name.startswith("as"):
        return NotImplemented
    dtype = dtype or (args[0].dtype if name == "new_tensor" else None)
    return _stacked(data, dtype) if any(map(_varies, _leaves(data))) else NotImplemented


def _full(name: str, *args: Any, **kwargs: Any) -> Any:
    *rest, value = (*args, kwargs.pop("fill_value")) if "fill_value" in kwargs else args
    if not _varies(value):
        return NotImplemented
    if name == "full" and kwargs.get("dtype") is None:
        kwargs["dtype"] = as_tensor(number(value)).dtype
    return assigned(_FULL[name](*rest, **kwargs), (), value, None)  # type: ignore[operator]


def _masked_fill(name: str, tensor: Any, mask: Any, value: Any) -> Any:
    if not _varies(value):
        return NotImplemented
    return torch.where(mask, as_tensor(value, tensor.dtype), tensor)


def _to_list(name: str, tensor: Any) -> Any:
    tensor = tensor.whole() if isinstance(tensor, Selection) else tensor
    return now().made([_to_list(name, row) for row in tensor]) if tensor.dim() else number(tensor)


def _roll(name: str, tensor: Tensor, shifts: Any, dims: Any = None) -> Any:
    if not _varies(shifts):
        return NotImplemented
    table, axis = (tensor.flatten(), 0) if dims is None else (tensor, dims)
    places = torch.arange(table.shape[axis], device=table.device) - as_tensor(shifts)
    return table.index_select(axis, places % len(places)).reshape(tensor.shape)


def _rot90(name: str, tensor: Tensor, k: Any = 1, dims: Any = (0, 1)) -> Any:
    if not _varies(k):
        return NotImplemented
    return lookup([tensor.rot90(turns, dims) for turns in range(4)], as_tensor(k, torch.int64) % 4)


def _nonzero(name: str, tensor: Any, *others: Any, as_tuple: bool = False, **kwargs: Any) -> Any:
    if others or kwargs or not (isinstance(tensor, Tensor) and tensor.dim()):
        return NotImplemented
    axes = (torch.arange(size, device=tensor.device) for size in tensor.shape)
    columns = [grid.flatten() for grid in torch.meshgrid(*axes, indexing="ij")]
    masks = {0: (mask := tensor != 0).flatten()}
    if as_tuple or name == "where":
        return tuple(Positions(one, masks, mask, axis) for axis, one in enumerate(columns))
    return Selection(torch.stack(columns, 1), masks)


_SPECIAL: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("tensor", "as_tensor", "asarray", "new_tensor"), _tensor),
    **dict.fromkeys(_FULL, _full),
    "masked_fill": _masked_fill,
    "roll": _roll,
    "rot90": _rot90,
    **dict.fromkeys(("nonzero", "argwhere", "where"), _nonzero),
    "__deepcopy__": lambda name, tensor, memo: tensor.clone(),
    "tolist": _to_list,
    "item": lambda name, tensor: number(tensor.only() if isinstance(tensor, Selection) else tensor),
    "equal": lambda name, a, b: a.shape == b.shape and Number((a == b).all()),
    "allclose": lambda name, *args, **kwargs: Number(torch.isclose(*args, **kwargs).all()),
}
