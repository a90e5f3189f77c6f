from array import array
from collections import Counter
from itertools import groupby
from statistics import mean, stdev

import pytest

from envs_torch.race import generator, track_files
from envs_torch.race.track import EAST, HEADINGS, SOUTH, WALL, WEST, Track

SEASONS = 50
# Counts in the contest's 24 tracks, for lengths from 1 on. Longer ones are rare.
STRAIGHTS = [39, 22, 133, 24, 212, 124, 82, 45, 56, 56, 50, 43, 40, 38, 29]
DEAD_ENDS = [0, 23, 2, 48, 38, 21, 23, 18, 13, 14, 11, 14, 3, 7]


@pytest.fixture(scope="module")
def calendars():
    return generator.seasons(range(SEASONS), 24)


@pytest.fixture(scope="module")
def seasons(calendars):
    def track(to_finish, start, drs, junctions):
        listed = [tuple(junction) for junction in junctions.T.tolist() if junction[2]]
        grid = array("h", to_finish.numpy().tobytes())
        *cell, heading = start.tolist()
        return Track(50, grid, tuple(cell), heading, [*map(tuple, drs.T.tolist())], listed)

    return [list(map(track, *season)) for season in zip(*calendars[:4], strict=True)]


@pytest.fixture(scope="module")
def tracks(seasons):
    return [track for season in seasons for track in season]


@pytest.fixture(scope="module")
def routes(tracks):
    """For each track, its route's cells with the direction in which each is left."""
    routes = []
    for track in tracks:
        cell, route = track.start, {}
        while left := moves(track, cell):
            route[cell] = next(d for d in HEADINGS.values() if moves(track, cell, d) == left - 1)
            cell = cell[0] + route[cell][0], cell[1] + route[cell][1]
        routes.append(route)
    return routes


def moves(track, cell, direction=(0, 0), steps=1):
    row, column = cell[0] + steps * direction[0], cell[1] + steps * direction[1]
    return track.to_finish[row * 50 + column] if 0 <= row < 50 and 0 <= column < 50 else WALL


def misfit(lengths, counts):
    """The share of one histogram that would have to move to make the other."""
    found = Counter(lengths)
    return sum(abs(found[n] / len(lengths) - c / sum(counts)) for n, c in enumerate(counts, 1)) / 2


def test_tracks_obey_the_rules_for_files_and_read_back_the_same(tracks):
    for track in tracks[:120]:
        assert track_files.parse(track_files.to_text(track)) == track
    assert {(t.start[0], t.to_finish[-1], len(t.to_finish), len(t.drs)) for t in tracks} == {
        (0, 0, 2500, 5)
    }


def test_routes_match_the_contest(tracks, routes):
    lengths = [len(route) for route in routes]
    assert mean(lengths) == pytest.approx(305, rel=0.04)
    assert stdev(lengths) == pytest.approx(106, rel=0.2)
    straights = [len(list(run)) for route in routes for _, run in groupby(route.values())]
    assert len(straights) / SEASONS == pytest.approx(1011, rel=0.05)
    assert misfit(straights, STRAIGHTS) < 0.05
    headings = Counter(track.heading for track in tracks)
    assert [headings[h] / SEASONS for h in (SOUTH, EAST, WEST)] == pytest.approx([12, 10, 2], abs=1)


def test_dead_ends_match_the_contest(tracks, routes):
    lengths = [
        next(n for n in range(50) if moves(track, cell, route[cell], -n - 1) == WALL)
        for track, route in zip(tracks, routes, strict=True)
        for cell in (junction[:2] for junction in track.junctions)
    ]
    assert len(lengths) / SEASONS == pytest.approx(237, rel=0.05)
    assert mean(lengths) == pytest.approx(6.7, rel=0.05)
    assert misfit(lengths, DEAD_ENDS) < 0.08


def test_most_drs_cells_are_on_the_route(tracks, routes):
    on_route = sum(cell in r for t, r in zip(tracks, routes, strict=True) for cell in t.drs)
    assert on_route / SEASONS == pytest.approx(105, abs=2)


def test_each_season_has_one_map_of_turns_of_its_own(seasons):
    maps = []
    for season in seasons:
        junctions = (junction for track in season for junction in track.junctions)
        turns = {(max(r - 1, 0) // 10, max(c - 1, 0) // 10, turn) for r, c, turn in junctions}
        assert len(turns) == len({turn[:2] for turn in turns})
        maps.append(frozenset(turns))
    assert len(set(maps)) == SEASONS


def test_the_junction_memory_is_as_good_as_in_the_contest(calendars):
    right = calendars.recalled == calendars.junctions[:, :, 2]
    assert right[calendars.recalled != 0].float().mean() == pytest.approx(0.85, abs=0.015)
