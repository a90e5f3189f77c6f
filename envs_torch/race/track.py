"""Tracks, and the tables in which a season holds them. Cells are (row, column)."""

from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Cell = tuple[int, int]

HEADINGS = {"north": (-1, 0), "east": (0, 1), "south": (1, 0), "west": (0, -1)}  # clockwise
NORTH, EAST, SOUTH, WEST = range(4)
LEFT, RIGHT = -1, 1  # a turn is what it adds to the heading
WALL = -1
MAX_MOVES = 1000  # in one race
MAX_SIZE = 250  # cells along a side


class Track(NamedTuple):
    width: int
    to_finish: "array[int]"  # 16 bits per cell, row by row: the moves to the finish, or WALL
    start: Cell
    heading: int  # an index into HEADINGS
    drs: list[Cell]
    junctions: list[tuple[int, int, int]]  # in the route's order: row, column and correct turn


class Calendar(NamedTuple):
    """A season's tracks. Each field has an entry per race, and lists are padded with WALL."""

    to_finish: Tensor  # [races, rows, columns]
    starts: Tensor  # [races, 3]: row, column and heading
    drs: Tensor  # [races, 2, places]: rows and columns
    junctions: Tensor  # [races, 3, places]: rows, columns and correct turns, which pad with 0
    recalled: Tensor  # [races, places]: the turn at the nearest junction of an earlier race, or 0


def calendar(tracks: Sequence[Track], drs_places: int, junction_places: int) -> Calendar:
    grids = [torch.frombuffer(t.to_finish, dtype=torch.int16).view(-1, t.width) for t in tracks]
    size = [max(grid.shape[axis] for grid in grids) for axis in (0, 1)]
    to_finish = torch.full((len(tracks), *size), WALL, dtype=torch.int16)
    for table, grid in zip(to_finish, grids, strict=True):
        table[: grid.shape[0], : grid.shape[1]] = grid
    junctions = _table((track.junctions for track in tracks), junction_places, (WALL, WALL, 0))
    return Calendar(
        to_finish=to_finish,
        starts=torch.tensor([(*track.start, track.heading) for track in tracks], dtype=torch.int32),
        drs=_table((track.drs for track in tracks), drs_places, (WALL, WALL)),
        junctions=junctions,
        recalled=recall(junctions),
    )


def _table(lists: Iterable[Sequence[Sequence[int]]], places: int, blank: Sequence[int]) -> Tensor:
    numbers = array("i")
    for entries in lists:
        for entry in entries:
            numbers.extend(entry)
        numbers.extend(array("i", blank) * (places - len(entries)))
    table = torch.frombuffer(numbers, dtype=torch.int32).view(-1, places, len(blank))
    return table.transpose(1, 2).contiguous()


def recall(junctions: Tensor) -> Tensor:
    """The junction memory. It holds only what earlier races have revealed; the oldest wins ties."""
    recalled = torch.zeros_like(junctions[:, 2])
    race, place = junctions[:, 2].nonzero(as_tuple=True)
    if len(race):
        row, column, turn = junctions[race, :, place].T
        apart = (row[:, None] - row) ** 2 + (column[:, None] - column) ** 2
        apart = apart.masked_fill(race[:, None] <= race, torch.iinfo(apart.dtype).max)
        recalled[race, place] = turn[apart.argmin(1)] * (race > race[0])
    return recalled
