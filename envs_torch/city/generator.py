"""Seeded maps of any size: a crooked grid with roads missing, full of buildings and cops."""

import math
from random import Random

from envs_torch.city.maps import Building, CityMap, Cop, Node

SPACING = 100
CROOKEDNESS = 12  # how far a node strays from the grid, along each axis
MISSING_ROADS = 0.25  # of those that the map can lose and stay connected
BUILT_BLOCKS = 0.75
POLICED_BLOCKS = 0.45
COP_RANGE = 70, 150
FIREPOWER = 2.0, 6.0  # a cop's damage times the grid's side, so that size leaves the danger alike


class _Dice:
    """Python promises the same numbers in every version for `random()` alone."""

    def __init__(self, seed: int) -> None:
        self.unit = Random(seed).random

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.unit()

    def whole(self, low: float, high: float) -> float:
        return float(round(self.between(low, high)))


def generate_map(nodes: int, seed: int) -> CityMap:
    """The start is at the top left, and the goal at the bottom right."""
    dice = _Dice(seed)
    columns = math.ceil(math.sqrt(nodes))
    rows = math.ceil(nodes / columns)
    cells = [(column, row) for row in range(rows) for column in range(columns)]
    last_row = (rows - 1) * columns
    del cells[last_row : last_row + len(cells) - nodes]

    def stray(line: int) -> float:
        return line * SPACING + dice.whole(-CROOKEDNESS, CROOKEDNESS)

    places = [Node(str(n), stray(column), stray(row)) for n, (column, row) in enumerate(cells)]
    cops, buildings = [], []
    for left, top in (
        (c * SPACING, r * SPACING) for r in range(rows - 1) for c in range(columns - 1)
    ):
        if dice.unit() < BUILT_BLOCKS:
            width, height = dice.whole(28, 48), dice.whole(28, 48)
            x, y = dice.whole(26, 74 - width), dice.whole(26, 74 - height)
            buildings.append(Building(left + x, top + y, width, height))
        if dice.unit() < POLICED_BLOCKS:
            along, kerb = dice.whole(20, 80), 20.0 if dice.unit() < 0.5 else 80.0
            x, y = (along, kerb) if dice.unit() < 0.5 else (kerb, along)
            damage = round(dice.between(*FIREPOWER) / columns, 3)
            cops.append(Cop(left + x, top + y, dice.whole(*COP_RANGE), damage))
    return CityMap(tuple(places), _roads(cells, dice), 0, nodes - 1, tuple(cops), tuple(buildings))


def _roads(cells: list[tuple[int, int]], dice: _Dice) -> tuple[tuple[int, int], ...]:
    """A random spanning tree of the grid, by Kruskal's algorithm, and most of its other roads."""
    numbers = {cell: number for number, cell in enumerate(cells)}
    grid = [
        (number, numbers[neighbour])
        for (column, row), number in numbers.items()
        for neighbour in ((column + 1, row), (column, row + 1))
        if neighbour in numbers
    ]
    leaders = list(range(len(cells)))

    def leader(node: int) -> int:
        while leaders[node] != node:
            leaders[node] = leaders[leaders[node]]
            node = leaders[node]
        return node

    roads = []
    for a, b in sorted(grid, key=lambda _: dice.unit()):
        if leader(a) != leader(b) or dice.unit() >= MISSING_ROADS:
            leaders[leader(a)] = leader(b)
            roads.append((a, b))
    return tuple(sorted(roads))
