"""Compiles a program for this processor, and runs it on every core."""

import threading
from collections.abc import Iterator, Sequence

import llvmlite.binding as llvm
import numba
import numpy as np
import torch
from llvmlite import ir
from numba.extending import intrinsic
from torch import Tensor

from neuroevo.engines.fused import cache
from neuroevo.engines.fused.cpu.assembly import Assembly
from neuroevo.engines.fused.cpu.loops import Loops
from neuroevo.engines.fused.cpu.memory import Memory
from neuroevo.engines.fused.program import Program

# The table that threads share: the next job, then on a cache line of their own the number of
# jobs, the number of columns, and each argument's address and strides in bytes.
_HEADER = 16
_WORKER = """
define void @work(ptr %table, ptr %scratch) {{
start:
  br label %claim
claim:
  %job = atomicrmw add ptr %table, i64 1 monotonic
{fields}
  %left = icmp slt i64 %job, %field0
  br i1 %left, label %play, label %done
play:
  %row = udiv i64 %job, %field1
  %column = urem i64 %job, %field1
{addresses}
  call void @episode(ptr %scratch{arguments})
  br label %claim
done:
  ret void
}}
"""
_FIELD = """  %place{n} = getelementptr i64, ptr %table, i64 {place}
  %field{n} = load i64, ptr %place{n}"""
_ADDRESS = """  %down{n} = mul i64 {row}, %field{row_stride}
  %along{n} = mul i64 %column, %field{column_stride}
  %offset{n} = add i64 %down{n}, %along{n}
  %base{n} = inttoptr i64 %field{base} to ptr
  %argument{n} = getelementptr i8, ptr %base{n}, i64 %offset{n}"""
_launching = threading.Lock()  # Numba's own thread pool takes one caller at a time


class CpuTarget:
    def __init__(self, program: Program) -> None:
        features = llvm.get_host_cpu_features()
        self.source, self._scratch_bytes = _module(program, features.get("avx512f", False))
        threads = torch.get_num_threads()
        self._threads = min(threads, numba.get_num_threads())
        torch.set_num_threads(threads)  # starting Numba's pool resets the count that they share
        self._library = _load(self.source, features.flatten())
        self._address = self._library.get_function_address("work")

    def launch(self, rows: int, columns: int, arguments: Sequence[Tensor]) -> None:
        fields = [rows * columns, columns]
        for tensor in arguments:
            strides = tensor.stride()[:2]
            fields += [tensor.data_ptr(), *(stride * tensor.element_size() for stride in strides)]
        table = np.array([0] * _HEADER + fields, dtype=np.int64)
        threads = min(self._threads, rows * columns)
        scratch = torch.empty(threads, self._scratch_bytes, dtype=torch.uint8, device="cpu")
        with _launching:
            _work_in_parallel(
                self._address, table.ctypes.data, scratch.data_ptr(), self._scratch_bytes, threads
            )


@intrinsic
def _call(typing: object, address: object, table: object, scratch: object) -> tuple:
    def emit(context: object, builder: ir.IRBuilder, signature: object, values: Sequence) -> None:
        pointer = ir.IntType(8).as_pointer()
        work = ir.FunctionType(ir.VoidType(), [pointer, pointer]).as_pointer()
        arguments = [builder.inttoptr(value, pointer) for value in values[1:]]
        builder.call(builder.inttoptr(values[0], work), arguments)

    return numba.void(address, table, scratch), emit


@numba.njit(parallel=True, nogil=True, cache=True)
def _work_in_parallel(address: int, table: int, scratch: int, stride: int, threads: int) -> None:
    # Episodes differ in length, so each thread claims one job after another.
    for thread in numba.prange(threads):
        _call(address, table, scratch + np.int64(thread) * stride)


def _module(program: Program, can_permute: bool) -> tuple[str, int]:
    """The program as LLVM source, and the bytes of scratch memory that a thread needs."""
    assembly = Assembly()
    memory = Memory(assembly, program, can_permute)
    Loops(assembly, memory).block(program.body)
    numbers = range(len(program.arguments))
    parameters = "".join(f", ptr noalias %argument{n}" for n in numbers)
    worker = _WORKER.format(
        fields="\n".join(
            _FIELD.format(n=n, place=_HEADER + n) for n in range(2 + 3 * len(numbers))
        ),
        addresses="\n".join(_addresses(program)),
        arguments="".join(f", ptr %argument{n}" for n in numbers),
    )
    lines = [
        *assembly.declarations,
        f"define internal void @episode(ptr noalias %scratch{parameters}) #0 {{",
        *assembly.allocations,
        *assembly.lines,
        "ret void\n}",
        'attributes #0 = { noinline nounwind "prefer-vector-width"="512" }',
        worker,
    ]
    return "\n".join(lines), memory.scratch_bytes


def _addresses(program: Program) -> Iterator[str]:
    numbers = {buffer: n for n, buffer in enumerate(program.arguments)}
    for buffer in sorted(numbers, key=program.picks.__contains__):
        n, row = numbers[buffer], "%row"
        if buffer in program.picks:
            row = f"%row{n}"
            yield f"  {row} = load i64, ptr %argument{numbers[program.picks[buffer]]}"
        fields = {"base": 2 + 3 * n, "row_stride": 3 + 3 * n, "column_stride": 4 + 3 * n}
        yield _ADDRESS.format(n=n, row=row, **fields)


def _load(source: str, features: str) -> llvm.ExecutionEngine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, processor = llvm.get_process_triple(), llvm.get_host_cpu_name()
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu=processor, features=features, opt=3, codemodel="jitdefault", jit=True
    )
    path = cache.entry(f"{llvm.llvm_version_info} {triple} {processor} {features} {source}", ".o")
    if (code := cache.read(path)) is None:
        module = llvm.parse_assembly(source)
        module.triple, module.data_layout = triple, str(machine.target_data)
        module.verify()
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = tuning.slp_vectorization = False  # it is vector code already
        passes = llvm.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
        code = machine.emit_object(module)
        cache.write(path, code)
    library = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    library.add_object_file(llvm.ObjectFileRef.from_data(code))
    library.finalize_object()
    return library
