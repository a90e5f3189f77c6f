"""The picture of a race: the maze on the left, the instruments on the right."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
from torch import Tensor

from envs_torch.race.car import TOP_SPEED
from envs_torch.race.state import NO_TARGET, RaceState
from envs_torch.race.track import HEADINGS, WALL
from envs_torch.scene import Box, Disc, Line, Point, Polygon, Scene, Shape, Text

FIELD, MARGIN, PANEL = 50.0, 2.0, 19.0  # a grid of any size is scaled to the field
LEFT = FIELD + 2 * MARGIN
INK, FAINT, SLOT = "#e6edf7", "#8393ab", "#222d40"
PAPAYA, GREEN, YELLOW, RED, BLUE = "#ff8a1f", "#3ecf8e", "#ffd93d", "#ff5c6c", "#5cb8ff"


def draw(state: RaceState) -> Scene:
    race = min(int(state.race), len(state.race_times) - 1)
    shapes = [*_maze(state, race), *_instruments(state, race), *_season(state, race)]
    size = LEFT + PANEL + MARGIN, FIELD + 2 * MARGIN
    return Scene(size, "#0e131c", shapes, 40, so_far=_so_far(state, race))


def _times(state: RaceState, race: int) -> list[float]:
    """Of each race, with the one under way, which the rules count only at its end."""
    times = state.race_times.tolist()
    times[race] += float(state.run.time)
    return times


def _so_far(state: RaceState, race: int) -> dict[str, float]:
    times = _times(state, race)
    return {
        "fitness": -sum(times),
        "season_time": sum(times),
        "deployments": int(state.totals.deployments + state.safety_car.deployments),
        **{f"race_{n + 1:02}_time": t if n <= race else math.nan for n, t in enumerate(times)},
    }


def _maze(state: RaceState, race: int) -> Iterator[Shape]:
    season, run = state.calendar, state.run
    grid = season.to_finish[race]
    unit = FIELD / max(grid.shape)
    at = partial(_at, unit)

    def rim(width: float) -> tuple[Point, Point]:
        return (MARGIN - width,) * 2, (FIELD + 2 * width,) * 2

    if state.safety_car.out:
        yield Box(*rim(1.3), 1.6, color=YELLOW, overlay="safety_car")
    yield Box(*rim(0.9), 1.2, color="#15251f")
    marks = season.drs[race].T, season.junctions[race].T, season.recalled[race], season.starts[race]
    cells = grid.numpy().astype(np.int32, copy=False).tobytes()
    yield from _track(grid.shape, cells, *map(_frozen, marks))

    (row, column), (down, right) = run.cell.tolist(), list(HEADINGS.values())[int(run.heading)]

    def on_car(forward: float, aside: float) -> Point:
        return at(row + forward * down + aside * right, column + forward * right - aside * down)

    if state.outcome.crashed:
        yield Disc(on_car(0.4, 0), 1.7 * unit, color=f"{RED}b0")
    if state.safety_car.out:
        yield Disc(on_car(0, 0), 1.9 * unit, color=f"{YELLOW}45", overlay="safety_car")
    if run.drs_open:
        yield Line(
            [on_car(-0.8, 0), on_car(-2.4, 0)], 0.5 * unit, color=f"{GREEN}b0", overlay="drs"
        )
    outline = [on_car(1.1, 0), on_car(-0.8, 0.8), on_car(-0.35, 0), on_car(-0.8, -0.8)]
    yield Polygon(outline, color=PAPAYA)


def _at(unit: float, row: float, column: float) -> Point:
    return MARGIN + (column + 0.5) * unit, MARGIN + (row + 0.5) * unit


def _frozen(table: Tensor) -> tuple[Any, ...]:
    return tuple(map(tuple, table.tolist()) if table.dim() > 1 else table.tolist())


@lru_cache(maxsize=32)
def _track(
    shape: tuple[int, ...], cells: bytes, drs: Any, junctions: Any, recalled: Any, start: Any
) -> list[Shape]:
    """What stays the same for a whole race."""
    grid, unit = np.frombuffer(cells, np.int32).reshape(shape), FIELD / max(shape)
    at = partial(_at, unit)
    roads = [(at(r, first), at(r, last)) for r, first, last in _runs(grid)]
    roads += [(at(first, c), at(last, c)) for c, first, last in _runs(grid.T)]
    shapes: list[Shape] = [Line(ends, 1.3 * unit, color="#66758c") for ends in roads]
    shapes += [Line(ends, 1.0 * unit, color="#2c3544") for ends in roads]

    for row, column in drs:
        if row != WALL:
            shapes.append(Disc(at(row, column), 0.85 * unit, color=f"{GREEN}40", overlay="drs"))
            shapes.append(Disc(at(row, column), 0.4 * unit, color=GREEN, overlay="drs"))
    for (row, column, turn), known in zip(junctions, recalled, strict=True):
        if turn:
            color = BLUE if known == turn else RED if known else FAINT
            shapes.append(Disc(at(row, column), 0.3 * unit, color=color, overlay="junction_memory"))
    shapes.append(Disc(at(*start[:2]), 0.36 * unit, color=INK))
    row, column = np.argwhere(grid == 0)[0].tolist()
    for square in range(9):
        corner = at(row - 0.6 + square // 3 * 0.4, column - 0.6 + square % 3 * 0.4)
        shapes.append(Box(corner, (0.4 * unit,) * 2, color="#10151f" if square % 2 else "#ffffff"))
    return shapes


def _runs(grid: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Each row's stretches of road: the row, and their first and last column."""
    road = grid != WALL
    joined = (road[:, :-1] & road[:, 1:]).astype(int)
    ends = np.argwhere(np.diff(joined, prepend=0, append=0)).tolist()
    for (row, first), (_, last) in zip(ends[::2], ends[1::2], strict=True):
        yield row, first, last


