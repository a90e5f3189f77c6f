"""Runs PTX on the CPU, and objects to what a GPU would get wrong.

That is threads that wait for each other in vain, an access outside the arguments, and a race: two
threads that touch the same global memory, or two warps the same shared memory, one of them writing,
with no barrier in between. Threads run in step until they take different branches.
"""

import ctypes
import operator
import re
from collections import Counter

import numpy as np

TYPES = {"pred": np.dtype(bool)} | {
    f"{letter}{8 * size}": np.dtype(f"{kind}{size}")
    for letter, kind in {"b": "u", "u": "u", "s": "i", "f": "f"}.items()
    for size in (1, 2, 4, 8)[2 * (kind == "f") :]
}
# Who must come to an instruction together.
WARP, ALL = "warp", "all"
TOGETHER = dict.fromkeys(("shfl", "redux", "ldmatrix", "stmatrix"), WARP) | {"bar": ALL, "ret": ALL}
ROUNDINGS = {"rmi": np.floor, "rpi": np.ceil, "rzi": np.trunc, "rni": np.rint}
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
PLAIN = {
    **{"sub": np.subtract, "neg": np.negative, "abs": np.abs, "sqrt": np.sqrt},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.invert},
    **{"rem": np.fmod, "rcp": np.reciprocal, "copysign": lambda a, b: np.copysign(b, a)},
    "div": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
    "fma": lambda a, b, c: (a.astype(np.longdouble) * b + c).astype(a.dtype),
    "popc": lambda a: np.array([int(n).bit_count() for n in a], np.uint32),
}


