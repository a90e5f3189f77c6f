"""Random tracks with the statistics of the contest's 24.

A route is a depth-first search from the top row to the far corner, one straight at a time. That is
serial work with little arithmetic, so it runs on a flat array of bytes and not on tensors.
"""

from array import array
from collections.abc import Callable, Sequence
from itertools import pairwise
from random import Random
from typing import NamedTuple, TypeVar

from envs_torch.race.track import EAST, HEADINGS, LEFT, NORTH, RIGHT, SOUTH, WALL, WEST, Track

T = TypeVar("T")
Draw = Callable[[], float]


def _urn(counts: dict[T, int]) -> list[T]:
    return [value for value, count in counts.items() for _ in range(count)]


SIZE = 50
BLOCK = 10  # the correct turn is the same throughout a block; the first has one more row and column
MIN_CHANGES = 20  # of turn, across the 40 borders between blocks; the contest's map has 22
DRS_CELLS = 5
DRS_PLACES = _urn({"straight": 80, "bend": 25, "dead end": 15})
FIRST_HEADINGS = _urn({SOUTH: 12, EAST: 10, WEST: 2})
ROUTE_LENGTHS = range(90, 600)
MAX_JUNCTIONS = 48
LONGEST_RACE = 900  # moves, for a driver who takes every wrong turn

# The next numbers are what the search tries. They are tuned so that what fits matches the contest.
STRAIGHTS = _urn({1: 3, 2: 1, 4: 1, 5: 15, 6: 11, 7: 6, 8: 4} | dict.fromkeys(range(9, 16), 7))
# A track's style: the lengths of its straights, and the least that lack of room may cut one to.
STYLES = [(STRAIGHTS, 5)] * 21 + [([3, 3, 20], 3), ([3, 3, 5], 3), ([5, 6, 7], 5)]
DEAD_ENDS = _urn({2: 5, 3: 1, 4: 17, 5: 17, 13: 5, 19: 5} | dict.fromkeys([*range(6, 13), 14], 15))
OBEDIENCE = 0.44  # the share of bends that try the map's turn first, so that corners give no clue
WANDERING = 0.79  # the share of the others that first try the turn away from the finish
JUNCTION_CHANCE = 0.9  # at a bend that turns the map's way, and has room for a dead end

