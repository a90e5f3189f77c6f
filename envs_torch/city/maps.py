"""A map as its file describes it, in the file's own units."""

import math
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple


class MapError(ValueError):
    """A map cannot be used. The message gives the line and the cause."""


class Node(NamedTuple):
    name: str
    x: float
    y: float


class Cop(NamedTuple):
    x: float
    y: float
    range: float
    damage: float = 1.0  # for each step that a car is in range and in sight


class Building(NamedTuple):
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class CityMap:
    """Roads are two-way and straight. They, `start` and `goal` give nodes by number."""

    nodes: tuple[Node, ...]
    roads: tuple[tuple[int, int], ...]
    start: int
    goal: int
    cops: tuple[Cop, ...]
    buildings: tuple[Building, ...]

    @property
    def road_lengths(self) -> list[float]:
        return [math.dist(self.nodes[a][1:], self.nodes[b][1:]) for a, b in self.roads]

    @property
    def block(self) -> float:
        """The median road's length, which sets the scale of the car and of the extra costs."""
        return median_low(self.road_lengths)

    @property
    def exits(self) -> list[list[tuple[int, int]]]:
        """For each node, the roads that leave it, each with the node at its other end."""
        exits: list[list[tuple[int, int]]] = [[] for _ in self.nodes]
        for road, (a, b) in enumerate(self.roads):
            exits[a].append((road, b))
            exits[b].append((road, a))
        return exits

    def lines(self) -> tuple[str, ...]:
        """The lines of a file that reads back as this very map."""
        names = [_quoted(node.name) for node in self.nodes]
        return (
            *(f"node {_quoted(node.name)} {_numbers(node[1:])}" for node in self.nodes),
            f"start {names[self.start]}",
            f"goal {names[self.goal]}",
            *(f"road {names[a]} {names[b]}" for a, b in self.roads),
            *(f"cop {_numbers(cop)}" for cop in self.cops),
            *(f"building {_numbers(building)}" for building in self.buildings),
        )


def _quoted(name: str) -> str:
    return f'"{name}"' if " " in name or "#" in name else name


def _numbers(values: tuple[float, ...]) -> str:
    return " ".join(repr(value).removesuffix(".0") for value in values)
