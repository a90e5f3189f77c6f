"""Compiles a program for this processor, and runs it on every core."""

from collections.abc import Sequence
from pathlib import Path

import llvmlite.binding as llvm
import torch
from torch import Tensor

from neuroevo.compiler import cache
from neuroevo.compiler.cpu import threads
from neuroevo.compiler.cpu.plan import plan
from neuroevo.compiler.cpu.processor import Processor, host
from neuroevo.compiler.cpu.worker import Worker, instance_table
from neuroevo.compiler.program import Program


class CpuTarget:
    def __init__(self, program: Program) -> None:
        processor = host()
        self.plan = plan(program)
        worker = Worker(program, self.plan, processor)
        self.source, self._scratch_bytes = worker.source, worker.scratch_bytes
        self._library = _load(self.source, processor)
        self.entry = _entry(self.source, processor)
        self._work = threads.Work(self._library.get_function_address("work"))
        self._lead = threads.Lead(self._library.get_function_address("lead"))

    def launch(self, rows: int, columns: int, arguments: Sequence[Tensor]) -> None:
        count = max(1, min(torch.get_num_threads(), rows * columns))
        scratch = torch.empty(count, self._scratch_bytes, dtype=torch.uint8, device="cpu")
        threads.run(
            self._work, self._lead, instance_table(rows, columns, arguments, scratch), count
        )


def _entry(source: str, processor: Processor) -> Path:
    """Where the cache keeps the machine code."""
    machine = f"{llvm.get_process_triple()} {processor.name} {processor.features}"
    return cache.entry(f"{llvm.llvm_version_info} {machine} {source}", ".o")


def _load(source: str, processor: Processor) -> llvm.ExecutionEngine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, name, features = llvm.get_process_triple(), processor.name, processor.features
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu=name, features=features, opt=3, codemodel="jitdefault", jit=True
    )
    path = _entry(source, processor)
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
