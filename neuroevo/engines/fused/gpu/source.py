"""Writes lines of Triton, and the expressions in them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

import torch

TYPES = {
    torch.bool: "tl.int1",
    torch.uint8: "tl.uint8",
    torch.int8: "tl.int8",
    torch.int16: "tl.int16",
    torch.int32: "tl.int32",
    torch.int64: "tl.int64",
    torch.float32: "tl.float32",
    torch.float64: "tl.float64",
}
_INFIX = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "quot": "//", "rem": "%"},
    **{"lt": "<", "le": "<=", "eq": "==", "ne": "!="},
    **{"and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>"},
}


def full(shape: Sequence[int], value: float, dtype: torch.dtype) -> str:
    if not dtype.is_floating_point:
        return f"tl.full({list(shape)}, {int(value)}, {TYPES[dtype]})"
    # By its bits, since a Python float would lose -0.0 and be rounded to float32 on the way.
    whole = integer_twin(dtype)
    bits = int(torch.tensor(value, dtype=dtype, device="cpu").view(whole))
    return bitcast(full(shape, bits, whole), dtype)


def integer_twin(dtype: torch.dtype) -> torch.dtype:
    return {torch.float32: torch.int32, torch.float64: torch.int64}.get(dtype, dtype)


def bitcast(value: str, dtype: torch.dtype) -> str:
    return f"{value}.to({TYPES[dtype]}, bitcast=True)"


def cast(value: str, dtype: torch.dtype) -> str:
    return f"({value} != 0)" if dtype == torch.bool else f"{value}.to({TYPES[dtype]})"


def operation(op: str, dtype: torch.dtype, *operands: str) -> str:
    """`dtype` is that of the operands."""
    a, b = operands[0], operands[-1]
    if dtype == torch.float32 and op in ("div", "sqrt"):  # the plain forms are approximate
        return f"tl.{op}_rn({', '.join(operands)})"
    if op in ("min", "max"):
        best = f"tl.where({b} {'<' if op == 'min' else '>'} {a}, {b}, {a})"
        return f"tl.where({b} != {b}, {b}, {best})" if dtype.is_floating_point else best
    return f"{a} {_INFIX[op]} {b}" if op in _INFIX else f"tl.{op}({', '.join(operands)})"


class Source:
    """The body of one function."""

    def __init__(self) -> None:
        self._constants: dict[str, str] = {}
        self._lines: list[str] = []
        self._depth = 1
        self._numbers = count()

    def __str__(self) -> str:
        constants = [f"    {name} = {value}" for value, name in self._constants.items()]
        return "\n".join(constants + self._lines)

    def constant(self, expression: str) -> str:
        """A name for a value that is the same everywhere, defined once at the top."""
        return self._constants.setdefault(expression, f"c{len(self._constants)}")

    def write(self, line: str) -> None:
        self._lines.append("    " * self._depth + line)

    def new_name(self) -> str:
        return f"v{next(self._numbers)}"

    def let(self, expression: str) -> str:
        name = self.new_name()
        self.write(f"{name} = {expression}")
        return name

    @contextmanager
    def under(self, heading: str) -> Iterator[None]:
        self.write(heading)
        self._depth += 1
        length = len(self._lines)
        yield
        if len(self._lines) == length:
            self.write("pass")
        self._depth -= 1
