"""Finds the buffers that hold the same in every slot, such as a loop's counter.

One copy of such a buffer serves all slots, so an index made from it is an ordinary index, and a
loop whose test is made from it needs no mask.
"""

from collections import defaultdict

from neuroevo.compiler.expr import Buffer
from neuroevo.compiler.program import (
    Block,
    If,
    Statement,
    Store,
    While,
    blocks,
    reads,
    writes,
    written_in,
)

Path = tuple[tuple[If | While, int], ...]  # the statements around one, and which block of each


def fixed_tables(constants: set[Buffer], precompute: Block) -> set[Buffer]:
    """The constants, and what `precompute` makes of them alone."""
    fixed = constants | written_in(precompute)
    while others := fixed & written_in([s for s in precompute if not reads(s) <= fixed]):
        fixed -= others
    return fixed


def uniform_scalars(
    body: Block, fixed: set[Buffer], outside: set[Buffer], jumps: set[Statement]
) -> set[Buffer]:
    """Those of the main loop's `body`. Each slot runs `jumps` alone, and `outside` is its own."""
    writers = defaultdict[Buffer, list[tuple[Statement, Path]]](list)
    readers = defaultdict[Buffer, set[Path]](set)

    def visit(block: Block, path: Path) -> None:
        for statement in block:
            for buffer in writes(statement):
                writers[buffer].append((statement, path))
            for buffer in reads(statement):
                inside = ((statement, 0),) if isinstance(statement, While) else ()
                readers[buffer].add(path + inside)
            if isinstance(statement, If | While):
                for side, inner in enumerate(blocks(statement)):
                    visit(inner, (*path, (statement, side)))

    def holds(buffer: Buffer) -> bool:
        (_, home), *later = writers[buffer]
        # It is set in one block, and may then be carried through one loop in that block.
        if later:
            (_, inner), *more = later
            if more or not inner or inner[:-1] != home or not isinstance(inner[-1][0], While):
                return False
            # Slots that leave at different times take different values with them.
            home = home if reads(inner[-1][0]) <= uniform else inner
        return all(path[: len(home)] == home for path in readers[buffer]) and all(
            isinstance(statement, Store)
            and reads(statement) <= uniform
            and not any(around in jumps for around, _ in path)
            for statement, path in writers[buffer]
        )

    visit(body, ())
    candidates = [buffer for buffer in writers if not buffer.shape and buffer not in outside]
    uniform = {*fixed, *candidates}
    count = None
    while count != (count := len(uniform)):
        for buffer in candidates:
            if buffer in uniform and not holds(buffer):
                uniform.remove(buffer)
    return uniform - fixed