class Program:
    """`counts` says how often each instruction ran, and `lengths` how many each warp ran."""

    def __init__(self, ptx, warps):
        self.code, self.labels, self.counts = [], {}, Counter()
        self.threads = np.arange(32 * warps, dtype=np.uint32)
        self.lengths = np.zeros(warps, int)
        body = re.sub(r"//.*|^\s*\.(loc|pragma)\s.*", "", ptx[ptx.index(".entry") :], flags=re.M)
        for line in re.split(r";|(?<=:)\s", body[body.index(".reg") :].split("$L__func_end")[0]):
            line = line.strip().lstrip("{}\n\t ")
            if line.endswith(":"):
                self.labels[line[:-1]] = len(self.code)
            elif line and not line.startswith("."):
                guard, name, rest = re.match(r"(?:@(\S+)\s+)?(\S+)(.*)", line, re.S).groups()
                operands = re.findall(r"\{.*?\}|\[.*?\]|[^,\s]+", rest)
                op, *flags = name.split(".")
                assert not {"ftz", "approx", "full"} & set(flags), f"{name} is not exact"
                types = [TYPES[flag] for flag in flags if flag in TYPES]
                together = WARP if "warp" in flags else TOGETHER.get(op)
                self.code.append((guard, op, flags, types, operands, together))

    def run(self, number, parameters, regions):
        """Program `number` of the grid. `regions` are the (start, end) addresses it may touch."""
        self.regions, self.parameters = np.array(regions, np.uint64), parameters
        self.shared = np.full(2**18, 0xCD, np.uint8)
        self.shared_readers, self.shared_writers = np.zeros((2, 2**18), np.uint8)  # a bit a warp
        self.shared_end = 0
        self.readers, self.writers = {}, {}  # by address, the latest access of each warp
        self.meetings = [0] * len(self.lengths)  # how often each warp's lanes have met
        self.registers = {"%tid.x": self.threads, "%ctaid.x": self.threads * 0 + number}
        self.registers |= {"%laneid": self.threads % 32, "global_smem": self.threads * 0}
        place, group, parted = 0, self.threads >= 0, []
        warps = _warps(group)
        with np.errstate(all="ignore"):
            while parted or self.code[place][1] != "ret":
                if parted and not self._may_run(place, group):
                    place, group = self._regroup([*parted, (place, group)], parted)
                    warps = _warps(group)
                    continue
                guard, op, flags, types, operands, _ = self.code[place]
                self.counts[op] += 1
                self.lengths += warps
                place += 1
                self.active = self.get(guard, TYPES["pred"]) & group if guard else group
                if op == "bra" and self.active.any():
                    if (behind := group & ~self.active).any():
                        parted.append((place, behind))
                        warps = _warps(self.active)
                    place, group = self.labels[operands[0]], self.active
                elif op in PLAIN:
                    values = (self.get(operand, types[0]) for operand in operands[1:])
                    self.put(operands[0], PLAIN[op](*values))
                elif op != "bra":
                    getattr(self, f"_{op}")(flags, types, *operands)

    def _may_run(self, place, group):
        """For a group that is not all of the threads."""
        together = self.code[place][5]
        return not together or (together == WARP and (_warps(group).repeat(32) == group).all())

    def _regroup(self, groups, parted):
        """Joins those that are at one place. Gives one that can go on, and `parted` the rest."""
        joined = {}
        for place, group in groups:
            joined[place] = joined.get(place, False) | group
        ready = [one for one in joined.items() if len(joined) == 1 or self._may_run(*one)]
        assert ready, "threads wait for each other in different places"
        parted[:] = [one for one in joined.items() if one[0] != ready[-1][0]]
        return ready[-1]

    def get(self, operand, dtype):
        if operand.startswith("!"):
            return ~self.get(operand[1:], dtype)
        if (value := self.registers.get(operand)) is None:
            bits = (
                0xCDCD if operand[0] == "%" else int(re.sub("^0[fd]", "0x", operand).rstrip("U"), 0)
            )
            value = self.registers[operand] = np.full(len(self.threads), bits % 2**64, np.uint64)
        if "b" in (dtype.kind, value.dtype.kind):
            return value.astype(dtype)
        if value.itemsize != dtype.itemsize:
            value = value.view(f"u{value.itemsize}") if value.dtype.kind == "f" else value
            value = value.astype(f"u{dtype.itemsize}")
        return value.view(dtype)

    def put(self, name, value):
        if not self.active.all():
            value = np.where(self.active, value, self.get(name, value.dtype))
        self.registers[name] = value

    def _add(self, flags, types, target, a, b):
        dtype, part = (TYPES["u32"], TYPES["u16"]) if flags[0].endswith("16x2") else types * 2
        self.put(
            target, (self.get(a, dtype).view(part) + self.get(b, dtype).view(part)).view(dtype)
        )

    def _mov(self, flags, types, target, source):
        names = _names(target if target[0] == "{" else source)
        part = np.dtype(f"u{types[0].itemsize // len(names)}")
        if target[0] == "{":
            for n, name in enumerate(names):
                self.put(name, self.get(source, types[0]).view(part)[n :: len(names)].copy())
        elif source[0] == "{":
            self.put(target, np.stack([self.get(n, part) for n in names], 1).view(types[0])[:, 0])
        else:
            self.put(target, self.get(source, types[0]))

    def _mul(self, flags, types, target, a, b, addend=None):
        dtype, a, b = types[0], self.get(a, types[0]), self.get(b, types[0])
        if "hi" in flags:
            product = (a.astype(object) * b.astype(object) >> 8 * dtype.itemsize).astype(dtype)
        else:
            product = (a.astype(f"{dtype.kind}{2 * dtype.itemsize}") if "wide" in flags else a) * b
        self.put(target, product + self.get(addend, product.dtype) if addend else product)

    _mad = _mul

    def _min(self, flags, types, target, a, b, choices=(np.fmin, np.minimum)):
        best = choices["NaN" in flags](self.get(a, types[0]), self.get(b, types[0]))
        self.put(target, best.clip(0) if "relu" in flags else best)

    def _max(self, *arguments):
        self._min(*arguments, choices=(np.fmax, np.maximum))

    def _shl(self, flags, types, target, a, by, shift=np.left_shift):
        by = self.get(by, TYPES["u32"]).clip(0, 64).astype(types[0])
        self.put(target, shift(self.get(a, types[0]), by))

    def _shr(self, *arguments):
        self._shl(*arguments, shift=np.right_shift)

    def _bfe(self, flags, types, target, a, start, length):
        spare = 8 * types[0].itemsize - int(length)
        self.put(target, self.get(a, types[0]) << (spare - int(start)) >> spare)

    def _prmt(self, flags, types, target, *operands):
        low, high, picks = (self.get(operand, types[0]) for operand in operands)
        picks = picks[:, None] >> np.arange(0, 16, 4)
        chosen = np.take_along_axis(np.stack([low, high], 1).view(np.int8), picks & 7, 1)
        self.put(target, np.where(picks & 8, chosen >> 7, chosen).view(np.uint32)[:, 0])

    def _selp(self, flags, types, target, a, b, test):
        sides = self.get(a, types[0]), self.get(b, types[0])
        self.put(target, np.where(self.get(test, TYPES["pred"]), *sides))

    def _setp(self, flags, types, target, a, b):
        a, b, test = self.get(a, types[0]), self.get(b, types[0]), flags[0]
        unordered = (a != a) | (b != b)
        ordered = COMPARISONS[test[:2]](a, b) if test[:2] in COMPARISONS else test == "num"
        self.put(target, np.where(unordered, test == "nan" or test.endswith("u"), ordered))

    def _cvt(self, flags, types, target, source):
        value = ROUNDINGS.get(flags[0], np.asarray)(self.get(source, types[1]))
        if value.dtype.kind == "f" != types[0].kind:
            limits = np.iinfo(types[0])
            value = np.nan_to_num(value.astype(np.longdouble)).clip(limits.min, limits.max)
        self.put(target, value.astype(types[0]))

    def _shfl(self, flags, types, target, source, lane, clamp, members):
        lanes = self.get(lane, types[0]) % 32
        partners = {"bfly": self.threads ^ lanes, "idx": self.threads // 32 * 32 + lanes}
        self.put(target, self.get(source, types[0])[partners[flags[1]]])

    def _redux(self, flags, types, target, source, members):
        combine = (PLAIN | {"add": np.add, "min": np.minimum, "max": np.maximum})[flags[1]]
        totals = combine.reduce(self.get(source, types[0]).reshape(-1, 32), 1, dtype=types[0])
        self.put(target, totals.repeat(32))

    def _bar(self, flags, *_):
        if "warp" not in flags or len(self.threads) == 32:
            self.readers, self.writers = {}, {}
            self.shared_readers[: self.shared_end] = self.shared_writers[: self.shared_end] = 0
        for warp in np.flatnonzero(_warps(self.active)):
            self.meetings[warp] += 1

    def _ld(self, flags, types, targets, address):
        if "param" in flags:
            value = self.parameters[int(address.strip("[]").rpartition("_")[2])]
            return self.put(targets, self.get(str(value), types[0]))
        names = _names(targets)
        memory, places = self._reach(flags, address, types[0].itemsize * len(names), False)
        values = np.zeros((len(self.threads), len(names)), types[0])
        values[self.active] = self._read(memory, places).view(types[0])
        for name, value in zip(names, values.T, strict=True):
            self.put(name, value.copy())

    def _st(self, flags, types, address, sources):
        values = np.stack([self.get(name, types[0]) for name in _names(sources)], 1)
        memory, places = self._reach(flags, address, values[0].nbytes, True)
        self._write(memory, places, values[self.active].view(np.uint8))

    def _ldmatrix(self, flags, types, targets, address):
        for name, places in self._matrices(flags, targets, address):
            values = np.zeros(len(self.threads), np.uint32)
            values[self.active] = self._read(self.shared, places).view(np.uint32)[:, 0]
            self.put(name, values)

    def _stmatrix(self, flags, types, address, sources):
        for name, places in self._matrices(flags, sources, address):
            values = self.get(name, TYPES["u32"])[self.active]
            self._write(self.shared, places, values[:, None].view(np.uint8))

    def _read(self, memory, places):
        if memory is self.shared and len(self.lengths) > 1 and places.size:
            own = self._note(self.shared_readers, places)
            # Warps may write the same values, so one that has written them need not wait.
            writers = self.shared_writers[places]
            assert ((writers == 0) | (writers & own > 0)).all(), "a race in shared memory"
        return memory[places]

    def _write(self, memory, places, values):
        if memory is self.shared and len(self.lengths) > 1 and places.size:
            earlier = self.shared_readers[places] | self.shared_writers[places]
            own = self._note(self.shared_writers, places)
            harmful = (memory[places] != values) & (earlier & ~own > 0)
            memory[places] = values
            assert not (harmful | (memory[places] != values)).any(), "a race in shared memory"
        memory[places] = values

    def _note(self, users, places):
        """Adds the active warps to the users of these bytes. Gives each thread's warp as a bit."""
        own = (1 << self.threads[self.active] // 32).astype(np.uint8)[:, None]
        np.bitwise_or.at(users, places, own)
        self.shared_end = max(self.shared_end, places.max() + 1)
        return own

    def _matrices(self, flags, registers, address):
        """Each register is an 8 x 8 matrix of 16 bits, whose rows eight of the lanes point to."""
        lane, half = self.threads[:, None] % 32, np.arange(4) // 2
        rows, columns = lane // 4 + 0 * half, lane % 4 * 2 + half
        rows, columns = (columns, rows) if "trans" in flags else (rows, columns)
        for n, name in enumerate(_names(registers)):
            starts = self._address(address)[self.threads[:, None] - lane + 8 * n + rows]
            yield name, (starts + 2 * columns + np.arange(4) % 2)[self.active]

    def _address(self, address):
        base, _, offset = address.strip("[ ]").partition("+")
        return self.get(base.strip(), TYPES["s64"]) + int(offset or 0)

    def _reach(self, flags, address, size, writing):
        """The memory, and the bytes of it that each active thread touches."""
        starts = self._address(address)[self.active]
        assert not (starts % size).any(), "a misaligned access"
        if "global" not in flags or not len(starts):
            return self.shared, starts[:, None] + np.arange(size)
        low, high = int(starts.min()), int(starts.max()) + size
        inside = (self.regions[:, 0] <= low) & (high <= self.regions[:, 1])
        assert inside.any(), "an access outside the arguments"
        for thread, start in zip(self.threads[self.active].tolist(), starts.tolist(), strict=True):
            warp = thread // 32
            now = thread, self.meetings[warp]
            assert _ordered(self.writers.get(start), warp, now), "a race with a write"
            if writing:
                assert _ordered(self.readers.get(start), warp, now), "a race with a read"
                self.writers[start] = {warp: now}
            else:
                readers = self.readers.setdefault(start, {})
                alone = _ordered({warp: readers.get(warp, now)}, warp, now)
                readers[warp] = now if alone else ("several", now[1])
        memory = np.frombuffer((ctypes.c_uint8 * (high - low)).from_address(low), np.uint8)
        return memory, (starts - low)[:, None] + np.arange(size)


def _ordered(accesses, warp, now):
    """Whether they were all by this thread, or by its warp before the lanes last met."""
    return not accesses or all(
        other == warp and (thread == now[0] or meetings < now[1])
        for other, (thread, meetings) in accesses.items()
    )


def _warps(threads):
    return threads.reshape(-1, 32).any(1)


def _names(operand):
    return re.findall(r"[^\s,{}]+", operand)
