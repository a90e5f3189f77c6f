"""The most float32 operations that the device can do in a second."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import llvmlite.binding as llvm
import torch

from neuroevo.compiler.cpu.processor import host
from scripts.benchmark.jobs import Reading, cores
from scripts.benchmark.probes.timing import Read, median_seconds, repeated

SIDE = 8192
ROUNDS = 30_000_000
CHAINS = 12  # enough to hide a multiply-add's latency, and few enough to stay in registers


def peak(device: str) -> Read:
    return _multiply_adds() if device == "cpu" else _matrix_product(device)


def _matrix_product(device: str) -> Read:
    matrix = torch.rand(SIDE, SIDE, device=device)
    matrix.mm(matrix)
    return lambda: {"operations": 2 * SIDE**3 / median_seconds(lambda: matrix.mm(matrix))}


def _multiply_adds() -> Read:
    """A loop of nothing else on each core. A BLAS may reach only a third of that."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor = host()
    lanes = processor.lanes
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=processor.name, features=processor.features
    )
    library = llvm.create_mcjit_compiler(llvm.parse_assembly(_loop(lanes)), machine)

    def read() -> Reading:
        spin = ctypes.CFUNCTYPE(None)(library.get_function_address("spin"))
        with ThreadPoolExecutor(cores()) as pool:
            runs = repeated(lambda: list(pool.map(lambda _: spin(), range(cores()))), 3, 99)
        seconds = min(took for took, _ in runs)  # on shared cores, a median falls below our kernels
        return {"operations": 2 * lanes * CHAINS * ROUNDS * cores() / seconds}

    return read


def _loop(lanes: int) -> str:
    """Volatile loads and stores keep LLVM from merging the chains or dropping them."""
    vector, fma = f"<{lanes} x float>", f"@llvm.fmuladd.v{lanes}f32"

    def each(line: str) -> str:
        return "\n".join(line.replace("#", str(n)) for n in range(CHAINS))

    return f"""
        declare {vector} {fma}({vector}, {vector}, {vector})
        define void @spin() {{
        start:
          %cell = alloca {vector}
          store volatile {vector} zeroinitializer, ptr %cell
          {each(f"%first# = load volatile {vector}, ptr %cell")}
          br label %round
        round:
          %count = phi i64 [0, %start], [%next, %round]
          {each(f"%x# = phi {vector} [%first#, %start], [%y#, %round]")}
          {each(f"%y# = call {vector} {fma}({vector} %x#, {vector} %x#, {vector} %x#)")}
          %next = add i64 %count, 1
          %more = icmp ult i64 %next, {ROUNDS}
          br i1 %more, label %round, label %end
        end:
          {each(f"store volatile {vector} %y#, ptr %cell")}
          ret void
        }}"""
