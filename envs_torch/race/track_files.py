"""Tracks as text: a line per row of the grid, and a character per cell."""

import re
from array import array
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from envs_torch.race.track import HEADINGS, LEFT, MAX_MOVES, MAX_SIZE, RIGHT, WALL, Cell, Track
from envs_torch.settings import SettingError, expand

LEGEND = {"#": "wall", ".": "road", "D": "DRS", "S": "start", "F": "finish"}
COMMENT = "//"
MAX_ROAD = 2**15 - 1  # distances are held in 16 bits
MAX_BYTES = 1_000_000


class TrackError(ValueError):
    """A grid is no track."""


def load(sources: Iterable[str]) -> tuple[str, ...]:
    """The checked, clean grids of files, of folders of `.txt` files, and of texts with lines."""
    grids = []
    for number, source in enumerate(sources, 1):
        if "\n" in source:
            grids.append(_checked(source, f"entry {number}"))
            continue
        path = expand(source)
        try:
            for file in _files(path):
                if file.stat().st_size > MAX_BYTES:
                    raise SettingError("tracks", f"cannot use {file}: a track has at most 1 MB")
                grids.append(_checked(file.read_text("utf-8-sig", "replace"), str(file)))
        except OSError as error:
            problem = f"cannot read {error.filename}: {error.strerror}"
            raise SettingError("tracks", problem) from error
    return tuple(grids)


def parse(text: str) -> Track:
    """The track of a grid whose roads form a tree, with every turn of the route at a wall."""
    lines, rows = _rows(text)
    road = {(r, c): mark for r, row in enumerate(rows) for c, mark in enumerate(row) if mark != "#"}

    def fault(cell: Cell, cause: str) -> TrackError:
        return TrackError(f"line {lines[cell[0]]}, cell {cell[1] + 1}: {cause}")

    def only(mark: str) -> Cell:
        cells = [cell for cell in road if road[cell] == mark]
        if not cells:
            raise TrackError(f"it has no {LEGEND[mark]}; mark one cell {mark}")
        if len(cells) > 1:
            raise fault(cells[1], f"a second {LEGEND[mark]}; mark only one cell {mark}")
        return cells[0]

    start, finish = only("S"), only("F")
    homeward: dict[Cell, int] = {}  # the heading from each cell towards the finish
    distances, queue = {finish: 0}, [finish]
    for cell in queue:
        for heading in range(4):
            beside = _step(cell, heading)
            if beside in road and heading != homeward.get(cell):
                if beside in distances:
                    raise fault(beside, "the road makes a loop here, or is two cells wide")
                homeward[beside], distances[beside] = (heading + 2) % 4, distances[cell] + 1
                queue.append(beside)
    if start not in distances:
        raise fault(start, "no road leads from the start to the finish")
    if stray := [cell for cell in road if cell not in distances]:
        raise fault(stray[0], "this road is cut off from the rest")
    if distances[start] > MAX_MOVES or len(road) > MAX_ROAD:
        raise TrackError(
            f"its route has {distances[start]} moves and its roads {len(road)} cells, "
            f"but the limits are {MAX_MOVES} and {MAX_ROAD}"
        )

    route = [start]
    while route[-1] != finish:
        route.append(_step(route[-1], homeward[route[-1]]))
    junctions = []
    for previous, cell in pairwise(route[:-1]):
        before, after = homeward[previous], homeward[cell]
        if after != before and _step(cell, before) in road:
            raise fault(cell, "the route turns off a road that goes on; a turn needs a wall ahead")
        if after != before and _step(cell, after + 2) in road:
            junctions.append((*cell, RIGHT if after == (before + RIGHT) % 4 else LEFT))

    cells = ((r, c) for r in range(len(rows)) for c in range(len(rows[0])))
    to_finish = array("h", (distances.get(cell, WALL) for cell in cells))
    drs = [cell for cell in road if road[cell] == "D"]
    return Track(len(rows[0]), to_finish, start, homeward[start], drs, junctions)


def to_text(track: Track) -> str:
    """The grid that `parse` reads as this track."""
    marks = ["#" if moves == WALL else "." if moves else "F" for moves in track.to_finish]
    for (row, column), mark in [*((cell, "D") for cell in track.drs), (track.start, "S")]:
        marks[row * track.width + column] = mark
    starts = range(0, len(marks), track.width)
    return "".join("".join(marks[first : first + track.width]) + "\n" for first in starts)


def _files(path: Path) -> list[Path]:
    """A folder's tracks go in the order in which people number them: 2.txt before 10.txt."""
    if not path.is_dir():
        return [path]
    files = [file for file in path.glob("[!.]*") if file.suffix.lower() == ".txt"]
    if not files:
        raise SettingError("tracks", f"names the folder {path}, which has no .txt file")
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), f.name.lower()))


def _checked(text: str, name: str) -> str:
    try:
        return to_text(parse(text))
    except TrackError as error:
        raise SettingError("tracks", f"cannot use {name}: {error}") from error


def _rows(text: str) -> tuple[list[int], list[str]]:
    """The grid's rows, without comments and white space, and the line that each stands on."""
    lines: list[int] = []
    rows: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        row = "".join(line.partition(COMMENT)[0].split()).upper()
        if "\ufffd" in row or "\0" in row:
            raise TrackError(f"line {number} is not UTF-8 text; save the file as UTF-8")
        if unknown := [mark for mark in row if mark not in LEGEND]:
            legend = ", ".join(f"{mark} {meaning}" for mark, meaning in LEGEND.items())
            raise TrackError(
                f"line {number}, cell {row.index(unknown[0]) + 1}: {unknown[0]!r} is none of "
                f"{legend}; a comment starts with {COMMENT}"
            )
        if row and rows and len(row) != len(rows[0]):
            raise TrackError(
                f"line {number} has {len(row)} cells, but line {lines[0]} has {len(rows[0])}; "
                "spaces are not cells"
            )
        if row:
            lines.append(number)
            rows.append(row)
    if not rows:
        raise TrackError("it has no grid")
    if max(len(rows), len(rows[0])) > MAX_SIZE:
        raise TrackError(f"its grid is {len(rows)} by {len(rows[0])}, and the limit is {MAX_SIZE}")
    return lines, rows


def _step(cell: Cell, heading: int) -> Cell:
    rows, columns = list(HEADINGS.values())[heading % 4]
    return cell[0] + rows, cell[1] + columns
