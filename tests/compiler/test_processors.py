"""The CPU target fits its loops and lookups to the registers, and the results stay the same."""

import re

import llvmlite.binding as llvm
import pytest
import torch

from envs_torch import put, take
from neuroevo.compiler.cpu import target
from neuroevo.compiler.cpu.plan import plan
from neuroevo.compiler.cpu.processor import Processor, host
from neuroevo.compiler.cpu.worker import Worker
from tests.compiler.test_cpu import assert_grid_fuses, recurrent, repeat
from tests.compiler.test_masks import compiled

pytestmark = pytest.mark.skipif(not host().has("avx2"), reason="it stands in for narrower x86s")
NARROW = {
    "intel": Processor("haswell", "+sse2,+avx,+avx2,+fma"),
    "amd": Processor("znver1", "+sse2,+avx,+avx2,+fma,-sse4a,-clzero,-mwaitx,-sha"),
    "four lanes": Processor("nehalem", "+sse2,+sse4.2"),
}


def test_torchs_variable_holds_kernels_to_avx2(monkeypatch):
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", "avx2")
    assert (host().lanes, host().registers) == (8, 16)
    assert "avx512" not in host().features.replace("-avx512", "")


@pytest.mark.parametrize(
    ("name", "inputs", "units"),
    [("intel", 61, 40), ("amd", 33, 64), ("amd", 90, 100), ("four lanes", 33, 64)],
)
def test_products_give_the_same_bits_in_narrower_registers(name, inputs, units, monkeypatch):
    monkeypatch.setattr(target, "host", lambda: NARROW[name])
    torch.manual_seed(0)
    genomes = torch.randn(2, 1, inputs * units + 1) / inputs
    grid = genomes, torch.randn(1, 13, inputs).relu(), torch.randint(1, 4, (2, 13))
    kernel = assert_grid_fuses(recurrent(inputs, units), grid, rtol=1e-4, atol=1e-5)
    if NARROW[name].has("fma"):
        monkeypatch.undo()
        widest = compiled(recurrent(inputs, units), grid)
        torch.testing.assert_close(kernel(*grid), widest(*grid), rtol=0, atol=0)


def looks_around(board, places, steps):
    def body(step, carry):
        board, *_ = carry
        cells = (places * (step + 1)) % len(board)
        board = put(board, step, step)
        blocked = (take(board, cells) > step) | (cells == 3)
        both = take(board, cells) > take(board, cells.flip(0))
        odd = take(board % 2 == 1, cells.T)
        return (
            board,
            torch.where(blocked, cells, 999).amin(1),
            blocked ^ both,
            odd,
            take(board, cells),
        )

    return repeat(steps, body, body(steps * 0, (board,)))


def assert_looks_around(size, count):
    torch.manual_seed(size)
    places = torch.stack([torch.randperm(size * 2 + 99)[:count] for _ in range(3)]).int()
    places = places.view(1, 3, 6, -1)
    grid = torch.randint(4, (2, 1, size)).int(), places, torch.randint(4, (2, 3)).int()
    return assert_grid_fuses(looks_around, grid)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        *[("intel", 29), ("intel", 270), ("amd", 97), ("amd", 256)],
        *[("four lanes", 7), ("four lanes", 97)],
    ],
)
def test_lookups_and_tests_of_them_match_eager_in_narrower_registers(name, size, monkeypatch):
    monkeypatch.setattr(target, "host", lambda: NARROW[name])
    source = assert_looks_around(size, 78).target.source
    assert ("avx2.permd" in source) == NARROW[name].has("avx2")


def bounces(speeds, flags, places, steps):
    def body(step, carry):
        speeds, _ = carry
        return torch.where(speeds > step, -speeds, speeds), take(flags, (places + step) % 50)

    return repeat(steps, body, (speeds, places > 0))


@pytest.mark.parametrize("name", ["amd", "four lanes"])
def test_avx_neither_stores_under_a_mask_nor_loads_flags_one_by_one(name, monkeypatch):
    monkeypatch.setattr(target, "host", lambda: NARROW[name])
    torch.manual_seed(0)
    speeds, flags = 3 * torch.randn(2, 1, 600), torch.rand(2, 3, 50) > 0.5
    grid = speeds, flags, torch.randint(50, (1, 3, 30)).int(), torch.randint(1, 4, (2, 3))
    source = assert_grid_fuses(bounces, grid).target.source
    assert not re.search(r"masked\.load\.v\d+i8", source)
    machine = llvm.Target.from_default_triple().create_target_machine(
        NARROW[name].name, NARROW[name].features
    )
    assert not re.search(
        r"maskmov\w+\s+%\w+, %\w+, ", machine.emit_assembly(llvm.parse_assembly(source))
    )


def test_a_test_of_a_table_too_large_for_the_registers_matches_eager():
    assert_looks_around(545, 144)


def test_a_kernel_builds_for_neon():
    program = assert_looks_around(97, 30).trace.program
    neon = Processor("apple-m1", "+neon")
    assert (neon.lanes, neon.registers) == (4, 32)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("arm64-apple-darwin").create_target_machine(neon.name)
    module = llvm.parse_assembly(Worker(program, plan(program), neon).source)
    assert ".4s" in machine.emit_assembly(module)
