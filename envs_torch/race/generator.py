"""Random tracks with the statistics of the contest's 24.

A route is a depth-first search from the top row to the far corner, one straight at a time. That is
serial work with little arithmetic, so Numba compiles it. Numba is slow to import: import this late.
"""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from numba.extending import register_jitable
from numpy.random import MT19937, Generator

from envs_torch.race.track import (
    EAST,
    HEADINGS,
    LEFT,
    NORTH,
    RIGHT,
    SOUTH,
    WALL,
    WEST,
    Calendar,
    recall,
)

Array = np.ndarray


def _urn(counts: dict[int, int]) -> Array:
    return np.repeat(list(counts), list(counts.values()))


SIZE = 50
BLOCK = 10  # the correct turn is the same throughout a block; the first has one more row and column
ACROSS = SIZE // BLOCK
MIN_CHANGES = 20  # of turn, across the 40 borders between blocks; the contest's map has 22
DRS_CELLS = 5
STRAIGHT, BEND, DEAD_END = range(3)
DRS_PLACES = _urn({STRAIGHT: 80, BEND: 25, DEAD_END: 15})
FIRST_HEADINGS = _urn({SOUTH: 12, EAST: 10, WEST: 2})
SHORTEST_ROUTE, LONGEST_ROUTE = 90, 599
MAX_JUNCTIONS = 48
LONGEST_RACE = 900  # moves, for a driver who takes every wrong turn

# The next numbers are what the search tries. They are tuned so that what fits matches the contest.
STRAIGHTS = _urn({1: 3, 2: 1, 4: 1, 5: 15, 6: 11, 7: 6, 8: 4} | dict.fromkeys(range(9, 16), 7))
# A track's style: the lengths of its straights, and the least that lack of room may cut one to.
STYLES = _urn({0: 21, 1: 1, 2: 1, 3: 1})
LENGTHS = STRAIGHTS, _urn({3: 2, 20: 1}), _urn({3: 2, 5: 1}), _urn({5: 1, 6: 1, 7: 1})
LEAST_LENGTHS = 5, 3, 3, 5
DEAD_ENDS = _urn({2: 5, 3: 1, 4: 17, 5: 17, 13: 5, 19: 5} | dict.fromkeys([*range(6, 13), 14], 15))
OBEDIENCE = 0.44  # the share of bends that try the map's turn first, so that corners give no clue
WANDERING = 0.79  # the share of the others that first try the turn away from the finish
JUNCTION_CHANCE = 0.9  # at a bend that turns the map's way, and has room for a dead end

