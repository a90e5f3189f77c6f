"""The picture of the meadow, and the explanatory layers over it."""

import cmath
import colorsys
import math
from collections.abc import Iterator

import torch

from envs_torch.bees import flight, meadow, vision
from envs_torch.bees.state import BEES, CAPACITY, BeesState, Task
from envs_torch.scene import Box, Disc, Line, Point, Polygon, Scene, Shape, Text, Trail

PANEL = 95  # the strip under the meadow, with the map and the gauge
SIZE = (meadow.WIDTH, meadow.HEIGHT + PANEL)
INK, PAPER, HONEY, WOOD = "#1d1a14", "#f4efe2", "#ffc531", "#7a4f26"
PETALS = ("#ff8fb8", "#ffffff", "#c9a6ff", "#ff9d6b", "#8fd0ff")
KINDS = {
    vision.WALL: "#ff5a4f",
    vision.TREE: "#37c46a",
    vision.BEE: "#ffc531",
    vision.FLOWER: "#c77dff",
}
STEREO_COLORS = {reading: KINDS[kind] for kind, reading in vision.STEREO_READINGS.items()}
MOURNING = 100  # moves for which a removed bee's outline stays
MAP_SCALE = 0.135


def draw(state: BeesState, eyes: str, homing: str) -> Scene:
    shapes = [
        *_hive(),
        *_trails(state),
        *_flowers(state),
        *_trees(state),
        *_rays(state, eyes, homing),
        *_way_points(state, homing),
        *(_compasses(state) if homing == "network" else ()),
        *_bees(state),
        *_twilight(state),
        Box((0, meadow.HEIGHT), (meadow.WIDTH, PANEL), color=INK),
        *_map(state),
        *_gauge(state),
    ]
    return Scene(SIZE, "#4f8a48", shapes, 120, agent_spots=state.position.tolist())


def _xy(point: complex) -> Point:
    return point.real, point.imag


def _ring(centre: complex, corners: int, radius: float, turn: float = 0.0) -> list[Point]:
    return [
        _xy(centre + cmath.rect(radius, turn + math.tau * corner / corners))
        for corner in range(corners)
    ]


def _hive() -> Iterator[Shape]:
    floor = [meadow.ROOF[0], meadow.ROOF[1], (104, 192), meadow.SIDE[1], (0, meadow.HEIGHT)]
    yield Polygon(floor, color="#3d2a15")
    for bed in meadow.BEDS:
        yield Polygon(_ring(complex(*bed), 6, 17), color="#b9822a")
        yield Polygon(_ring(complex(*bed), 6, 14.5), color="#6b4718")
    for wall in meadow.WALLS:
        inside = wall in (meadow.ROOF, meadow.SIDE)
        yield Line(wall, 2 * meadow.WALL_RADIUS, color=WOOD if inside else "#27482a")


def _flowers(state: BeesState) -> Iterator[Shape]:
    in_bloom = state.in_bloom.tolist()
    for number, spot in enumerate(state.flowers.tolist()):
        if not in_bloom[number]:
            yield Disc(spot, 1.6, color="#3f733c")
            continue
        for petal in _ring(complex(*spot), 5, 3.0, turn=number):
            yield Disc(petal, 2.1, color=PETALS[number % len(PETALS)])
        yield Disc(spot, 1.7, color="#ffd94a")


def _trees(state: BeesState) -> Iterator[Shape]:
    trees = list(zip(state.trees.tolist(), state.tree_radii.tolist(), strict=True))
    for (x, y), radius in trees:
        yield Disc((x + 4, y + 5), radius, color="#3c6d3a")
    for (x, y), radius in trees:
        yield Disc((x, y), radius, color="#1d4a2b")
        for tuft in _ring(complex(x - 1.5, y - 1.5), 5, 0.47 * radius, turn=x):
            yield Disc(tuft, 0.4 * radius, color="#276038")
        yield Disc((x - 3, y - 3), 0.42 * radius, color="#327545")


def _trails(state: BeesState) -> Iterator[Shape]:
    for bee, position in enumerate(state.position.tolist()):
        rgb = colorsys.hsv_to_rgb(bee / BEES, 0.45, 1.0)
        color = "#" + bytes(round(255 * part) for part in rgb).hex() + "60"
        yield Trail(f"bee {bee}", position, 1.0, color=color, overlay="trails")