# Cells are numbered row by row, inside a margin that spares every test of the grid's edges.
MARGIN = 2
STRIDE = SIZE + 2 * MARGIN
STEPS = [rows * STRIDE + columns for rows, columns in HEADINGS.values()]
CELLS = [(n // STRIDE - MARGIN, n % STRIDE - MARGIN) for n in range(STRIDE**2)]
FIRST, FINISH = CELLS.index((0, 0)), CELLS.index((SIZE - 1, SIZE - 1))
TO_EDGE = [(row, SIZE - 1 - column, SIZE - 1 - row, column) for row, column in CELLS]
BLOCKS = [max(r - 1, 0) // BLOCK * (SIZE // BLOCK) + max(c - 1, 0) // BLOCK for r, c in CELLS]
PATCHES = [2 * (row // 5 * SIZE + column // 5) for row, column in CELLS]
COUNTING = array("h", range(LONGEST_RACE))


class Route(NamedTuple):
    road: bytearray
    corners: list[int]  # the start, the bends and the finish
    headings: list[int]  # from each corner to the next


def season(seed: int, races: int) -> list[Track]:
    """Tracks whose junctions all follow one random map of correct turns."""
    draw = Random(seed).random  # the one method whose numbers every Python version keeps
    turn_map = _turn_map(draw)
    return [_track(draw, turn_map) for _ in range(races)]


def _turn_map(draw: Draw) -> list[int]:
    """A turn per block. Smooth maps are redrawn: they are easier to remember than the contest's."""
    blocks = range(SIZE // BLOCK)
    while True:
        rows = [[_pick(draw, (LEFT, RIGHT)) for _ in blocks] for _ in blocks]
        lines = [*rows, *zip(*rows, strict=True)]
        if sum(a != b for line in lines for a, b in pairwise(line)) >= MIN_CHANGES:
            return [turn for row in rows for turn in row]


def _track(draw: Draw, turn_map: list[int]) -> Track:
    style = _pick(draw, STYLES)
    while not (route := _route(draw, turn_map, *style)):
        pass
    to_finish = array("h", [WALL]) * STRIDE**2
    to_finish[FINISH], left = 0, route.road.count(1) - 1
    places: dict[str, list[int]] = {"straight": [], "bend": route.corners[1:-1], "dead end": []}
    for (first, last), heading in zip(pairwise(route.corners), route.headings, strict=True):
        straight = range(first, last, STEPS[heading])
        to_finish[_cut(straight)] = COUNTING[left : left - len(straight) : -1]
        left -= len(straight)
        places["straight"] += straight[1:]

    junctions = []
    for bend, arm in _dead_ends(draw, turn_map, route):
        to_finish[_cut(arm)] = COUNTING[to_finish[bend] + 1 : to_finish[bend] + 1 + len(arm)]
        junctions.append((*CELLS[bend], turn_map[BLOCKS[bend]]))
        places["dead end"] += arm

    drs: set[int] = set()
    while len(drs) < DRS_CELLS:
        drs.add(_pick(draw, places[_pick(draw, DRS_PLACES)] or places["straight"]))

    grid = array("h")
    for first in range(FIRST, FINISH, STRIDE):
        grid += to_finish[first : first + SIZE]
    start, heading = CELLS[route.corners[0]], route.headings[0]
    return Track(SIZE, grid, start, heading, [CELLS[cell] for cell in sorted(drs)], junctions)


def _route(draw: Draw, turn_map: list[int], lengths: list[int], shortest: int) -> Route | None:
    road, start = bytearray(STRIDE**2), FIRST + int(draw() * SIZE)
    road[start] = 1
    corners, options = [start], [[_pick(draw, FIRST_HEADINGS)]]
    headings: list[int] = []
    failed = set()  # patches that led nowhere, by row or by column: the search must not thrash
    while (here := corners[-1]) != FINISH:
        if not options[-1]:
            if not headings:
                return None
            options.pop()
            heading = headings.pop()
            failed.add(PATCHES[corners.pop()] + heading % 2)
            _pave(road, corners[-1], heading, (here - corners[-1]) // STEPS[heading], 0)
            continue
        heading = options[-1].pop()
        wanted = min(_pick(draw, lengths), TO_EDGE[here][heading])
        length = _room(road, here, heading, wanted)
        end = here + length * STEPS[heading]
        if length < 1 or length < min(wanted, shortest) or PATCHES[end] + heading % 2 in failed:
            continue
        _pave(road, here, heading, length, 1)
        corners.append(end)
        headings.append(heading)
        homeward, away = (SOUTH, NORTH) if heading % 2 else (EAST, WEST)
        if TO_EDGE[end][heading] < 2:  # the road cuts the grid in two, and one part has the finish
            options.append([away if heading == NORTH and end < start else homeward])
        elif draw() < OBEDIENCE:
            turn = turn_map[BLOCKS[end]]
            options.append([(heading - turn) % 4, (heading + turn) % 4])
        else:
            options.append([homeward, away] if draw() < WANDERING else [away, homeward])
    return Route(road, corners, headings) if road.count(1) - 1 in ROUTE_LENGTHS else None


def _dead_ends(draw: Draw, turn_map: list[int], route: Route) -> list[tuple[int, range]]:
    """Paves a wrong arm at some bends. Gives each of them with the arm's cells."""
    arms: list[tuple[int, range]] = []
    moves = route.road.count(1) - 1
    for bend, (before, after) in zip(route.corners[1:], pairwise(route.headings), strict=False):
        if after != (before + turn_map[BLOCKS[bend]]) % 4 or draw() > JUNCTION_CHANCE:
            continue
        wrong = (after + 2) % 4
        room = _room(route.road, bend, wrong, TO_EDGE[bend][wrong])
        length = next((n for _ in range(3) if (n := _pick(draw, DEAD_ENDS)) <= room), 0)
        detour = 2 * length + 3  # there and back, with a stop and two turns on the spot
        if length and moves + detour <= LONGEST_RACE and len(arms) < MAX_JUNCTIONS:
            arms.append((bend, _pave(route.road, bend, wrong, length, 1)))
            moves += detour
    return arms


def _room(road: bytearray, cell: int, heading: int, most: int) -> int:
    """How far a straight can run from `cell`, up to `most`, and touch no other road."""
    step, side = STEPS[heading], STEPS[heading - 1]
    for first in (cell + step, cell + step + side, cell + step - side):
        if (hit := road[first : first + (most + 1) * step : step].find(1)) >= 0:
            most = hit - 1
    return most


def _pave(road: bytearray, cell: int, heading: int, length: int, surface: int) -> range:
    step = STEPS[heading]
    cells = range(cell + step, cell + (length + 1) * step, step)
    road[_cut(cells)] = bytes([surface]) * length
    return cells


def _cut(cells: range) -> slice:
    return slice(cells.start, cells.stop, cells.step)


def _pick(draw: Draw, choices: Sequence[T]) -> T:
    return choices[int(draw() * len(choices))]
