"""Finds the lap in a skeleton: the longest way round that turns no more than it must."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from envs_torch.cars.regions import NEIGHBOURS, Mask
from envs_torch.circuit import evenly_spaced, perimeter
from envs_torch.geometry import bearing, wrap_angle

Pixel = tuple[int, int]  # (x, y)
Graph = dict[Pixel, list[Pixel]]
Stretch = tuple[Pixel, ...]  # from a junction to the next

MOST_JUNCTIONS = 40
MOST_WALKS = 3000  # that are followed from each first stretch
MOST_LAPS = 200  # that are compared
SHARED = 6  # in road widths: a stretch this short may be a crossing, and so be driven twice


def graph_of(skeleton: Mask) -> Graph:
    """A diagonal counts only where no path of two straight steps does the same."""
    pixels = {(x, y) for y, x in np.argwhere(skeleton).tolist()}
    return {
        (x, y): [
            (x + dx, y + dy)
            for dy, dx in NEIGHBOURS
            if (x + dx, y + dy) in pixels
            and not (dx and dy and ((x + dx, y) in pixels or (x, y + dy) in pixels))
        ]
        for x, y in sorted(pixels)
    }


def without_tails(graph: Graph) -> Graph:
    graph = {pixel: list(others) for pixel, others in graph.items()}
    ends = [pixel for pixel, others in graph.items() if len(others) < 2]
    for end in ends:
        for other in graph.pop(end):
            graph[other].remove(end)
            if len(graph[other]) == 1:
                ends.append(other)
    return graph


def far_ends(graph: Graph) -> tuple[Pixel, Pixel]:
    """The ends of the longest line."""

    def furthest(start: Pixel) -> Pixel:
        queue, seen = [start], {start}
        for pixel in queue:
            queue += (new := [other for other in graph[pixel] if other not in seen])
            seen.update(new)
        return queue[-1]

    first = furthest(next(iter(graph)))
    return first, furthest(first)


def junctions(graph: Graph) -> list[Pixel]:
    return [pixel for pixel, others in graph.items() if len(others) > 2]


def best_lap(graph: Graph, width: float) -> Tensor | None:
    """The `[n, 2]` pixels of the lap, in a graph that has no tails."""
    exits = _exits(graph)
    stretches = sorted({_either_way(s) for some in exits.values() for s in some}, key=len)
    laps = [
        walk
        for first in stretches[-4:]
        for walk in islice(_walks([first], exits, width), MOST_WALKS)
        if walk[-1][-1] == first[0] and walk[-1] != first[::-1]
    ]

    def covered(lap: list[Stretch]) -> int:
        return sum(map(len, set(map(_either_way, lap))))

    def points(lap: list[Stretch]) -> Tensor:
        return torch.from_numpy(np.concatenate([arrays[stretch] for stretch in lap]))

    arrays = {s: np.array(s[1:], np.float32) + 0.5 for some in exits.values() for s in some}
    laps = sorted(laps, key=covered, reverse=True)[:MOST_LAPS]
    best = max(
        laps, key=lambda lap: covered(lap) / width - _bending(points(lap), width), default=[]
    )
    return points(best) if best else None


def _exits(graph: Graph) -> dict[Pixel, list[Stretch]]:
    exits = defaultdict(list)
    for start in junctions(graph) or list(graph)[:1]:
        for second in graph[start]:
            line = [start, second]
            while line[-1] != start and len(graph[line[-1]]) == 2:
                line.append(next(other for other in graph[line[-1]] if other != line[-2]))
            if line[-1] != start or len(line) > 8:  # not a knot of pixels
                exits[start].append(tuple(line))
    return exits


def _walks(
    walk: list[Stretch], exits: dict[Pixel, list[Stretch]], width: float
) -> Iterator[list[Stretch]]:
    """This walk and all that go on from it, those that keep straight first."""
    yield walk
    here = walk[-1][-1]
    behind = walk[-1][max(0, len(walk[-1]) - round(2 * width))]

    def turn(stretch: Stretch) -> float:
        ahead = stretch[min(round(2 * width), len(stretch) - 1)]
        before, after = (
            math.atan2(b[1] - a[1], b[0] - a[0]) for a, b in ((behind, here), (here, ahead))
        )
        return abs(math.remainder(after - before, math.tau))

    for stretch in sorted(exits[here], key=turn):
        uses = sum(stretch[:2] in (done[:2], done[:-3:-1]) for done in walk)
        if stretch[:2] != walk[-1][:-3:-1] and uses < 1 + (len(stretch) < SHARED * width):
            yield from _walks([*walk, stretch], exits, width)


def _either_way(stretch: Stretch) -> Stretch:
    return stretch if stretch[:2] < stretch[:-3:-1] else stretch[::-1]


def _bending(points: Tensor, width: float) -> float:
    """The sum of the squared turns between chords a road's width long."""
    points = evenly_spaced(points, max(16, round(4 * float(perimeter(points)) / width)))
    headings = bearing(points.roll(-4, 0) - points)
    return float(wrap_angle(headings.roll(-4) - headings).square().sum()) / 4
