"""Reads map files. Whatever is wrong with one is reported with its line."""

import math
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import NamedTuple, NoReturn

from envs_torch.city.maps import Building, CityMap, Cop, MapError, Node
from envs_torch.settings import expand

FORMS = {
    "node": "NAME X Y",
    "road": "NAME NAME",
    "start": "NAME",
    "goal": "NAME",
    "cop": "X Y RANGE [DAMAGE]",
    "building": "X Y WIDTH HEIGHT",
}
WORD = re.compile(r'#.*|"[^"]*"|[^\s#"]+|"')  # a comment, a quoted name, a word or a stray quote
TYPOGRAPHY = str.maketrans({"“": '"', "”": '"', "„": '"', "’": "'", "−": "-"})
MAX_NUMBER = 1e12
MAX_BLOCKS = 200  # from the start; beyond it float32 blurs where a car is
MAX_BYTES = 5_000_000
MAX_ITEMS = {"node": 10_000, "road": 30_000, "cop": 10_000, "building": 10_000}
MAX_EXITS = 100  # every node's row of exits is as long as the longest


class _Entry(NamedTuple):
    line: int
    kind: str
    words: list[str]

    def refuse(self, cause: str) -> NoReturn:
        raise MapError(f"line {self.line}: {cause}")

    def numbers(self) -> list[float]:
        """The values of the fields that are no names. All but X and Y are above zero."""
        values = []
        for field, word in zip(re.findall(r"\w+", FORMS[self.kind]), self.words, strict=False):
            if field == "NAME":
                continue
            try:
                value = float(word)
            except ValueError:
                self.refuse(f"{field} must be a number such as 1250 or 12.5, not {word!r}")
            if not abs(value) <= MAX_NUMBER:
                self.refuse(f"{field} must be within ±{MAX_NUMBER:g}, not {word}")
            if field not in ("X", "Y") and value <= 0:
                self.refuse(f"{field} must be above 0, not {word}")
            values.append(value)
        return values


