"""Hides AVX-512 from this process, on x86-64 Linux.

XLA's `max_isa` holds only the code that XLA generates. Its matrix products come from a library that
asks the processor itself, and has no such setting. So the kernel is told to trap that question, the
`cpuid` instruction, and a signal handler gives the answer less AVX-512 and its successors.
"""

import ctypes
import signal
from functools import cache

import llvmlite.binding as llvm

ARCH_PRCTL, ARCH_SET_CPUID, SA_SIGINFO = 158, 0x1012, 4
CPUID = b"\x0f\xa2"
RAX, RBX, RCX, RDX, RIP = 18, 16, 19, 17, 21  # among the words of a `ucontext_t`
# By leaf and subleaf, the bits to clear in eax, ebx, ecx and edx.
HIDDEN = {(7, 0): (0, 0xDC230000, 0x5842, 0x3C0010C), (7, 1): (0x200020, 0, 0, 0x80000)}
_SOURCE = """
define void @cpuid(i32 %leaf, i32 %subleaf, ptr %answer) {
  %all = call {i32, i32, i32, i32} asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"
    (i32 %leaf, i32 %subleaf)
  store {i32, i32, i32, i32} %all, ptr %answer
  ret void
}
"""
Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.c_uint64))
Cpuid = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_void_p)


class _Action(ctypes.Structure):
    _fields_ = (("handler", Handler), ("mask", ctypes.c_byte * 128), ("flags", ctypes.c_int64 * 2))


@cache  # which keeps the handler alive
def hide_avx512() -> object:
    """For this thread and those that it starts. Call it before a library first asks."""
    if not llvm.get_host_cpu_features().get("avx512f"):
        return None
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    machine = llvm.Target.from_default_triple().create_target_machine()
    library = llvm.create_mcjit_compiler(llvm.parse_assembly(_SOURCE), machine)
    cpuid, libc = Cpuid(library.get_function_address("cpuid")), ctypes.CDLL(None)

    def answer(number: int, details: int, context: ctypes.Array) -> None:
        if ctypes.string_at(context[RIP], len(CPUID)) != CPUID:
            libc.signal(number, None)  # a real fault, which now happens again and ends the process
            return
        question = context[RAX] & 0xFFFFFFFF, context[RCX] & 0xFFFFFFFF
        libc.syscall(ARCH_PRCTL, ARCH_SET_CPUID, 1)
        cpuid(*question, found := (ctypes.c_uint32 * 4)())
        libc.syscall(ARCH_PRCTL, ARCH_SET_CPUID, 0)
        hidden = HIDDEN.get(question, (0, 0, 0, 0))
        for register, value, bits in zip((RAX, RBX, RCX, RDX), found, hidden, strict=True):
            context[register] = value & ~bits
        context[RIP] += len(CPUID)

    action = _Action(Handler(answer), flags=(SA_SIGINFO, 0))
    libc.sigaction(signal.SIGSEGV, ctypes.byref(action), None)
    if libc.syscall(ARCH_PRCTL, ARCH_SET_CPUID, 0):
        raise RuntimeError("JAX cannot be held to AVX2, since this system cannot trap `cpuid`")
    return library, action
