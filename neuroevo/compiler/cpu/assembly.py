"""Writes LLVM instructions, on scalars and vectors alike."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

import torch

T = TypeVar("T")

LEAVE = "ret i1 true"
TYPES = {
    torch.bool: "i1",
    torch.uint8: "i8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float32: "float",
    torch.float64: "double",
}
_FLOAT_TESTS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_FLOAT_INTRINSICS = {"abs": "fabs", "floor": "floor", "sqrt": "sqrt"}


def type_of(dtype: torch.dtype, width: int) -> str:
    return TYPES[dtype] if width == 1 else f"<{width} x {TYPES[dtype]}>"


@dataclass(frozen=True)
class Register:
    name: str
    dtype: torch.dtype
    width: int = 1

    @property
    def type(self) -> str:
        return type_of(self.dtype, self.width)

    @property
    def suffix(self) -> str:
        """How the names of intrinsics spell this type."""
        scalar = {"float": "f32", "double": "f64"}.get(TYPES[self.dtype], TYPES[self.dtype])
        return scalar if self.width == 1 else f"v{self.width}{scalar}"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def literal(value: float, dtype: torch.dtype = torch.int32) -> Register:
    text = "0x" + struct.pack(">d", value).hex() if dtype.is_floating_point else str(int(value))
    return Register(text, dtype)


def literals(values: Sequence[float], dtype: torch.dtype = torch.int32) -> Register:
    if len(values) == 1:
        return literal(values[0], dtype)
    return Register(f"<{', '.join(str(literal(v, dtype)) for v in values)}>", dtype, len(values))


class Assembly:
    """The body of one function."""

    def __init__(self) -> None:
        self.declarations: dict[str, None] = {}
        self.allocations: dict[str, str] = {}
        self.lines: list[str] = []
        self.types: dict[str, str] = {}  # of the names that are not pointers
        self.sequences: list[list[int]] = []  # the lines at which statements meet, inner ones first
        self.rare: list[
            tuple[int, int, Register]
        ] = []  # lines that compute a value, and seldom run
        self.loops = 0
        self.choices: set[str] = set()  # the names of what `select` gave
        self._numbers = count()

    def name(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def emit(self, instruction: str, dtype: torch.dtype, width: int = 1) -> Register:
        register = Register(self.name(instruction), dtype, width)
        self.types[register.name] = register.type
        return register

    def allocate(self, type: str, zeroed: bool = False) -> str:
        name = f"%v{next(self._numbers)}"
        zeroing = f"\nstore {type} zeroinitializer, ptr {name}" * zeroed
        self.allocations[name] = f"{name} = alloca {type}, align 64{zeroing}"
        return name

    def sequence(self, statements: Iterable[T]) -> Iterator[T]:
        """Iterate over this to write statements that hand values on only through memory."""
        boundaries = [len(self.lines)]
        for statement in statements:
            yield statement
            boundaries.append(len(self.lines))
        self.sequences.append(boundaries)

    def call(self, function: str, returns: str, *arguments: Register | str) -> str:
        """The text of a call. An argument given as text is its type, a space and its value."""
        types = [a.type if isinstance(a, Register) else a.rsplit(" ", 1)[0] for a in arguments]
        self.declarations[f"declare {returns} @{function}({', '.join(types)})"] = None
        return f"call {returns} @{function}({', '.join(map(str, arguments))})"

    def shuffle(self, x: Register, lanes: Sequence[int], then: Register | None = None) -> Register:
        """Picks lanes of `x`, whose numbers go on in `then`."""
        if len(lanes) == 1:
            return self.emit(f"extractelement {x}, i32 {lanes[0]}", x.dtype)
        text = f"shufflevector {x}, {then or f'{x.type} poison'}, {literals(lanes)}"
        return self.emit(text, x.dtype, len(lanes))

    def insert(self, x: Register, value: Register, lane: int) -> Register:
        return self.emit(f"insertelement {x}, {value}, i32 {lane}", x.dtype, x.width)

    def join(self, low: Register, high: Register) -> Register:
        return self.shuffle(low, range(2 * low.width), high)

    def widen(self, x: Register, width: int) -> Register:
        if x.width == width:
            return x
        if not x.name.startswith("%"):
            return Register(f"splat ({x})", x.dtype, width)
        vector = type_of(x.dtype, width)
        first = self.emit(f"insertelement {vector} poison, {x}, i32 0", x.dtype, width)
        return self.shuffle(first, [0] * width)

    def select(self, test: Register, then: Register, otherwise: Register) -> Register:
        width = max(x.width for x in (test, then, otherwise))
        then, otherwise = self.widen(then, width), self.widen(otherwise, width)
        chosen = self.emit(f"select {test}, {then}, {otherwise}", then.dtype, width)
        self.choices.add(chosen.name)
        return chosen

    def fence(self, x: Register) -> Register:
        """The same bits as floats, whose origin LLVM does not look into."""
        floats = self.bitcast(x, torch.float64 if x.dtype.itemsize == 8 else torch.float32)
        return self._intrinsic("arithmetic.fence", floats)

    def bitcast(self, x: Register, dtype: torch.dtype) -> Register:
        return self.emit(f"bitcast {x} to {type_of(dtype, x.width)}", dtype, x.width)

    def cast(self, x: Register, dtype: torch.dtype) -> Register:
        if TYPES[x.dtype] == TYPES[dtype]:
            return Register(x.name, dtype, x.width)
        if dtype == torch.bool:
            return self.apply("ne", x, literal(0, x.dtype))
        wider = dtype.itemsize > x.dtype.itemsize or x.dtype == torch.bool
        if x.dtype.is_floating_point and dtype.is_floating_point:
            how = "fpext" if wider else "fptrunc"
        elif x.dtype.is_floating_point:
            how = "fptosi" if dtype.is_signed else "fptoui"
        elif dtype.is_floating_point:
            how = "sitofp" if x.dtype.is_signed else "uitofp"
        else:
            how = ("sext" if x.dtype.is_signed else "zext") if wider else "trunc"
        result = self.emit(f"{how} {x} to {type_of(dtype, x.width)}", dtype, x.width)
        return self.freeze(result) if how.startswith("fpto") else result

    def freeze(self, x: Register) -> Register:
        """Makes an undefined value, such as NaN as an integer, some ordinary number."""
        return self.emit(f"freeze {x}", x.dtype, x.width)

    def apply(self, op: str, *operands: Register) -> Register:
        width = max(x.width for x in operands)
        operands = tuple(self.widen(x, width) for x in operands)
        if op == "fma":
            return self._intrinsic("fmuladd", *operands)
        return (self._float if operands[0].dtype.is_floating_point else self._int)(op, *operands)

    def _float(self, op: str, a: Register, b: Register | None = None) -> Register:
        if b is None:
            return self._intrinsic(_FLOAT_INTRINSICS[op], a)
        if op in _FLOAT_TESTS:
            return self.emit(f"fcmp {_FLOAT_TESTS[op]} {a}, {b.name}", torch.bool, a.width)
        if op in ("min", "max"):
            better = self._float("lt", b, a) if op == "min" else self._float("lt", a, b)
            # Kept apart from the test for NaN, the choice is one instruction.
            best = self._intrinsic("arithmetic.fence", self.select(better, b, a))
            return self.select(self._float("ne", b, b), b, best)
        return self.emit(f"f{op} {a}, {b.name}", a.dtype, a.width)

    def _int(self, op: str, a: Register, b: Register | None = None) -> Register:
        sign = "s" if a.dtype.is_signed else "u"
        if b is None:
            return self._intrinsic(op, a, "i1 false")
        if op in _FLOAT_TESTS:
            test = op if op in ("eq", "ne") else sign + op
            return self.emit(f"icmp {test} {a}, {b.name}", torch.bool, a.width)
        if op in ("min", "max"):
            return self._intrinsic(sign + op, a, b)
        if op in ("quot", "rem"):
            return self._divide(op, a, self.freeze(b))
        if op in ("shl", "shr"):
            how = "shl" if op == "shl" else "ashr" if a.dtype.is_signed else "lshr"
            return self.freeze(self.emit(f"{how} {a}, {b.name}", a.dtype, a.width))
        return self.emit(f"{op} {a}, {b.name}", a.dtype, a.width)

    def _divide(self, op: str, a: Register, b: Register) -> Register:
        # Spare lanes hold any number, and the processor traps on 0 and on the least integer / -1.
        zero, one, signed = literal(0, a.dtype), literal(1, a.dtype), a.dtype.is_signed
        if signed:
            negating = self.apply("eq", b, literal(-1, a.dtype))
            a, b = (
                self.select(negating, self.apply("sub", zero, a), a),
                self.select(negating, one, b),
            )
        b = self.select(self.apply("eq", b, zero), one, b)
        how = ("s" if signed else "u") + ("div" if op == "quot" else "rem")
        return self.emit(f"{how} {a}, {b.name}", a.dtype, a.width)

    def _intrinsic(self, name: str, a: Register, *rest: Register | str) -> Register:
        return self.emit(self.call(f"llvm.{name}.{a.suffix}", a.type, a, *rest), a.dtype, a.width)

    @contextmanager
    def when(self, test: Register) -> Iterator[Callable[[], None]]:
        """Yields a function that ends the true side and begins the false one, if there is any."""
        then, *ahead = self._labels(3)
        self.lines += [f"br {test}, label %{then}, label %{ahead[0]}", f"{then}:"]

        def next_side() -> None:
            self.lines += [f"br label %{ahead[-1]}", f"{ahead.pop(0)}:"]

        yield next_side
        while ahead:
            next_side()

    @contextmanager
    def repeat(self, test: Callable[[], Register]) -> Iterator[None]:
        head, body, end = self._labels(3)
        self.loops += 1
        self.lines += [f"br label %{head}", f"{head}:"]
        self.lines += [f"br {test()}, label %{body}, label %{end}", f"{body}:"]
        yield
        self.lines += [f"br label %{head}", f"{end}:"]

    def leave(self) -> None:
        """Returns from the function."""
        self.lines += [LEAVE, f"{self._labels(1)[0]}:"]

    def counting(self, stop: int, step: int = 1) -> Iterator[Register]:
        """Iterate over this to write a loop: the body is written once, or never if it is empty."""
        if stop <= step:
            yield from [literal(0)] * (stop > 0)
            return
        counter = Variable(self, literal(0))
        with self.repeat(lambda: self.apply("lt", counter.get(), literal(stop))):
            yield counter.get()
            counter.set(self.emit(f"add nuw nsw {counter.get()}, {step}", torch.int32))

    def bits(self, flags: Register, live: int) -> Register:
        """The first `live` lanes, as the low bits of an int64."""
        packed = self.name(f"bitcast {self.freeze(flags)} to i{flags.width}")
        wide = self.emit(f"zext i{flags.width} {packed} to i64", torch.int64)
        return self.apply("and", wide, literal(2**live - 1, torch.int64))

    def flags(self, bits: Register, width: int) -> Register:
        """The low bits of an int64, one to a lane."""
        packed = self.name(f"trunc {bits} to i{width}")
        unpacked = f"bitcast i{width} {packed} to {type_of(torch.bool, width)}"
        return self.emit(unpacked, torch.bool, width)

    def rarely(self, test: Register) -> Register:
        """The same test, with a hint that keeps its true side out of the way."""
        return self._intrinsic("expect", test, "i1 false")

    def rare_value(self, compute: Callable[[], Register]) -> Register:
        """From lines that seldom run, touch no memory, and name nothing else for later."""
        start, value = len(self.lines), compute()
        self.rare.append((start, len(self.lines), value))
        return value

    def set_bits(self, bits: Register) -> Iterator[Register]:
        """Iterate over this to write a loop over the positions of the set bits, lowest first."""
        left = Variable(self, bits)
        with self.repeat(lambda: self.cast(left.get(), torch.bool)):
            yield self.pop_bit(left)

    def pop_bit(self, bits: "Variable") -> Register:
        """Clears the lowest set bit, and gives its position."""
        old = bits.get()
        bits.set(self.apply("and", old, self.apply("sub", old, literal(1, old.dtype))))
        return self.lowest_bit(old)

    def count_bits(self, bits: Register) -> Register:
        return self.cast(self._intrinsic("ctpop", bits), torch.int32)

    def lowest_bit(self, bits: Register) -> Register:
        """The position of the lowest set bit, of which there must be one."""
        return self.cast(self._intrinsic("cttz", bits, "i1 true"), torch.int32)

    def _labels(self, number: int) -> list[str]:
        return [f"b{next(self._numbers)}" for _ in range(number)]


class Variable:
    """A value that changes across loop rounds. LLVM keeps it in a register."""

    def __init__(self, assembly: Assembly, first: Register) -> None:
        self._assembly, self._first = assembly, first
        self._slot = assembly.allocate(first.type)
        self.set(first)

    def get(self) -> Register:
        first = self._first
        return self._assembly.emit(f"load {first.type}, ptr {self._slot}", first.dtype, first.width)

    def set(self, value: Register) -> None:
        self._assembly.lines.append(f"store {value}, ptr {self._slot}")