def _rays(state: BeesState, eyes: str, homing: str) -> Iterator[Shape]:
    """What the networks read. Two eyes read no distances, so theirs is an arc of coloured dots."""
    lidars = vision.EYES[eyes].values()
    for eye, view in zip(lidars, state.view.chunk(len(lidars), -1), strict=True):
        shown = (view > 0) | ((view < 0) & (torch.arange(eye.rays) % (eye.rays // 30) == 0))
        origins, directions = eye.aim(state.position, flight.facing(state, homing))
        origins, readings = origins[shown.nonzero()[:, 0]], view[shown]
        lengths = vision.distances_read(readings) if eyes == "mono" else torch.tensor([18.0])
        ends = origins + lengths[:, None] * directions[shown]
        for origin, end, reading in zip(
            origins.tolist(), ends.tolist(), readings.tolist(), strict=True
        ):
            if eyes == "stereo":
                yield Disc(end, 1.1, color=STEREO_COLORS[round(reading, 1)], overlay="rays")
            elif reading > 0:
                yield Line([origin, end], 1.2, color="#d9ffb0d0", overlay="rays")
            else:
                yield Line([origin, end], 0.6, color="#ffb0a070", overlay="rays")


def _way_points(state: BeesState, homing: str) -> Iterator[Shape]:
    steering = ~flight.unguided(state, homing) & (state.task <= Task.BED)
    for x, y in flight.way_points(state)[steering].unique(dim=0).tolist():
        for slant in (-4, 4):
            cross = [(x - 4, y - slant), (x + 4, y + slant)]
            yield Line(cross, 1.6, color=KINDS[vision.WALL], overlay="way_points")


def _compasses(state: BeesState) -> Iterator[Shape]:
    """A needle for each homing bee, towards the door."""
    for position in state.position[state.task == Task.HOME].tolist():
        centre = complex(*position)
        angle = cmath.phase(complex(*flight.DOOR) - centre)
        tail, tip = (_xy(centre + cmath.rect(reach, angle)) for reach in (13, 30))
        yield Line([tail, tip], 1.4, color=PAPER, overlay="compass")
        yield Polygon(_ring(complex(*tip), 3, 4, turn=angle), color=PAPER, overlay="compass")


def _bees(state: BeesState) -> Iterator[Shape]:
    columns = state.position, state.heading, state.task, state.nectar, state.removed_at
    beating = state.awake & (state.sipping == 0) & (state.move % 4 < 2)
    for position, heading, task, nectar, removed_at, beat in zip(
        *(column.tolist() for column in (*columns, beating)), strict=True
    ):
        centre, forward = complex(*position), cmath.rect(1, heading)
        if task <= Task.SLEEP:
            yield from _bee(centre, forward, wing_angle=1.9 if beat else 2.5)
        elif state.move - removed_at < MOURNING:
            outline = [_xy(centre + forward * complex(*point)) for point in meadow.OUTLINE]
            color = KINDS[vision.WALL] if task == Task.CRASHED else "#c8c8c8"
            yield Line([*outline, outline[0]], 1.4, color=color)
        if task < Task.SLEEP and nectar:
            corner, full = _xy(centre - 8 - 17j), min(nectar / CAPACITY, 1)
            yield Box(corner, (16, 3), color=INK + "90", overlay="nectar")
            yield Box(corner, (16 * full, 3), color=HONEY, overlay="nectar")


def _bee(centre: complex, forward: complex, wing_angle: float) -> Iterator[Shape]:
    def at(*points: complex) -> list[Point]:
        return [_xy(centre + forward * point) for point in points]

    yield Line(at(-7, -10.5), 1.6, color=INK)
    yield Line(at(-4.5, 2), 10, color=INK)
    yield Line(at(-4.5, 2), 8.4, color=HONEY)
    for stripe, half in ((-5.2, 3.2), (-1.4, 3.6)):
        yield Line(at(stripe - half * 1j, stripe + half * 1j), 1.9, color=INK)
    yield Disc(at(6.8)[0], 3.4, color=INK)
    for side in (-1, 1):
        wing = at(*(2.5 + cmath.rect(reach, side * wing_angle) for reach in (4, 8.5)))
        yield Line(wing, 4.6, color="#eaf6ffb0")


def _twilight(state: BeesState) -> Iterator[Shape]:
    move, day = int(state.move), int(state.day)
    darkness = max(1 - move / 40, 1 - (day - move) / (0.1 * day))
    if darkness > 0:
        night = f"#0b1030{round(130 * darkness):02x}"
        yield Box((0, 0), (meadow.WIDTH, meadow.HEIGHT), color=night)


def _map(state: BeesState) -> Iterator[Shape]:
    """The world as the bees' rays know it, in small."""

    def at(point: Point) -> Point:
        return 14 + MAP_SCALE * point[0], meadow.HEIGHT + 10 + MAP_SCALE * point[1]

    size = MAP_SCALE * meadow.WIDTH, MAP_SCALE * meadow.HEIGHT
    yield Box(at((0, 0)), size, color="#4a4d52", overlay="map")
    for wall in meadow.WALLS:
        yield Line([at(end) for end in wall], 1.5, color=KINDS[vision.WALL], overlay="map")
    for spots, radius, kind in (
        (state.trees, MAP_SCALE * 20, vision.TREE),
        (state.flowers[state.in_bloom], 1.0, vision.FLOWER),
        (state.position[state.alive], 1.5, vision.BEE),
    ):
        for spot in spots.tolist():
            yield Disc(at(spot), radius, color=KINDS[kind], overlay="map")


def _gauge(state: BeesState) -> Iterator[Shape]:
    collected, delivered = int(state.nectar.sum()), int(state.delivered.sum())
    left, top, width = 160, meadow.HEIGHT + 14, meadow.WIDTH - 180
    yield Text((left, top), f"{delivered} delivered", 22, color=HONEY)
    yield Text((left + 170, top), f"{collected} of {meadow.FLOWERS} collected", 22, color=PAPER)
    moves_left = int(state.day - state.move)
    moves = "1 move" if moves_left == 1 else f"{moves_left} moves"
    yield Text((left + width - 170, top), f"{moves} left", 22, color="#a39b87")
    for amount, color in ((meadow.FLOWERS, "#38332a"), (collected, "#a39b87"), (delivered, HONEY)):
        if amount:
            yield Box((left, top + 38), (width * amount / meadow.FLOWERS, 20), 4, color=color)
