"""Cuts a very long function into several, since LLVM's time grows faster than a function does."""

import re
from collections import Counter
from itertools import pairwise

from neuroevo.compiler.cpu.assembly import LEAVE, Assembly, Register

# Up to these sizes, one function keeps every value in registers.
MAX_LINES, MAX_LOOPS = 80_000, 150
PART_LINES = 6_000  # which holds most inner loops whole
ATTRIBUTES = 'noinline nounwind "prefer-vector-width"="512"'
_NAME = re.compile(r"%(?:v\d+|table|poll)\b")
_DEFINITION = re.compile(r"^(%v\d+) = ", re.MULTILINE)


def functions(assembly: Assembly, heading: str) -> str:
    """The text of the function with this heading, and of the parts that are taken out of it."""
    outliner = _Outliner(assembly)
    if len(assembly.lines) > MAX_LINES or assembly.loops > MAX_LOOPS:
        for rare in assembly.rare:
            outliner.share(*rare)
        for boundaries in assembly.sequences:
            outliner.cut(boundaries)
    whole = _function(heading, [*outliner.allocations.values(), *filter(None, outliner.lines)])
    return "\n".join([whole, *outliner.parts])


class _Outliner:
    """Lines that have moved are left empty, so that the others keep their numbers."""

    def __init__(self, assembly: Assembly) -> None:
        self.lines, self.allocations = list(assembly.lines), dict(assembly.allocations)
        self.parts: list[str] = []
        self._rare: dict[str, str] = {}
        self._types = assembly.types
        self._uses: Counter[str] = Counter()

    def share(self, start: int, end: int, value: Register) -> None:
        """Calls a function for the value. Lines that differ only in their names share it."""
        text = "\n".join(self.lines[start:end])
        names = {name: f"%r{n}" for n, name in enumerate(dict.fromkeys(_NAME.findall(text)))}
        defined = set(_DEFINITION.findall(text))
        given = [f"{self._types[name]} {name}" for name in names if name not in defined]
        text = f"({', '.join(given)}) cold {ATTRIBUTES} {{\n{text}\nret {value}\n}}"
        text = _NAME.sub(lambda found: names[found[0]], text)
        if text not in self._rare:
            self._rare[text] = f"{value.type} @rare{len(self._rare)}"
            self.parts.append(f"define internal {self._rare[text]}{text}")
        self._replace(start, end, f"{value.name} = call {self._rare[text]}({', '.join(given)})")

    def cut(self, boundaries: list[int]) -> None:
        first, length = boundaries[0], 0
        for start, end in pairwise(boundaries):
            length += sum(map(bool, self.lines[start:end]))
            if length >= PART_LINES:
                self._outline(first, end)
                first, length = end, 0

    def _outline(self, start: int, end: int) -> None:
        self._uses = self._uses or Counter(_NAME.findall("\n".join(self.lines)))
        text = "\n".join(filter(None, self.lines[start:end]))
        uses, defined = Counter(_NAME.findall(text)), set(_DEFINITION.findall(text))
        # A buffer is written before it is read, so one that only this part uses can live in it.
        own = [name for name in uses if name in self.allocations and uses[name] == self._uses[name]]
        defined.update(own)
        shared = [name for name in uses if name not in defined]
        for name in shared:
            self._uses[name] -= uses[name] - 1
        types = [self._types.get(name, "ptr") for name in shared]
        arguments = ", ".join(
            f"{type}{' noalias' * (name in self.allocations)} {name}"
            for type, name in zip(types, shared, strict=True)
        )
        part = f"part{len(self.parts)}"
        self.parts.append(
            _function(f"@{part}({arguments})", [*map(self.allocations.pop, own), text])
        )
        call = f"%{part} = call i1 @{part}({arguments})"
        if LEAVE in text:
            call += f"\nbr i1 %{part}, label %{part}.stop, label %{part}.on"
            call += f"\n{part}.stop:\n{LEAVE}\n{part}.on:"
        self._replace(start, end, call)

    def _replace(self, start: int, end: int, call: str) -> None:
        self.lines[start:end] = [call] + [""] * (end - start - 1)


def _function(heading: str, lines: list[str]) -> str:
    """It returns whether the launch was stopped."""
    return "\n".join([f"define internal i1 {heading} {ATTRIBUTES} {{", *lines, "ret i1 false\n}"])
