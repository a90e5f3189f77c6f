"""Writes lines of Triton, and the expressions in them."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count

import torch

from neuroevo.compiler.gpu.layout import LANES, Layout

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
_VARIABLE = re.compile(r"(local|argument|c)\d+")
_INFIX = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "quot": "//", "rem": "%"},
    **{"lt": "<", "le": "<=", "eq": "==", "ne": "!="},
    **{"and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>"},
}


def scalar(value: float, dtype: torch.dtype) -> str:
    if not dtype.is_floating_point:
        return f"tl.full([], {int(value)}, {TYPES[dtype]})"
    # By its bits, since a Python float would lose -0.0 and be rounded to float32 on the way.
    whole = integer_twin(dtype)
    bits = int(torch.tensor(value, dtype=dtype, device="cpu").view(whole))
    return bitcast(scalar(bits, whole), dtype)


def integer_twin(dtype: torch.dtype) -> torch.dtype:
    return {torch.float32: torch.int32, torch.float64: torch.int64}.get(dtype, dtype)


def bitcast(value: str, dtype: torch.dtype) -> str:
    return f"{value}.to({TYPES[dtype]}, bitcast=True)"


def cast(value: str, dtype: torch.dtype) -> str:
    return f"({value} != 0)" if dtype == torch.bool else f"{value}.to({TYPES[dtype]})"


def spread(block: str, dimensions: Sequence[int], rank: int) -> str:
    """Adds the other dimensions, with size 1."""
    if len(dimensions) == rank:
        return block
    return f"{block}[{', '.join(':' if n in dimensions else 'None' for n in range(rank))}]"


def extreme(op: str, a: str, b: str) -> str:
    """One instruction for min or max, where it does not matter which of 0.0 and -0.0 wins."""
    return f"tl.{op}imum({a}, {b}, KEEP_NAN)"


def operation(op: str, dtype: torch.dtype, *operands: str) -> str:
    """`dtype` is that of the operands."""
    a, b = operands[0], operands[-1]
    if dtype == torch.float32 and op in ("div", "sqrt"):  # the plain forms are approximate
        return f"tl.{op}_rn({', '.join(operands)})"
    if op in ("min", "max"):
        best = f"tl.where({b} {'<' if op == 'min' else '>'} {a}, {b}, {a})"
        return f"tl.where({b} != {b}, {b}, {best})" if dtype.is_floating_point else best
    return f"{a} {_INFIX[op]} {b}" if op in _INFIX else f"tl.{op}({', '.join(operands)})"


def _words(lines: Iterable[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(lines)))


class Source:
    """The body of the kernel, and the functions that it calls."""

    def __init__(self, warps: int) -> None:
        self._warps = warps
        self._layouts: dict[str, str] = {}
        self._constants: dict[str, str] = {}
        self._lines: list[str] = []
        self.functions: list[str] = []
        self._outer: list[list[str]] = []  # the lines of the functions that are not yet finished
        self._depth = 1
        self._numbers = count()
        self.apart = False  # whether each warp is on its own here, as `parting.py` explains

    def __str__(self) -> str:
        constants = [f"    {name} = {value}" for value, name in self._constants.items()]
        return "\n".join(self._with_layouts(constants + self._lines))

    def layout(self, layout: Layout, dimensions: Iterable[int] | None = None) -> str:
        """A name for `layout`, or for its part along `dimensions`."""
        return self._named(
            layout.text(layout.order if dimensions is None else dimensions, self._warps)
        )

    def _named(self, text: str) -> str:
        return self._layouts.setdefault(text, f"layout{len(self._layouts)}")

    def moved(self, block: str, layout: Layout, dimensions: Iterable[int] | None = None) -> str:
        return f"gl.convert_layout({block}, {self.layout(layout, dimensions)})"

    def gathered(
        self, block: str, size: int, offsets: str, shape: list[int], layout: Layout
    ) -> str:
        """Elements of a flattened block, in the `shape` of their offsets. Lanes shuffle them."""
        flat = f"tl.reshape({offsets}, [{math.prod(shape)}])"
        gathered = f"tl.gather(tl.reshape({block}, [{size}]), {flat}, 0)"
        return self.moved(f"tl.reshape({gathered}, {shape})", layout)

    def store(self, pointers: str, value: str, tests: list[str], layout: Layout) -> None:
        """Triton stores only the first warp's copy of a block, unless the copies are an axis."""
        if self.apart:
            rank, spare = len(layout.shape), LANES // math.prod(layout.lanes)
            along = self._named(layout.text([rank], self._warps))
            copies = spread(f"gl.arange(0, {spare * self._warps}, {along})", [rank], rank + 1)
            copies = self.constant(copies)

            def widened(block: str) -> str:
                block = self.filled(block, layout)
                block = spread(block, range(rank), rank + 1) if rank else block
                return self.let(f"tl.broadcast({block}, {copies})[0]")

            pointers, value = widened(pointers), widened(value)
            tests = [*map(widened, tests), f"({copies} % {spare} == 0)"]
        self.write(f"tl.store({pointers}, {value}, {' & '.join(tests) or None})")

    def barrier(self) -> None:
        self.write("lanes_meet()" if self.apart else "barrier()")

    def full(self, value: float, dtype: torch.dtype, layout: Layout) -> str:
        number = self.constant(scalar(value, dtype))
        if not layout.shape:
            return number
        return f"gl.full({layout.shape}, {number}, {TYPES[dtype]}, {self.layout(layout)})"

    def filled(self, value: str, layout: Layout) -> str:
        """A scalar, or a block with dimensions of size 1, broadcast to the layout's shape."""
        if not layout.shape:
            return value
        return f"tl.broadcast({value}, {self.constant(self.full(0, torch.int32, layout))})[0]"

    def positions(self, layout: Layout, dimension: int) -> str:
        counting = f"gl.arange(0, {layout.shape[dimension]}, {self.layout(layout, [dimension])})"
        return self.constant(spread(counting, [dimension], len(layout.shape)))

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
    def outlined(self) -> Iterator[None]:
        """Makes a function of what is written, which takes and returns the variables it shares.

        Triton translates a loop's body twice, so nested ones many times over, but a function once.
        """
        before, depth = self._lines, self._depth
        self._lines, self._depth = [], 1
        self._outer.append(before)
        yield
        lines, self._lines, self._depth = self._lines, self._outer.pop(), depth
        known = _words(line for outer in (*self._outer, before) for line in outer)
        known.update(self._constants.values())
        shared = sorted(filter(_VARIABLE.fullmatch, known & _words(lines)))
        changed = _words(line.partition(" = ")[0] for line in lines if " = " in line)
        results = "".join(f"{name}, " for name in shared if name in changed)
        call = f"part{len(self.functions)}({', '.join(shared)})"
        body = [*self._with_layouts(lines), f"    return {results}"]
        self.functions.append("\n".join(["@part", f"def {call}:", *body]))
        self.write(f"{results}= {call}" if results else call)

    def _with_layouts(self, lines: list[str]) -> list[str]:
        used = _words(lines)
        layouts = ((name, text) for text, name in self._layouts.items() if name in used)
        return [f"    {name}: tl.constexpr = {text}" for name, text in layouts] + lines

    @contextmanager
    def under(self, heading: str) -> Iterator[None]:
        self.write(heading)
        self._depth += 1
        length = len(self._lines)
        yield
        if len(self._lines) == length:
            self.write("pass")
        self._depth -= 1