def read_map(path: str | Path) -> CityMap:
    try:
        if expand(path).stat().st_size > MAX_BYTES:
            raise MapError(f"a map has at most {MAX_BYTES // 10**6} MB")
        text = expand(path).read_text(encoding="utf-8-sig")
        return parse_map(text.split("\n"))
    except OSError as error:
        raise MapError(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise MapError(f"{path}: line {line}: this is not UTF-8. Save the file as UTF-8") from error
    except MapError as error:
        raise MapError(f"{path}: {error}") from None


def parse_map(lines: Iterable[str]) -> CityMap:
    entries: dict[str, list[_Entry]] = {kind: [] for kind in FORMS}
    for number, line in enumerate(lines, 1):
        if entry := _entry(number, line):
            if len(entries[entry.kind]) == MAX_ITEMS.get(entry.kind):
                entry.refuse(f"a map has at most {MAX_ITEMS[entry.kind]} {entry.kind}s")
            entries[entry.kind].append(entry)

    nodes = [Node(entry.words[0], *entry.numbers()) for entry in entries["node"]]
    cops = [Cop(*entry.numbers()) for entry in entries["cop"]]
    buildings = [Building(*entry.numbers()) for entry in entries["building"]]
    names = [node.name.casefold() for node in nodes]
    _refuse_duplicates(entries["node"], names, "name")
    _refuse_duplicates(entries["node"], [node[1:] for node in nodes], "place")
    _refuse_duplicates(entries["cop"], [cop[:2] for cop in cops], "place")
    _refuse_duplicates(entries["building"], buildings, "place and size")

    numbers = {name: number for number, name in enumerate(names)}
    roads = [_road(entry, numbers) for entry in entries["road"]]
    _refuse_duplicates(entries["road"], map(frozenset, roads), "ends")
    start, goal = (_terminus(kind, entries[kind], numbers) for kind in ("start", "goal"))

    city = CityMap(tuple(nodes), tuple(roads), start, goal, tuple(cops), tuple(buildings))
    _check_journey(city, entries["goal"][0])
    _check_places(city, entries)
    return city


def _entry(number: int, line: str) -> _Entry | None:
    line = unicodedata.normalize("NFC", line).translate(TYPOGRAPHY)
    words = [word for word in WORD.findall(line) if word[0] != "#"]
    if not words:
        return None
    kind, *fields = (" ".join(word.strip('"').split()) for word in words)
    entry = _Entry(number, kind.casefold(), fields)
    if entry.kind not in FORMS:
        entry.refuse(f"a line starts with one of {', '.join(FORMS)} or #, not {kind[:40]!r}")
    if not all(fields):
        entry.refuse("a quotation mark is not closed, or has no name in it")
    form = FORMS[entry.kind]
    if not len(form.split()) - form.count("[") <= len(fields) <= len(form.split()):
        hint = ", and a name of several words in double quotes" if "NAME" in form else ""
        entry.refuse(f"write `{entry.kind} {form}`, with spaces between the fields{hint}")
    return entry


def _refuse_duplicates(entries: list[_Entry], keys: Iterable[Hashable], shared: str) -> None:
    first_lines: dict[Hashable, int] = {}
    for entry, key in zip(entries, keys, strict=True):
        if (first := first_lines.setdefault(key, entry.line)) != entry.line:
            what = " ".join([entry.kind, *entry.words])
            entry.refuse(f"duplicate {what}: line {first} has the same {shared}")


def _node(entry: _Entry, name: str, numbers: dict[str, int]) -> int:
    if name.casefold() not in numbers:
        entry.refuse(f"unknown node {name!r}. Mend the name, or add `node {FORMS['node']}` for it")
    return numbers[name.casefold()]


def _road(entry: _Entry, numbers: dict[str, int]) -> tuple[int, int]:
    a, b = (_node(entry, name, numbers) for name in entry.words)
    if a == b:
        entry.refuse(f"this road leads from {entry.words[0]} to itself")
    return a, b


def _terminus(kind: str, entries: list[_Entry], numbers: dict[str, int]) -> int:
    if not entries:
        raise MapError(f"there is no {kind}. Add the line `{kind} NAME`")
    _refuse_duplicates(entries, [kind] * len(entries), "keyword")
    return _node(entries[0], entries[0].words[0], numbers)


def _check_journey(city: CityMap, goal: _Entry) -> None:
    start_name, goal_name = city.nodes[city.start].name, city.nodes[city.goal].name
    if city.start == city.goal:
        goal.refuse(f"the goal {goal_name} is also the start")
    exits, reached, waiting = city.exits, {city.start}, [city.start]
    while waiting:
        new = {node for _, node in exits[waiting.pop()]} - reached
        reached |= new
        waiting += new
    if city.goal not in reached:
        goal.refuse(f"the goal {goal_name} is unreachable: no roads lead there from {start_name}")


def _check_places(city: CityMap, entries: dict[str, list[_Entry]]) -> None:
    origin, limit = city.nodes[city.start][1:], MAX_BLOCKS * city.block
    for entry in (*entries["node"], *entries["cop"], *entries["building"]):
        if math.dist(entry.numbers()[:2], origin) > limit:
            entry.refuse(
                f"this {entry.kind} is further from the start than {MAX_BLOCKS} times the median "
                f"road, which is {city.block:g} long"
            )
    for entry, exits in zip(entries["node"], city.exits, strict=True):
        if len(exits) > MAX_EXITS:
            entry.refuse(f"at most {MAX_EXITS} roads meet at a node, not {len(exits)}")
    cops = sorted(zip(city.cops, entries["cop"], strict=True))
    xs = [cop.x for cop, _ in cops]
    for other, (x, y, width, height) in zip(entries["building"], city.buildings, strict=True):
        for cop, entry in cops[bisect_right(xs, x) : bisect_left(xs, x + width)]:
            if y < cop.y < y + height:
                entry.refuse(f"this cop sees nothing from inside the building of line {other.line}")
