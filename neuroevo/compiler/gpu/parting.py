"""Lets the warps of a program go their own ways, which Triton does not provide for.

It believes that all warps hold the same scalars, and copies of the same small blocks. Between
`warps_part` and `warps_meet` they do not. That is sound while no warp waits for another there, or
touches shared memory, and `stay_apart` checks both in the PTX that Triton has made.
"""

import re

PART, MEET = "// warps part", "// warps meet"

# For the module of a kernel. The interpreter is one warp, which takes every round.
FUNCTIONS = f"""
if triton.knobs.runtime.interpret:
    warp_number = warps_part = lambda: tl.full([], 0, tl.int32)
    warps_meet = lanes_meet = lambda: None
    other_warps = lambda: 0
else:

    @jit
    def assembly(text: tl.constexpr, pure: tl.constexpr):
        return tl.inline_asm_elementwise(text, "=r", [], tl.int32, pure, 1)

    @jit
    def warp_number():
        # The shuffle tells the assembler that a warp's lanes agree.
        lanes: tl.constexpr = "shfl.sync.idx.b32 $0, $0, 0, 31, -1;"
        return assembly("mov.u32 $0, %tid.x; shr.u32 $0, $0, 5; " + lanes, False)

    @jit
    def other_warps():
        return gl.num_warps() - 1

    @jit
    def warps_part():
        barrier()
        assembly("mov.u32 $0, 0; {PART}", False)
        return warp_number()

    @jit
    def warps_meet():
        assembly("mov.u32 $0, 0; {MEET}", False)
        barrier()

    @jit
    def lanes_meet():
        assembly("bar.warp.sync -1; mov.u32 $0, 0;", False)
"""
_TOGETHER = re.compile(
    r"\b(bar(?!\.warp)|m?barrier|ldmatrix|stmatrix|call|brx|ret|exit)\b|\.shared|global_smem"
)


def stay_apart(ptx: str) -> bool:
    """Whether every path from where the warps part leads to where they meet, and shares nothing."""
    lines = ptx.splitlines()
    labels = {m[1]: n for n, line in enumerate(lines) if (m := re.match(r"\s*([$\w]+):", line))}
    waiting, seen = [n for n, line in enumerate(lines) if PART in line], set()
    if not waiting:
        return False
    while waiting:
        if (place := waiting.pop()) in seen or MEET in lines[place]:
            continue
        seen.add(place)
        code = lines[place].partition("//")[0]
        if _TOGETHER.search(code):
            return False
        jump = re.search(r"(@\S+\s+)?\bbra(?:\.uni)?\s+([$\w]+)", code)
        waiting += [labels[jump[2]]] if jump else []
        waiting += [place + 1] if not jump or jump[1] else []
    return True
