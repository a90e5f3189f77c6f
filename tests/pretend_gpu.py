"""A GPU that is not there: CPU tensors that say they are on `cuda`, and obey its rules."""

from contextlib import contextmanager
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch
from weakref import WeakSet

import torch
from torch import Tensor
from torch._C._functorch import get_unwrapped, is_functorch_wrapped_tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _device
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from neuroevo.compiler import kernel
from neuroevo.engines import hardware

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
_storages = WeakSet()
_made_for = []  # the device that the factory now running was asked for
_counting = []
_FROM_DATA = torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor


def _storage(tensor):
    while is_functorch_wrapped_tensor(tensor):
        tensor = get_unwrapped(tensor)
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage()


def on_gpu(tensor):
    return _storage(tensor) in _storages


def regions():
    """Where the GPU's memory lies."""
    return [(own.data_ptr(), own.data_ptr() + own.nbytes()) for own in _storages]


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _place(result, gpu):
    for tensor in _tensors(result):
        (_storages.add if gpu else _storages.discard)(_storage(tensor))
    return result


class Copies(NamedTuple):
    """The bytes of each copy that a real GPU would have made."""

    up: list[int]
    down: list[int]


@contextmanager
def counted_copies():
    _counting.append(Copies([], []))
    try:
        yield _counting[-1]
    finally:
        _counting.pop()


def _count(tensor, to_gpu):
    for copies in _counting:
        (copies.up if to_gpu else copies.down).append(8 if tensor is None else tensor.nbytes)


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.pretended = torch.device(device)
        return generator

    def __init__(self, device="cpu"):
        pass

    device = property(lambda self: self.pretended)


class _Names(TorchFunctionMode):
    """Turns the name of the GPU into a mark on a tensor's storage, and back."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        owner = getattr(function, "__self__", None)
        if owner in (Tensor.device, Tensor.is_cuda, Tensor.is_cpu) and on_gpu(args[0]):
            return self.device if owner is Tensor.device else owner is Tensor.is_cuda
        if function in (Tensor.numpy, Tensor.__array__) and on_gpu(args[0]):
            assert kwargs.get("force"), "NumPy cannot read a tensor on the GPU"
            return function(_moved(args[0], False), **kwargs)
        if function is Tensor.tolist and on_gpu(args[0]):
            _count(args[0], False)
        if function is Tensor.cpu:
            return _moved(args[0], False)
        if function is Tensor.to:
            copy = kwargs.pop("copy", False)
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            like = _tensors(args[1:])
            if like or (device and device.type != "meta"):
                gpu = on_gpu(like[0]) if like else device.type == "cuda"
                return _moved(args[0].to(dtype or args[0].dtype, copy=copy), gpu)
            return function(*args, **kwargs, copy=copy)
        if function in _device._device_constructors() and kwargs.get("device") is None:
            kwargs["device"] = _device.CURRENT_DEVICE
        if generator := kwargs.get("generator"):
            given = _tensors((args, kwargs))
            device = kwargs.get("device") or (CUDA if any(map(on_gpu, given)) else CPU)
            assert generator.device.type == torch.device(device).type, "another device's generator"
        if kwargs.get("device") is None or torch.device(kwargs["device"]).type == "meta":
            gpu = function is Tensor.new_tensor and on_gpu(args[0])
            return _moved(function(*args, **kwargs), True) if gpu else function(*args, **kwargs)
        gpu = torch.device(kwargs["device"]).type == "cuda"
        _made_for.append(gpu)
        try:
            result = function(*args, **kwargs | {"device": CPU})
        finally:
            _made_for.pop()
        return _moved(result, gpu, function in _FROM_DATA) if isinstance(result, Tensor) else result


def _moved(tensor, gpu, copied=True):
    if on_gpu(tensor) == gpu:
        return tensor
    if copied:
        _count(tensor, gpu)
    return _place(tensor.clone(), gpu)


class _Rules(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        tensors = _tensors((args, kwargs))
        gpu = _made_for[-1] if _made_for else any(map(on_gpu, tensors))
        if gpu and name in ("_local_scalar_dense", "equal", "nonzero", "masked_select"):
            _count(None, False)  # a number, or the size of a result
        if name == "copy_":
            if on_gpu(args[0]) != on_gpu(args[1]):
                _count(args[1], on_gpu(args[0]))
            return op(*args, **kwargs)
        if name.lstrip("_").startswith("index") and isinstance(args[1], list) and on_gpu(args[0]):
            tensors = _tensors((args[0], args[2:]))  # indices may come from the CPU
            for index in _tensors(args[1]):
                if index.dim() and not on_gpu(index):
                    _count(index, True)
        # A CPU tensor with no axes counts as a number, unless it is written to or joined.
        numbers = name not in ("cat", "stack", "gather", "scatter", "index_select", "masked_select")
        strays = [t for t in tensors if not on_gpu(t) and (t.dim() or not numbers)]
        strays += [args[0]] if name.endswith("_") and tensors and not on_gpu(args[0]) else []
        assert _made_for or not (gpu and strays), f"{op} mixes the CPU and the GPU"
        result = op(*args, **kwargs)
        return _place(result, True) if gpu and not _made_for else result


@contextmanager
def pretend_tensors(index=0):
    with (
        patch.object(torch, "Generator", _Generator),
        patch("torch.cuda.get_device_properties", lambda _: SimpleNamespace(total_memory=2**36)),
        _Names(torch.device("cuda", index)),
        _Rules(),
    ):
        yield


@contextmanager
def pretend_gpu():
    """Kernels are built for the CPU, but take and give only tensors that are on the GPU."""
    build = kernel._build

    def build_for_cpu(name, program, device):
        target = build(kernel.target_for(CPU), program, CPU)
        launch = target.launch

        def checked(rows, columns, arguments):
            assert all(on_gpu(tensor) == (name == "triton") for tensor in arguments)
            launch(rows, columns, arguments)

        target.launch = checked
        return target

    with (
        patch.object(kernel, "_build", build_for_cpu),
        patch.object(hardware, "gpu_problem", lambda device: None),
        pretend_tensors(),
    ):
        yield