def _instruments(state: RaceState, race: int) -> Iterator[Shape]:
    run, totals = state.run, state.totals
    scale = PANEL / (TOP_SPEED * float(state.car.drs_factor))
    yield Text((LEFT, 1.4), f"Race {race + 1} of {len(state.race_times)}", 2.6, color=INK)
    yield Text((LEFT, 6.6), f"{float(run.speed):.0f}", 4.4, color=PAPAYA)
    yield Box((LEFT, 12), (PANEL, 1.2), 0.3, color=SLOT)
    yield Box((LEFT, 12), (float(run.speed) * scale, 1.2), color=PAPAYA)
    if state.target_speed != NO_TARGET:
        target = max(float(state.target_speed), 0)
        mark = LEFT + min(target * scale, PANEL)
        pointer = [(mark, 13.2), (mark - 0.6, 14.2), (mark + 0.6, 14.2)]
        yield Polygon(pointer, color=BLUE, overlay="target_speed")
        yield Text((LEFT, 15), f"Target: {target:.0f}", 1.9, color=BLUE, overlay="target_speed")
    if run.drs_open:
        yield Text((LEFT + PANEL - 4.6, 8.2), "DRS", 2.2, color=GREEN, overlay="drs")
    if state.safety_car.out:
        limit = float(state.safety_car.limit)
        color = RED if state.outcome.speeding else YELLOW
        yield Box((LEFT + limit * scale, 11.5), (0.3, 2.2), color=color, overlay="safety_car")
        yield Text((LEFT, 18), f"Safety car: {limit:.0f}", 1.9, color=color, overlay="safety_car")
    times = _times(state, race)
    figures = {
        "Race": f"{times[race]:.2f}",
        "Season": f"{sum(times):,.1f}",
        "Crashes": f"{int(totals.crashes)}",
        "Penalties": f"{int(totals.penalty_time)}",
    }
    for line, (name, figure) in enumerate(figures.items()):
        yield Text((LEFT, 23 + 3.2 * line), name, 1.9, color=FAINT)
        yield Text((LEFT + 10, 23 + 3.2 * line), figure, 1.9, color=INK)


def _season(state: RaceState, race: int) -> Iterator[Shape]:
    """A bar for the time of each race."""
    times = _times(state, race)
    width, height, floor = PANEL / len(times), 12.0, FIELD + MARGIN + 0.9
    yield Text((LEFT, floor - height - 3), "Race times", 1.9, color=FAINT)
    longest = max(*times, 10)
    for n, time in enumerate(times):
        bar = height * time / longest
        yield Box((LEFT + n * width, floor - height), (0.75 * width, height), color="#151d2b")
        color = PAPAYA if n == race else BLUE
        yield Box((LEFT + n * width, floor - bar), (0.75 * width, bar), color=color)
