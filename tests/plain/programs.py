"""Random programs in plain Python, which never raise, and compute exactly in float32."""

import linecache
import math
import random

import torch

HEADER = """\
def program(x, n):
    a, b, i, j, flag = x[0].clone(), 0.5, n[0].clone(), int(n[1]), False
    y, grid, row, table = x.clone(), torch.zeros(3, 5), [0, 1, 2], {"k": 1}
    def bump(by):
        nonlocal j
        if by > 3:
            return j
        j = (j + int(by)) % 7
        return -j
"""
RESULT = "a, b, i, j, flag, y, grid, row[0] + 10 * row[1] + 100 * row[2], table['k']"
CONSTANTS = {
    "WORDS": ["ab", "cd", "ab"],
    "STEPS": [(0, 1), (2, -1), (-3, 0)],
    "C": torch.arange(6.0),
}


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = 0

    def one_of(self, *forms, depth=0):
        """Each capital in braces becomes an expression of that kind."""
        kinds = {"F": self.real, "I": self.whole, "B": self.test}
        first, *rest = self.random.choice(forms).split("{")
        return first + "".join(kinds[part[0]](depth + 1) + part[2:] for part in rest)

    def expression(self, depth, leaves, *compounds):
        return self.one_of(*leaves, *(compounds if depth <= 2 else ()), depth=depth)

    def real(self, depth):
        leaves = "a", "b", "x[1]", "y[2]", "y[-1].item()", "0.25", "-1.5", "float(a)"
        return self.expression(
            depth,
            leaves,
            *(
                "({F} + {F})",
                "({F} - {I})",
                "min({F}, {F})",
                "max({F}, {F}, 0)",
                "abs({F})",
            ),
            *("({F} if {B} else {F})", "y[{I} % 6]", "C[{I} % 6 - 6]", "y[y > {F}].sum()"),
            *("grid[{I} % 3, {I} % 5]", "grid[{I} % 3][{I} % 5]", "(float({F}) % 0.75)"),
            *("(x[i] if 0 <= i < 6 else {F})", "y[{I} % 8 - 1 : {I} % 8].sum()"),
            *("torch.tensor([{F}, {F}, 0.5]).max()", "sum(v for v in x if v > {F})"),
            "math.copysign({F}, {I} + 0.5)",
        )

    def whole(self, depth):
        leaves = "i", "j", "n[2]", "int(n[2])", "2", "-1", "table['k']", "row[1]"
        return self.expression(
            depth,
            leaves,
            *(
                "({I} + {I})",
                "({I} * {I} % 9)",
                "({I} // 2)",
                "int({F})",
                "round(float({F}))",
            ),
            *("math.floor({F})", "math.ceil({F})", "({I} if {B} else {I})", "row[{I} % 3]"),
            *("(12 // i if i != 0 else 5)", "(j and 12 % j)", "STEPS[{I} % 3][{I} % 2]"),
            *(
                "int({B})",
                "y.argmax()",
                "min({I}, {I})",
                "(int({I}) % 5) ** 2",
                "len(y[y < a])",
            ),
        )

    def test(self, depth):
        leaves = "a > 0", "i < j", "flag", "x[2] < y[3]", "j % 2 == 0", "x[4] > b"
        return self.expression(
            depth,
            leaves,
            *("({F} < {F})", "({I} == {I})", "({B} and {B})", "({B} or {B})", "(not {B})"),
            *("({I} <= {I} < {I})", "(0 <= j < 6 and y[j] > 0)", "({I} in (0, 3, 4))"),
            *("(WORDS[{I} % 3] == 'ab')", "any(v > {F} for v in y[:3])"),
            "((int({I}), j % 2) != (2, 1))",
        )

    def simple(self):
        return self.one_of(
            *("a = 0 + {F} % 8", "b = float({F}) % 8", "i = {I} % 11 - 2", "j = int({I}) % 9 - 1"),
            *("flag = {B}", "a += 0.5", "i += 1", "j -= 1", "y[{I} % 6] = {F} % 8", "y *= -1"),
            *("grid[{I} % 3, {I} % 5] += 1", "grid[{I} % 3][1] = {F}", "grid[:, {I} % 5] = y[:3]"),
            *("y[1:4] = {F} % 8", "y[y > {F}] = {F} % 8", "y[x < {F}] -= 0.25", "y = y.flip(0)"),
            *("y[{I} % 7 : {I} % 7] += 0.5", "row[{I} % 3] = int({I}) % 5", "i = bump({I})"),
            *(
                "table['k'] = int({I}) % 5",
                "i, j = STEPS[{I} % 3]",
                "y.clamp_(-1, 1.5)",
                "y = y.clone(); y[{I} % 6] = 3",
                "grid = grid.clone(); grid[1] += 1",
                "y = y.clone()",
            ),
        )

    def block(self, depth, in_loop, count):
        return [line for _ in range(count) for line in self.statement(depth, in_loop)]

    def inner(self, depth, in_loop):
        lines = self.block(depth + 1, in_loop, self.random.randint(1, 2))
        jumps = [f"return {RESULT}", *(["break", "continue"] * 2 if in_loop else [])]
        lines += [self.random.choice(jumps)] if self.random.random() < 0.3 else []
        return [f"    {line}" for line in lines]

    def statement(self, depth, in_loop):
        kind = self.random.choice(["simple"] * (2 + 2 * depth) + ["if", "if", "while", "for"])
        if kind == "simple" or depth > 2:
            return [self.simple()]
        if kind == "if":
            lines = [self.one_of("if {B}:"), *self.inner(depth, in_loop)]
            for word in self.random.choice([(), ("else:",), ("elif {B}:", "else:")]):
                lines += [self.one_of(word), *self.inner(depth, in_loop)]
            return lines
        self.counters += 1
        k = f"k{self.counters}"
        if kind == "for":
            lines = [self.one_of(f"for {k} in range(2):", f"for {k} in range({{I}} % 4):")]
        else:
            head = self.one_of(f"while {k} < 4 and {{B}}:", f"while {k} < {{I}} % 5:")
            lines = [f"{k} = 0", head, f"    {k} += 1"]
        lines += self.inner(depth, True)
        return lines + (
            ["else:", *self.inner(depth, in_loop)] if self.random.random() < 0.2 else []
        )


def program(seed, statements=4):
    """Its source is kept as a notebook keeps a cell's."""
    lines = [*Writer(seed).block(0, False, statements), f"return {RESULT}"]
    text = HEADER + "".join(f"    {line}\n" for line in lines)
    return compiled(text, f"<program {seed}, {statements}>"), text


def compiled(text, name):
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    scope = {"torch": torch, "math": math, **CONSTANTS}
    exec(compile(text, name, "exec"), scope)
    return scope["program"]
