"""A program as text, for people to read."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from neuroevo.compiler.expr import Buffer, Expr, walk
from neuroevo.compiler.program import (
    Block,
    If,
    Program,
    Reduce,
    Statement,
    Store,
    While,
    expressions,
)

_INFIX = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "lt": "<", "le": "<=", "eq": "=="},
    **{"ne": "!=", "and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>"},
}
_REDUCTIONS = {"add": "sum", "mul": "prod", "and": "all", "or": "any"}


class Printer:
    """A buffer keeps its name from one print to the next."""

    def __init__(self, program: Program) -> None:
        self._program = program
        kinds = {"in": program.inputs, "const": program.constants, "out": program.outputs}
        self._names = {b: f"{kind}{n}" for kind in kinds for n, b in enumerate(kinds[kind])}
        self._locals = 0

    def program(self) -> str:
        arguments = (f"{self.name(b)}: {_type(b)}" for b in self._program.arguments)
        return "\n".join([f"kernel({', '.join(arguments)})", *self._block(self._program.body)])

    def name(self, buffer: Buffer) -> str:
        if buffer not in self._names:
            self._names[buffer] = f"t{self._locals}"
            self._locals += 1
        return self._names[buffer]

    def statement(self, statement: Statement) -> Iterator[str]:
        texts, shared = self._expressions(statement)
        match statement:
            case Store():
                target = self._element(statement.buffer, [texts[i] for i in statement.indices])
                lines = [f"{target} = {_bare(texts[statement.value])}"]
            case Reduce():
                lines, kept = [], [_axis(axis) for axis in statement.axes]
                for term in statement.terms:
                    targets = (self._element(b, kept) for b in (term.buffer, term.position) if b)
                    op, over = _REDUCTIONS.get(term.op, term.op), _range(statement.over)
                    lines.append(f"{', '.join(targets)} = {op}({_bare(texts[term.value])} {over})")
            case While():
                lines = [f"while {_bare(texts[statement.test])}:", *self._block(statement.body)]
            case If():
                then = self._block(statement.then) or ["    pass"]
                lines = [f"if {_bare(texts[statement.test])}:", *then]
                lines += ["else:", *self._block(statement.otherwise)] * bool(statement.otherwise)
        if isinstance(statement, Store | Reduce) and statement.axes:
            lines[0] = f"{_range(statement.axes)}: {lines[0]}"
        if isinstance(statement, Reduce):
            lines[1:] = [f"  and {line}" for line in lines[1:]]
        yield from (*lines[:1], *(f"  where {line}" for line in shared), *lines[1:])

    def _block(self, block: Block) -> list[str]:
        return [f"    {line}" for statement in block for line in self.statement(statement)]

    def _expressions(self, statement: Statement) -> tuple[dict[Expr, str], list[str]]:
        """The text of each, and definitions of those that occur twice, or text would explode."""
        roots = expressions(statement)
        uses = Counter([*roots, *(arg for expr in walk(*roots) for arg in expr.args)])
        texts: dict[Expr, str] = {}
        shared: list[str] = []
        for expr in walk(*roots):
            texts[expr] = self._expression(expr, [texts[arg] for arg in expr.args])
            if uses[expr] > 1 and expr.depth > 2:
                shared.append(f"e{len(shared)} = {_bare(texts[expr])}")
                texts[expr] = f"e{len(shared) - 1}"
        return texts, shared

    def _expression(self, expr: Expr, operands: list[str]) -> str:
        match expr.op:
            case "const":
                return str(
                    np.float32(expr.payload) if expr.dtype == torch.float32 else expr.payload
                )
            case "axis":
                return _axis(expr)
            case "load":
                return self._element(expr.payload, operands)
            case op if op in _INFIX:
                return f"({operands[0]} {_INFIX[op]} {operands[1]})"
        names = {"cast": _dtype(expr.dtype), "bitcast": f"bits_as_{_dtype(expr.dtype)}"}
        return f"{names.get(expr.op, expr.op)}({', '.join(map(_bare, operands))})"

    def _element(self, buffer: Buffer, indices: Sequence[str]) -> str:
        return self.name(buffer) + f"[{', '.join(map(_bare, indices))}]" * bool(indices)


def _axis(axis: Expr) -> str:
    number = axis.payload[0]
    return f"i{number}" if number >= 0 else f"r{-1 - number}"


def _range(axes: Sequence[Expr]) -> str:
    return "for " + ", ".join(f"{_axis(axis)} < {axis.size}" for axis in axes)


def _bare(text: str) -> str:
    return text[1:-1] if text.startswith("(") else text


def _dtype(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _type(buffer: Buffer) -> str:
    return f"{_dtype(buffer.dtype)}{list(buffer.shape)}"
