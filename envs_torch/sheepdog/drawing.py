"""The picture of a field."""

import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor

from envs_torch.scene import Box, Disc, Line, Point, Polygon, Scene, Shape, Text, Trail
from envs_torch.sheepdog.flock import Flock
from envs_torch.sheepdog.state import (
    PEN_CORNER,
    PEN_SIZE,
    SIZE,
    TICKS_PER_SECOND,
    Kind,
    Obstacles,
    SheepdogState,
    Tally,
)
from envs_torch.sheepdog.terrain import FUNNEL, GATE, PEN_FENCES

FLEECES = {
    Kind.ORDINARY: "#f7f4ea",
    Kind.LEADER: "#f4cf6a",
    Kind.LONER: "#b9a58c",
    Kind.FLIGHTY: "#f6c9cf",
    Kind.OLD_EWE: "#9aa1a8",
}
SHADOW, INK = "#12301a50", "#f7f4ea"
COLLECT, DRIVE, NEITHER = "#ff9f43", "#7fdcff", "#b7c4b0"


def draw(state: SheepdogState) -> Scene:
    flock = Flock.of(state)
    loose = int(flock.loose.sum())
    shapes = [*_ground(), *(_obstacles(state.obstacles) if state.obstacles else ())]
    shapes.append(Trail("dog", flock.dog.tolist(), 0.3, color="#16301c70", overlay="trail"))
    shapes += [*_fences(), *_sheep(state), *(_spots(flock) if loose else ()), *_dog(state)]
    shapes += [
        *_reading(state.tally),
        Text((91, 2.5), f"{len(flock.sheep) - loose} of {len(flock.sheep)} in", 4.6, color=INK),
        Text((91, 8.5), f"{int(state.ticks) / TICKS_PER_SECOND:.1f} s", 4.6, color=INK),
    ]
    return Scene(SIZE, "#5b9a4c", shapes, TICKS_PER_SECOND)


def _ground() -> Iterator[Shape]:
    width, height = SIZE
    for x in range(0, int(width), 16):
        yield Box((x, 0), (8, height), color="#60a051")
    (top, top_end), (bottom, bottom_end) = FUNNEL
    yield Polygon(
        [top_end, (width, -1), (width, height + 1), bottom_end, bottom, top], color="#36603a"
    )
    yield Box(PEN_CORNER, PEN_SIZE, color="#b79f62")


def _fences() -> Iterator[Shape]:
    yield Line(GATE, 0.3, color="#6b472a60")
    for start, end in (*PEN_FENCES, *FUNNEL):
        yield Line([start, end], 0.6, color="#7d5633")
        posts = torch.linspace(0, 1, round(math.dist(start, end) / 4) + 1)[:, None]
        for post in torch.lerp(torch.Tensor(start), torch.Tensor(end), posts).tolist():
            yield Disc(post, 0.55, color="#54381f")


def _obstacles(obstacles: Obstacles) -> Iterator[Shape]:
    (pond, boulder, *trees), radii = obstacles.centres.tolist(), obstacles.radii.tolist()
    yield Disc(pond, radii[0] + 0.5, color="#b8b072")
    yield Disc(pond, radii[0], color="#5aa9d6")
    yield Disc(pond, 0.72 * radii[0], color="#4b9aca")
    yield from _mound(boulder, radii[1], "#858c8f", "#a3aaac")
    for tree, radius in zip(trees, radii[2:], strict=True):
        yield from _mound(tree, radius, "#25602f", "#35793c")
    top, bottom = obstacles.wall
    stones = torch.lerp(top, bottom, torch.linspace(0, 1, 11)[:, None]).tolist()
    yield Line([_shaded(stones[0]), _shaded(stones[-1])], 1.3, color=SHADOW)
    for number, ends in enumerate(pairwise(stones)):
        yield Line(ends, 1.2, color="#b4b2a9" if number % 2 else "#99978f")


def _mound(centre: Point, radius: float, color: str, light: str) -> Iterator[Shape]:
    yield Disc(_shaded(centre), radius, color=SHADOW)
    yield Disc(centre, radius, color=color)
    yield Disc([axis - 0.2 * radius for axis in centre], 0.6 * radius, color=light)


def _sheep(state: SheepdogState) -> Iterator[Shape]:
    sheep = state.sheep
    rumps, shoulders, heads = _along(sheep.position, sheep.heading, -0.35, 0.2, 1.05)
    for position in sheep.position.tolist():
        yield Disc(_shaded(position), 1.0, color=SHADOW)
    kinds = state.traits.kind.tolist()
    for kind, rump, shoulder, head in zip(kinds, rumps, shoulders, heads, strict=True):
        yield Disc(rump, 0.82, color=FLEECES[kind])
        yield Disc(shoulder, 0.82, color=FLEECES[kind])
        yield Disc(head, 0.45, color="#3a3330")


def _dog(state: SheepdogState) -> Iterator[Shape]:
    dog = state.dog
    tip, rump, collar, head, nose = _along(dog.position, dog.heading, -2.3, -0.8, 0.7, 1.3, 2.0)
    start, end = _along(dog.position, dog.wish, 2.8, 8.0)
    if dog.wish.any():
        yield Line([start, end], 0.3, color="#ffffffc0", overlay="direction")
        yield Disc(end, 0.5, color="#ffffff", overlay="direction")
    yield Line([rump, tip], 0.55, color="#17171b")
    yield Disc(tip, 0.36, color="#ffffff")
    yield Line([rump, collar], 1.5, color="#17171b")
    yield Disc(collar, 0.74, color="#ffffff")
    yield Disc(head, 0.68, color="#17171b")
    yield Disc(nose, 0.3, color="#ffffff")


def _spots(flock: Flock) -> Iterator[Shape]:
    for name, spot, color in (
        ("collect", flock.collecting_spot, COLLECT),
        ("drive", flock.driving_spot(flock.to_pen), DRIVE),
    ):
        x, y = spot.tolist()
        diamond = [(x - 1.4, y), (x, y - 1.4), (x + 1.4, y), (x, y + 1.4), (x - 1.4, y)]
        yield Line(diamond, 0.45, color=color, overlay=name)


def _reading(tally: Tally) -> Iterator[Shape]:
    """What the dog has been making for so far, in the colours of the two spots."""
    left, width = 91.0, 26.0
    rows = {
        "COLLECT": (tally.collect, COLLECT),
        "DRIVE": (tally.drive, DRIVE),
        "neither": (tally.neither, NEITHER),
    }
    filled = 0.0
    for row, (name, (count, color)) in enumerate(rows.items()):
        share, top = int(count) / max(int(tally.samples), 1), 61.5 + 4.6 * row
        yield Text((left, top), name, 3.6, color=color, overlay="reading")
        yield Text((left + 18.5, top), f"{share:.0%}", 3.6, color=color, overlay="reading")
        yield Box((left + filled, 76), (share * width, 1.6), color=color, overlay="reading")
        filled += share * width


def _along(position: Tensor, heading: Tensor, *distances: float) -> list:
    return [(position + distance * heading).tolist() for distance in distances]


def _shaded(point: Point) -> Point:
    return point[0] + 0.3, point[1] + 0.45
