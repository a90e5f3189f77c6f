"""The kernel cache may be damaged, shared, full or read-only, and results stay right."""

import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from neuroevo.compiler import cache
from tests.compiler.targets import TARGETS, assert_fuses, needs_triton

DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "one bit": lambda content: content[:-50] + bytes([content[-50] ^ 1]) + content[-49:],
}
TRITON_BUILDS = """
import pathlib, sys, triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from neuroevo.compiler.gpu.cache import define

SOURCE = "import triton, triton.language as tl\\n@triton.jit\\ndef one(x):\\n tl.store(x, 1.0)\\n"
def build():
    function = ASTSource(define(SOURCE)["one"], {"x": "*fp32"})
    return triton.compile(function, GPUTarget("cuda", 90, 32)).asm["cubin"]
def files():
    return {p: p.stat().st_ino for p in pathlib.Path(sys.argv[1]).rglob("*") if p.is_file()}

first, stored = build(), files()
assert stored and build() == first and files() == stored
for path in stored:
    path.write_bytes(path.read_bytes()[:-20])
    assert build() == first, path
triton.knobs.cache.dir = str(path / "no folder")
assert build() == first
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROEVO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def assert_runs():
    assert_fuses(torch.cos, [(torch.randn(6),)], TARGETS[0])


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_entries_are_compiled_again(folder, damage):
    assert_runs()
    whole = {path: path.read_bytes() for path in folder.iterdir()}
    for path, content in whole.items():
        path.write_bytes(DAMAGE[damage](content))
    assert_runs()
    assert whole and all(map(cache.read, whole))


def test_an_entry_under_another_name_is_not_used(folder):
    cache.write(cache.entry("a", ".o"), b"code")
    assert cache.read(cache.entry("a", ".o").rename(cache.entry("b", ".o"))) is None


def test_a_cache_that_cannot_be_made_costs_only_time(folder):
    folder.touch()
    assert_runs()


def test_a_full_cache_costs_only_time(folder):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        assert_runs()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(folder.iterdir())


def test_writers_of_one_entry_never_show_a_reader_half_of_it(folder):
    path, versions = cache.entry("shared", ".o"), [bytes([n]) * 200_000 for n in range(4)]

    def write_and_read(content):
        cache.write(path, content)
        return cache.read(path)

    with ThreadPoolExecutor(4) as pool:
        assert all(seen in versions for seen in pool.map(write_and_read, versions * 25))


@needs_triton
def test_tritons_entries_are_checked_too(folder):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    build = subprocess.run(
        [sys.executable, "-c", TRITON_BUILDS, folder / "triton"],
        env=environment | {"TRITON_CACHE_DIR": str(folder / "triton")},
        capture_output=True,
        text=True,
    )
    assert build.returncode == 0, build.stderr[-4000:]