# Cells are numbered row by row, inside a margin that spares every test of the grid's edges.
MARGIN = 2
STRIDE = SIZE + 2 * MARGIN
CELLS = STRIDE**2
STEPS = np.array([rows * STRIDE + columns for rows, columns in HEADINGS.values()])
ROWS, COLUMNS = np.indices((STRIDE, STRIDE)).reshape(2, -1) - MARGIN
FIRST, FINISH = MARGIN * (STRIDE + 1), (MARGIN + SIZE - 1) * (STRIDE + 1)
TO_EDGE = np.stack([ROWS, SIZE - 1 - COLUMNS, SIZE - 1 - ROWS, COLUMNS], 1)
BLOCKS = (ROWS - 1).clip(0) // BLOCK * ACROSS + (COLUMNS - 1).clip(0) // BLOCK
PATCHES = 2 * (ROWS // 5 * (SIZE // 5) + COLUMNS // 5)


class Route(NamedTuple):
    road: Array  # for each cell
    corners: Array  # the start, the bends and the finish
    headings: Array  # from each corner to the next


def seasons(seeds: Sequence[int], races: int) -> Calendar:
    """A season for each seed. Its tracks' junctions all follow one random map of correct turns."""
    shape = len(seeds), races
    tables = (
        np.full((*shape, SIZE, SIZE), WALL, np.int16),
        np.empty((*shape, 3), np.int32),
        np.empty((*shape, 2, DRS_CELLS), np.int32),
        np.full((*shape, 3, MAX_JUNCTIONS), [[WALL], [WALL], [0]], np.int32),
    )
    bits = MT19937(0)
    for seed, *season in zip(seeds, *tables, strict=True):
        *key, position = Random(seed).getstate()[1]  # numbers that every Python version keeps
        bits.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
        _fill_season(Generator(bits), *season)
    to_finish, starts, drs, junctions = map(torch.from_numpy, tables)
    return Calendar(to_finish, starts, drs, junctions, torch.stack([*map(recall, junctions)]))


@register_jitable
def _turn_map(dice: Generator) -> Array:
    """A turn per block. Smooth maps are redrawn: they are easier to remember than the contest's."""
    turns = np.empty(ACROSS**2, np.int64)
    while True:
        changes = 0
        for block in range(len(turns)):
            turns[block] = _pick(dice, (LEFT, RIGHT))
            changes += block % ACROSS > 0 and turns[block] != turns[block - 1]
            changes += block >= ACROSS and turns[block] != turns[block - ACROSS]
        if changes >= MIN_CHANGES:
            return turns


@register_jitable
def _route(dice: Generator, turn_map: Array, style: int) -> Route:
    """One search. If it fails, the route has no straights."""
    road = np.zeros(CELLS, np.bool_)
    failed = np.zeros(CELLS, np.bool_)  # patches that led nowhere, by row or column: no thrashing
    corners, headings = np.empty(CELLS, np.int64), np.empty(CELLS, np.int64)
    untried = np.empty(CELLS, np.int64)  # of a corner's ways on: `first`, then its opposite
    start = corners[0] = FIRST + int(dice.random() * SIZE)
    road[start], headings[0], untried[0] = True, _opposite(_pick(dice, FIRST_HEADINGS)), 1
    depth = moves = 0
    while corners[depth] != FINISH and (depth or untried[0]):
        here = corners[depth]
        if not untried[depth]:
            depth -= 1
            heading = headings[depth]
            failed[PATCHES[here] + heading % 2] = True
            length = (here - corners[depth]) // STEPS[heading]
            _pave(road, corners[depth], heading, length, False)
            moves -= length
            continue
        untried[depth] -= 1
        heading = headings[depth] = _opposite(headings[depth])
        wanted = min(_pick(dice, LENGTHS[style]), TO_EDGE[here, heading])
        length = _room(road, here, heading, wanted)
        end = here + length * STEPS[heading]
        if length < max(1, min(wanted, LEAST_LENGTHS[style])) or failed[PATCHES[end] + heading % 2]:
            continue
        _pave(road, here, heading, length, True)
        depth, moves = depth + 1, moves + length
        homeward = SOUTH if heading % 2 else EAST
        cut_off = TO_EDGE[end, heading] < 2  # the road splits the grid, and one part has the finish
        if cut_off:
            first = WEST if heading == NORTH and end < start else homeward
        elif dice.random() < OBEDIENCE:
            first = (heading + turn_map[BLOCKS[end]]) % 4
        else:
            first = _opposite(homeward) if dice.random() < WANDERING else homeward
        corners[depth], headings[depth], untried[depth] = end, _opposite(first), 2 - cut_off
    if not SHORTEST_ROUTE <= moves <= LONGEST_ROUTE:
        depth = 0
    return Route(road, corners[: depth + 1], headings[:depth])


@register_jitable
def _survey(dice: Generator, turn_map: Array, route: Route, grid: Array, junctions: Array) -> Any:
    """Adds dead ends, and fills in the moves to the finish. Gives each kind of place's cells."""
    road, corners, headings = route
    places, counts = np.empty((3, LONGEST_RACE), np.int64), np.zeros(3, np.int64)

    def note(kind: int, cell: int, to_finish: int) -> None:
        grid[ROWS[cell], COLUMNS[cell]] = to_finish
        places[kind, counts[kind]] = cell
        counts[kind] += 1

    moves = 0
    for leg, heading in enumerate(headings):
        moves += (corners[leg + 1] - corners[leg]) // STEPS[heading]
    left = grid[0, COLUMNS[corners[0]]] = moves
    for leg, heading in enumerate(headings):
        for cell in range(corners[leg], corners[leg + 1], STEPS[heading]):
            if cell != corners[0]:
                note(BEND if cell == corners[leg] else STRAIGHT, cell, left)
            left -= 1
    grid[-1, -1] = 0

    found = 0
    for leg in range(1, len(headings)):
        bend = corners[leg]
        wrong, turn = _opposite(headings[leg]), turn_map[BLOCKS[bend]]
        if headings[leg] != (headings[leg - 1] + turn) % 4 or dice.random() > JUNCTION_CHANCE:
            continue
        length = _dead_end(dice, _room(road, bend, wrong, TO_EDGE[bend, wrong]))
        detour = 2 * length + 3  # there and back, with a stop and two turns on the spot
        if length and moves + detour <= LONGEST_RACE and found < MAX_JUNCTIONS:
            row, column = ROWS[bend], COLUMNS[bend]
            _pave(road, bend, wrong, length, True)
            for depth in range(1, length + 1):
                note(DEAD_END, bend + depth * STEPS[wrong], grid[row, column] + depth)
            junctions[0, found], junctions[1, found], junctions[2, found] = row, column, turn
            found, moves = found + 1, moves + detour
    return places, counts


@register_jitable
def _dead_end(dice: Generator, room: int) -> int:
    """A length that fits, or 0 after three that do not."""
    for _ in range(3):
        length = _pick(dice, DEAD_ENDS)
        if length <= room:
            return length
    return 0


@register_jitable
def _place_drs(dice: Generator, places: Array, counts: Array, drs: Array) -> None:
    chosen, found = np.zeros(CELLS, np.bool_), 0
    while found < DRS_CELLS:
        kind = _pick(dice, DRS_PLACES)
        kind = kind if counts[kind] else STRAIGHT
        cell = _pick(dice, places[kind, : counts[kind]])
        found += not chosen[cell]
        chosen[cell] = True
    for cell in range(CELLS):
        if chosen[cell]:
            drs[0, -found], drs[1, -found] = ROWS[cell], COLUMNS[cell]
            found -= 1


@register_jitable
def _room(road: Array, cell: int, heading: int, most: int) -> int:
    """How far a straight can run from `cell`, up to `most`, and touch no other road."""
    step, side = STEPS[heading], STEPS[heading - 1]
    for length in range(most + 1):
        cell += step
        if road[cell] or road[cell + side] or road[cell - side]:
            return length - 1
    return most


@register_jitable
def _pave(road: Array, cell: int, heading: int, length: int, surface: bool) -> None:
    for distance in range(1, length + 1):
        road[cell + distance * STEPS[heading]] = surface


@register_jitable
def _opposite(heading: int) -> int:
    return (heading + 2) % 4


@register_jitable
def _pick(dice: Generator, choices: Any) -> int:
    return choices[int(dice.random() * len(choices))]


def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    int16, int32 = numba.int16, numba.int32
    tables = int16[:, :, ::1], int32[:, ::1], int32[:, :, ::1], int32[:, :, ::1]
    signature = numba.void(numba.typeof(Generator(MT19937(0))), *tables)
    try:
        return numba.njit(signature, cache=True)(function)
    except Exception:  # Numba's cache raises if it is damaged, full or read-only
        return numba.njit(signature)(function)


@_compiled
def _fill_season(
    dice: Generator, to_finish: Array, starts: Array, drs: Array, junctions: Array
) -> None:
    turn_map = _turn_map(dice)
    for race in range(len(starts)):
        style = _pick(dice, STYLES)
        route = _route(dice, turn_map, style)
        while not len(route.headings):
            route = _route(dice, turn_map, style)
        places, counts = _survey(dice, turn_map, route, to_finish[race], junctions[race])
        _place_drs(dice, places, counts, drs[race])
        starts[race, 0], starts[race, 1] = 0, COLUMNS[route.corners[0]]
        starts[race, 2] = route.headings[0]
