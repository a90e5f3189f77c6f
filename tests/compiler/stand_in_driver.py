"""A `libcuda.so.1` with no card behind it, under Triton's real driver and launcher.

Each of its functions calls back into Python, and a launch runs in the PTX simulator. It needs the
interpreter off, and stays loaded, so it belongs in a process of its own.
"""

import ctypes
import os
import re
import subprocess
from collections import Counter
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch

from tests import pretend_gpu
from tests.compiler.ptx import Program

INVALID_VALUE, INVALID_IMAGE, LAUNCH_FAILED = 1, 200, 719
ERRORS = {
    INVALID_VALUE: b"invalid argument",
    INVALID_IMAGE: b"device kernel image is invalid",
    LAUNCH_FAILED: b"unspecified launch failure",
}
Hook = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, *[ctypes.c_uint64] * 4)


def _at(address, kind=ctypes.c_uint64):
    return kind.from_address(address)


class Driver:
    """`spoil(name, nth)` may give an error for a call, or "skip" to have it do nothing."""

    def __init__(self, folder):
        source = Path(find_spec("triton").origin).parent / "backends/nvidia"
        text = "".join((source / name).read_text() for name in ("driver.c", "driver.py"))
        names = set(re.findall(r"\bcu[A-Z][A-Za-z0-9]+", text))
        lines = ["int (*hook)(const char *, long, long, long, long);"]
        for name in (name + version for name in names for version in ("", "_v2")):
            call = f'hook("{name.removesuffix("_v2")}", a, b, c, d)'
            lines.append(f"int {name}(long a, long b, long c, long d) {{ return {call}; }}")
        library = folder / "libcuda.so.1"
        build = "cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", library
        subprocess.run(build, input="\n".join(lines), text=True, check=True)
        os.environ.update(
            TRITON_INTERPRET="0", TRITON_LIBCUDA_PATH=str(folder), TRITON_CACHE_DIR=str(folder)
        )
        self._hook = Hook(self._call)
        ctypes.c_void_p.in_dll(ctypes.CDLL(library), "hook").value = ctypes.cast(
            self._hook, ctypes.c_void_p
        ).value
        self._texts, self._programs, self.current = [], {}, 0
        self.spoil = None

    @contextmanager
    def installed(self, index=0, spoil=lambda name, nth: 0):
        """With two cards, of which the pretended tensors lie on the one at `index`."""
        import triton
        from triton.backends.nvidia.driver import CudaDriver

        @contextmanager
        def on(device):
            before, self.current = self.current, device.index or 0
            yield
            self.current = before

        def loading(module, function, name, files, digest):
            self._texts.append(Path(files[f"{name}.ptx"]).read_text())

        def capability(device=None):
            self.asked_about.add(self.current if device is None else device)
            return 9, 0

        self.spoil, self.calls, self.asked_about = spoil, Counter(), set()
        cards = {
            "is_available": lambda: True,
            "device_count": lambda: 2,
            "device": on,
            "current_device": lambda: self.current,
            "get_device_capability": capability,
            "current_stream": lambda *_: SimpleNamespace(cuda_stream=0, query=lambda: True),
        }
        with (
            patch.multiple(torch.cuda, **cards),
            patch.object(triton.knobs.runtime, "kernel_load_start_hook", loading),
            pretend_gpu.pretend_tensors(index),
        ):
            driver = CudaDriver()
            driver.get_current_stream = lambda device: 0
            triton.runtime.driver.set_active(driver)
            yield self

    def _call(self, name, *words):
        name = name.decode()
        self.calls[name] += 1
        if spoilt := self.spoil(name, self.calls[name]):
            return 0 if spoilt == "skip" else spoilt
        try:
            return getattr(self, name, lambda *_: 0)(*words) or 0
        except AssertionError:
            return LAUNCH_FAILED

    def cuGetErrorString(self, code, text, *_):
        _at(text, ctypes.c_char_p).value = ERRORS[code % 2**32]

    def cuCtxGetCurrent(self, context, *_):
        _at(context).value = 1

    def cuDeviceGetAttribute(self, value, *_):
        _at(value, ctypes.c_int).value = 227 * 1024

    def cuFuncGetAttribute(self, value, *_):
        _at(value, ctypes.c_int).value = 1024

    def cuModuleLoadData(self, module, image, *_):
        _at(module).value = len(self._texts)
        return INVALID_IMAGE * (ctypes.string_at(image, 4) != b"\x7fELF")

    def cuModuleGetFunction(self, function, module, *_):
        _at(function).value = module

    def cuPointerGetAttribute(self, value, attribute, pointer, _):
        _at(value).value = pointer
        return INVALID_VALUE * all(not a <= pointer <= b for a, b in pretend_gpu.regions())

    def cuLaunchKernelEx(self, config, function, parameters, _):
        programs, _, _, threads = _at(config, ctypes.c_uint * 4)
        ptx = self._texts[function - 1]
        if function not in self._programs:
            self._programs[function] = Program(ptx, threads // 32)
        count = len(re.findall(r"^\s*\.param ", ptx, re.MULTILINE))
        values = [_at(place).value for place in _at(parameters, ctypes.c_uint64 * count)]
        for number in range(programs):
            self._programs[function].run(number, values, pretend_gpu.regions())
