"""Builds Triton kernels for an H100, with no GPU. The interpreter must be off, so it runs apart."""

import json
import os
import subprocess
import sys


def assert_builds(targets):
    """Each `TritonTarget` becomes a cubin for sm_90."""
    jobs = [(target.source, target.signature, target.options) for target in targets]
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    build = subprocess.run(
        [sys.executable, "-P", __file__],
        input=json.dumps(jobs),
        env=environment,
        capture_output=True,
        text=True,
    )
    assert build.returncode == 0, build.stderr[-4000:]
    assert build.stdout.split() == ["ELF"] * len(jobs)


if __name__ == "__main__":
    import runpy
    import tempfile

    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    for source, signature, options in json.load(sys.stdin):
        with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
            print(source, file=file, flush=True)
            function = ASTSource(runpy.run_path(file.name)["episode"], signature)
            kernel = triton.compile(function, GPUTarget("cuda", 90, 32), options)
        print(kernel.asm["cubin"][1:4].decode())
