"""Runs torch code once on example tensors, and lowers each op as it goes by."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from neuroevo.compiler.builder import Builder, Scope
from neuroevo.compiler.errors import FusionError
from neuroevo.compiler.ops import DECOMPOSITIONS, LOWERINGS, Call
from neuroevo.compiler.ops.missing import MissingOpError
from neuroevo.compiler.ops.shapes import strided
from neuroevo.compiler.value import Value

DTYPES = (
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float32, torch.float64),
)
_SHAPE_ONLY = (
    *("zeros_like", "ones_like", "full_like", "empty_like"),
    *("new_zeros", "new_ones", "new_full", "new_empty"),
)
READS_VALUES = (
    "Python reads a tensor's value (by `if`, `int()`, `.item()`, `.tolist()`, or `x[i]` with a "
    "0-d `i`); use branch, loop, take or put from envs_torch, or torch.where"
)
_WRITES_IN_PLACE = "an in-place write changes {}; use put from envs_torch, or torch.where"


@dataclass(frozen=True)
class _Binding:
    tensor: Tensor  # held, so that its id stays its own
    value: Value
    owner: Scope | None  # the scope that may write it in place
    version: int


class Tracer(TorchDispatchMode):
    """An op with no traced argument simply runs, and its result is a constant."""

    def __init__(self) -> None:
        super().__init__()
        self.builder = Builder()
        self._bindings: dict[int, _Binding] = {}
        self._versions: Counter[int] = Counter()  # in-place writes, by storage
        self._traced: set[int] = set()  # storages
        self._made: dict[int, tuple[Scope, Tensor]] = {}  # constants, by storage
        self._dry_scope: Scope | None = None

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which spares importing torch.compile

    def fresh(self, example: Tensor, value: Value) -> Tensor:
        """A new, read-only tensor that stands for `value`."""
        _require_dtype(example)
        with torch._C._DisableTorchDispatch():
            tensor = example.clone(memory_format=torch.contiguous_format)
        self._bind(tensor, value, owner=None)
        return tensor

    @contextmanager
    def dry_run(self) -> Iterator[None]:
        """Within it, ops run on the examples and are not lowered. Their results die with it."""
        with self.builder.scope():
            self._dry_scope = self.builder.scopes[-1]
            try:
                yield
            finally:
                self._dry_scope = None

    def is_traced(self, leaf: object) -> bool:
        return isinstance(leaf, Tensor) and id(torch.func.debug_unwrap(leaf)) in self._bindings

    def value(self, tensor: Tensor) -> Value:
        if binding := self._binding(tensor):
            return binding.value
        _require_dtype(tensor)
        with torch._C._DisableTorchDispatch():
            return self.builder.constant(tensor)

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise FusionError(f"{op} is not reproducible; draw from envs_torch.random with a key")
        name = op.overloadpacket.__name__
        if name == "_assert_async":
            return self._assert(*args, **kwargs)
        if name == "_linalg_check_errors":  # an assertion too
            return self._decompose(DECOMPOSITIONS[name], args, kwargs)
        tensors = _tensors([*args, *kwargs.values()])
        if name in _SHAPE_ONLY or not any(self._binding(tensor) for tensor in tensors):
            return self._run_constant(op, name, args, kwargs)
        if name in ("_local_scalar_dense", "equal", "is_nonzero"):
            raise FusionError(READS_VALUES)
        if self._dry_scope:
            return self._run_dry(op, args, kwargs)
        composite = torch._C.DispatchKey.CompositeImplicitAutograd
        # The op's own test also counts Python kernels, on which `_op_dk` crashes.
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), composite):
            with self:
                return op._op_dk(composite, *args, **kwargs)
        if op._schema.is_mutable:
            return self._write_in_place(op, name, args, kwargs)
        if op.is_view and name != "as_strided" and op._overloadname != "dtype":
            return self._view(op, args, kwargs)
        for key in (f"{name}.{op._overloadname}", name):
            if key in DECOMPOSITIONS:
                return self._decompose(DECOMPOSITIONS[key], args, kwargs)
            if key in LOWERINGS:
                return self._lower(LOWERINGS[key], _example(op, args, kwargs), args, kwargs)
        # torch resizes integer pictures in fixed point, and its decompositions do not.
        inexact = "upsample_bi" in name and not args[0].is_floating_point()
        if op in decomposition_table and op.namespace == "aten" and not inexact:
            # The op that the author wrote makes the better message.
            with suppress(FusionError, TypeError):
                result = self._decompose(decomposition_table[op], args, kwargs)
                if result is not NotImplemented:
                    return result
        raise MissingOpError(str(op))

    def _assert(self, test: Tensor, assert_msg: str = "an assertion fails") -> None:
        """A guard, even on a constant: no episode may ever take the branch that it is in."""
        if test.numel() != 1:
            raise FusionError("the test of an assertion must be one value; use .all()")
        if not self._dry_scope:
            (holds,) = self.value(test).parts.values()
            self.builder.guard(~holds.to(torch.bool), assert_msg)

    def _run_constant(self, op: OpOverload, name: str, args: Any, kwargs: Any) -> Any:
        if op._schema.is_mutable and name.endswith("_"):
            self._require_writable(args[0])
        result = op(*args, **kwargs)
        if name == "lift_fresh" or not (op.is_view or op._schema.is_mutable):
            for tensor in _tensors(result):
                self._made[_storage(tensor)] = self.builder.scopes[-1], tensor
        return result

    def _run_dry(self, op: OpOverload, args: Any, kwargs: Any) -> Any:
        # Nothing that depends on the examples may leave as a number, or in a constant.
        if op._schema.is_mutable and ("out" in kwargs or not self._binding(args[0])):
            raise FusionError(_WRITES_IN_PLACE.format("a constant"))
        result = _example(op, args, kwargs)
        if not (tensors := _tensors(result)):
            raise FusionError(READS_VALUES)
        for tensor in tensors:
            if id(tensor) not in self._bindings:
                self._bind(tensor, Value(tuple(tensor.shape), tensor.dtype, {}), self._dry_scope)
        return result

    def _require_writable(self, tensor: Tensor) -> None:
        binding = self._binding(tensor)
        owner = binding.owner if binding else self._made.get(_storage(tensor), [None])[0]
        if owner is not self.builder.scopes[-1]:
            raise FusionError(_WRITES_IN_PLACE.format("a tensor that was passed in"))

    def _lower(self, lowering: Callable[..., Any], result: Any, args: Any, kwargs: Any) -> Any:
        results = _tensors(result)
        _require_dtype(results[0])
        call = Call(self.builder, tuple(results[0].shape), results[0].dtype)
        named = {name: self._values(argument) for name, argument in kwargs.items()}
        lowered = lowering(call, *self._values(args), **named)
        values = [lowered] if isinstance(lowered, Value) else lowered
        for tensor, value in zip(results, values, strict=True):
            self._bind(tensor, value, self.builder.scopes[-1])
        return result

    def _values(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return list(map(self._values, argument))
        return self.value(argument) if isinstance(argument, Tensor) else argument

    def _decompose(self, decomposition: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        with self:
            result = decomposition(*args, **kwargs)
            # Like the op that it stands for, it returns new tensors.
            return tree_map_only(
                Tensor, lambda x: x.clone(memory_format=torch.contiguous_format), result
            )

    def _view(self, op: OpOverload, args: Any, kwargs: Any) -> Any:
        source = self._bindings[id(args[0])]
        layouts = op(torch.empty(source.value.shape), *args[1:], **kwargs)
        result = op(*args, **kwargs)
        _require_dtype(_tensors([result, args[0]])[0])
        for tensor, layout in zip(_tensors(result), _tensors(layouts), strict=True):
            self._bind(tensor, strided(source.value, layout), source.owner)
        return result

    def _write_in_place(self, op: OpOverload, name: str, args: Any, kwargs: Any) -> Tensor:
        target = args[0]
        self._require_writable(target)
        pure_name = name.replace("__i", "__") if name.endswith("__") else name.removesuffix("_")
        pure = getattr(torch.ops.aten, pure_name, None)
        if pure is None or pure_name == name:
            raise MissingOpError(str(op))
        with self:
            result = pure(*args, **kwargs).to(target.dtype)
        value = self.value(result)
        if target.shape == result.shape:
            target.copy_(result)
            self._versions[_storage(target)] += 1
        else:  # such as squeeze_, which writes no element
            op(*args, **kwargs)
        self._bind(target, value, self.builder.scopes[-1])
        return target

    def _bind(self, tensor: Tensor, value: Value, owner: Scope | None) -> None:
        storage = _storage(tensor)
        self._traced.add(storage)
        self._bindings[id(tensor)] = _Binding(tensor, value, owner, self._versions[storage])

    def _binding(self, tensor: Tensor) -> _Binding | None:
        binding = self._bindings.get(id(tensor))
        version = binding.version if binding else 0
        if self._versions[_storage(tensor)] != version:
            raise FusionError(_WRITES_IN_PLACE.format("part of a tensor that is read later"))
        if not binding and _storage(tensor) in self._traced:
            raise FusionError("a tensor is rewrapped outside torch's ops, as by nn.Parameter")
        if binding and binding.owner and not any(binding.owner is s for s in self.builder.scopes):
            raise FusionError(
                "a tensor made inside a loop or branch is used without being returned"
            )
        return binding


def _example(op: OpOverload, args: Any, kwargs: Any) -> Any:
    """A result of the right shape. A bad index or divisor among the examples means nothing.

    They go down every branch, so only the kernel's guards can tell whether an episode has one.
    """
    try:
        return op(*args, **kwargs)
    except (IndexError, RuntimeError):
        for fill in (torch.zeros_like, torch.ones_like):
            with suppress(IndexError, RuntimeError):
                return op(*tree_map_only(Tensor, fill, args), **kwargs)
        raise


def _tensors(argument: Any) -> list[Tensor]:
    """Those in an op's argument or result. torch's own tree walk takes several times as long."""
    if isinstance(argument, list | tuple):
        return [tensor for part in argument for tensor in _tensors(part)]
    return [argument] if isinstance(argument, Tensor) else []


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage()._cdata


def _require_dtype(tensor: Tensor) -> None:
    if tensor.dtype not in DTYPES:
        raise FusionError(f"the fused engine has no {tensor.dtype}")
