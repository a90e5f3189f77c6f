"""Checks what every pass must keep true of a program, and what both targets rely on."""

import torch

from neuroevo.compiler.expr import COMPARISONS, INDEX, Buffer, Expr, load, span, walk
from neuroevo.compiler.printing import Printer
from neuroevo.compiler.program import (
    Block,
    If,
    Program,
    Reduce,
    Statement,
    Store,
    While,
    expressions,
    loop_axes,
    reads,
    writes,
    written_in,
)


class BrokenProgramError(AssertionError):
    """A fault of the compiler, never of the traced code."""


def verify(program: Program, printer: Printer, stage: str) -> None:
    outputs = {buffer for buffer in program.outputs if all(buffer.shape)}

    def check(block: Block, defined: set[Buffer]) -> set[Buffer]:
        """Gives what the block is sure to add to `defined`, which it leaves as it was."""
        added: set[Buffer] = set()
        for statement in block:
            if problem := _problem(statement, defined, outputs):
                line = next(printer.statement(statement))
                raise BrokenProgramError(f"after {stage}, {problem}: {line}")
            new = set(writes(statement)) - outputs
            if isinstance(statement, If):
                new = check(statement.then, defined) & check(statement.otherwise, defined)
            elif isinstance(statement, While):
                check(statement.body, defined)
            added |= new - defined
            defined |= new
        defined -= added
        return added

    check(program.body, {*program.inputs, *program.constants})
    if unwritten := sorted(map(printer.name, outputs - written_in(program.body))):
        raise BrokenProgramError(f"after {stage}, nothing writes {unwritten[0]}")


def _problem(statement: Statement, defined: set[Buffer], outputs: set[Buffer]) -> str | None:
    if not reads(statement) <= defined:
        return "a buffer may be read before it is written"
    if any(buffer.space != "local" and buffer not in outputs for buffer in writes(statement)):
        return "an input is written"
    roots = expressions(statement)
    if isinstance(statement, Store):
        results = [(load(statement.buffer, statement.indices), statement.value.dtype)]
    elif isinstance(statement, Reduce):
        results = [(load(t.buffer, statement.axes), t.value.dtype) for t in statement.terms]
        results += [
            (load(t.position, statement.axes), INDEX) for t in statement.terms if t.position
        ]
    else:
        results = [(statement.test, torch.bool)]
    axes = set(loop_axes(statement) if isinstance(statement, Store | Reduce) else ())
    if any(result.dtype != dtype for result, dtype in results):
        return "a value has the wrong dtype"
    if any(not root.axes <= axes for root in roots):
        return "no loop runs over an axis"
    return next(filter(None, map(_malformed, walk(*roots, *dict(results)))), None)


def _malformed(expr: Expr) -> str | None:
    dtypes = [arg.dtype for arg in expr.args]
    match expr.op:
        case "const" | "axis" | "cast" | "iterate":
            return None
        case "load":
            if dtypes != [INDEX] * len(expr.payload.shape):
                return "a buffer needs one int32 index for each axis"
            pairs = zip(map(span, expr.args), expr.payload.shape, strict=True)
            beyond = any(ends and (ends[0] < 0 or ends[1] >= size) for ends, size in pairs)
            return "an index is out of range" if beyond else None
        case "bitcast":
            fits = dtypes[0].itemsize == expr.dtype.itemsize
        case "select":
            fits = dtypes == [torch.bool, expr.dtype, expr.dtype]
        case op if op in COMPARISONS:
            fits = dtypes[0] == dtypes[1] and expr.dtype == torch.bool
        case _:
            fits = set(dtypes) == {expr.dtype}
    return None if fits else f"the operands of {expr.op} have the wrong dtypes"
