"""Builds Triton kernels for an H100 with no GPU, and runs their PTX on the CPU.

A build needs the interpreter off, so it happens in another process, which runs this file.
"""

import atexit
import json
import os
import re
import subprocess
import sys
import tempfile
from functools import cache
from typing import NamedTuple

INSTRUCTION_BYTES = 16


class Usage(NamedTuple):
    """What a build's machine code takes."""

    registers: int  # of each thread
    spilt_bytes: int  # likewise
    instructions: int  # in the code, however often they run


class Simulated:
    """Stands in for a `TritonTarget`'s function. Triton's own launch code asks for the build."""

    def __init__(self, target):
        self.source = target.source
        self.builds = {}  # by Triton's hash
        self.usage = None  # of the last one

    def __getitem__(self, grid):
        return lambda *values, **options: self._launch(grid[0], values, options)

    def _launch(self, programs, values, options):
        from neuroevo.compiler.gpu.parting import PART, stay_apart
        from tests.compiler.ptx import Program

        given = [v if isinstance(v, int) else (str(v.dtype), v.data_ptr()) for v in values]
        name, ptx, usage = _build(self.source, given, options)
        self.usage = Usage(*usage)
        if name not in self.builds:
            assert PART not in ptx or stay_apart(ptx), "warps that have parted depend on each other"
            self.builds[name] = Program(ptx, options["num_warps"])
        storages = [value.untyped_storage() for value in values if not isinstance(value, int)]
        regions = [(own.data_ptr(), own.data_ptr() + own.nbytes()) for own in storages]
        parameters = [value if isinstance(value, int) else value[1] for value in given]
        for number in range(programs):
            self.builds[name].run(number, parameters, regions)


def _build(*request):
    print(json.dumps(request), file=_builder().stdin, flush=True)
    answer = json.loads(_builder().stdout.readline())
    assert not isinstance(answer, str), answer
    return answer


@cache
def _builder():
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([sys.executable, "-P", __file__], env=environment, **pipes)
    atexit.register(process.communicate)
    return process


def _usage(cubin, cuobjdump):
    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin)
        file.flush()
        dump = subprocess.check_output([cuobjdump, "-res-usage", "-elf", file.name], text=True)
    registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", dump).groups()
    size = re.search(r"^ *\w+ +\w+ +(\w+) .* PROGBITS .* \.text\.episode$", dump, re.M)[1]
    return Usage(int(registers), int(stack), int(size, 16) // INSTRUCTION_BYTES)


def _serve():
    import runpy
    import traceback
    from types import SimpleNamespace

    import triton
    from triton.backends.compiler import GPUTarget

    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", 90, 32),
        )
    )

    class Pointer:
        def __init__(self, dtype, address):
            self.dtype, self.data_ptr = dtype, lambda: address

    @cache
    def function(source):
        with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
            print(source, file=file, flush=True)
            return runpy.run_path(file.name)["episode"]

    answers, sys.stdout = sys.stdout, sys.stderr
    for source, given, options in map(json.loads, sys.stdin):
        values = [value if isinstance(value, int) else Pointer(*value) for value in given]
        try:
            kernel = function(source).run(*values, grid=(1,), warmup=True, **options)
            usage = _usage(kernel.asm["cubin"], triton.knobs.nvidia.cuobjdump.path)
            answer = kernel.hash, kernel.asm["ptx"], usage
        except Exception:
            answer = traceback.format_exc()[-4000:]
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
