"""Pictures of bodies and ground. A scene's y axis points down, so a `Camera` turns it over."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from envs_torch import scene
from envs_torch.rigid.checks import Point
from envs_torch.rigid.model import Model
from envs_torch.rigid.state import Bodies
from envs_torch.rigid.terrain import Terrain

SKY = PIN = "#10151f"
MARK = FIXED = "#52617a"
SOIL, SURFACE = "#1f2a3c", "#3ecf8e"
COLORS = ("#ffd166", "#5ab0ff", "#ff6b6b", "#b28dff", "#4fd1c5", "#f6a04d")
ASPECT = 16 / 9


@dataclass(frozen=True)
class Camera:
    """The part of the world in view, from its lower left `corner`."""

    corner: Point
    size: Point

    def __call__(self, point: Sequence[float]) -> Point:
        """A point of the world, in the scene."""
        return point[0] - self.corner[0], self.corner[1] + self.size[1] - point[1]


def framing(model: Model, bodies: Bodies, terrain: Terrain | None, follow: str | None) -> Camera:
    """A view with room around the bodies as described. Its size never changes."""
    reached = [
        (solid.centre[0] + x + side * shape.radius, solid.centre[1] + y + side * shape.radius)
        for solid in model.solids
        for shape in solid.shapes
        for x, y in shape.points
        for side in (-1, 1)
    ]
    xs, ys = [x for x, _ in reached], [y for _, y in reached] + ([0.0] if terrain else [])
    height = max(2.2 * (max(ys) - min(ys)), 1.3 * (max(xs) - min(xs)) / ASPECT)
    x, y = (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2 + (0.1 * height if terrain else 0)
    if follow is not None:
        n = model.index(follow)
        x, now = bodies.position[n].nan_to_num(0, 0, 0).tolist()
        y += float(terrain.height(torch.tensor(x))) if terrain else 0.0
        y = min(max(y, now - 0.35 * height), now + 0.35 * height)
    return Camera((x - ASPECT * height / 2, y - height / 2), (ASPECT * height, height))


def ground(terrain: Terrain | None, camera: Camera) -> list[scene.Shape]:
    """With a mark at every so many metres, by which to see a camera move."""
    if terrain is None:
        return []
    (left, _), (width, height) = camera.corner, camera.size
    if terrain.heights is None:
        line = [camera((left, 0)), camera((left + width, 0))]
    else:
        first = terrain.edge(torch.tensor(left))
        numbers = first + torch.arange(math.ceil(width / terrain.spacing) + 2)
        line = [camera(vertex) for vertex in terrain.vertices(numbers).tolist()]
    bottom = max(height, *(y for _, y in line))
    apart = 10.0 ** round(math.log10(width / 12))
    xs = apart * (math.ceil(left / apart) + torch.arange(int(width / apart) + 1))
    marks = [camera(point) for point in torch.stack([xs, terrain.height(xs)], -1).tolist()]
    return [
        scene.Polygon([*line, (line[-1][0], bottom), (line[0][0], bottom)], color=SOIL),
        *(scene.Line([(x, y), (x, y + height / 35)], height / 200, color=MARK) for x, y in marks),
        scene.Line(line, height / 200, color=SURFACE),
    ]


def parts(model: Model, bodies: Bodies, camera: Camera) -> list[scene.Shape]:
    """The bodies in order, then the springs and the pins."""
    positions, angles = bodies.position.tolist(), bodies.angle.tolist()
    thin = camera.size[1] / 200

    def seen(body: int, point: Point) -> Point:
        (x, y), cos, sin = positions[body], math.cos(angles[body]), math.sin(angles[body])
        return camera((x + cos * point[0] - sin * point[1], y + sin * point[0] + cos * point[1]))

    shapes: list[scene.Shape] = []
    for n, solid in enumerate(model.solids):
        color = solid.body.color or (FIXED if solid.body.fixed else COLORS[n % len(COLORS)])
        for shape in solid.shapes:
            points = [seen(n, point) for point in shape.points]
            if len(points) == 1:
                rim = seen(n, (shape.points[0][0] + shape.radius, shape.points[0][1]))
                shapes.append(scene.Disc(points[0], shape.radius, color=color))
                shapes.append(scene.Line([points[0], rim], thin, color=PIN))
            elif len(points) == 2:
                shapes.append(scene.Line(points, 2 * shape.radius, color=color))
            else:
                shapes.append(scene.Polygon(points, color=color))
    for strut in model.struts:
        start, end = map(seen, strut.bodies, strut.anchors)
        shapes.append(scene.Line(_zigzag(start, end, 3 * thin), thin, color="#e6edf7"))
    for hinge in model.hinges:
        shapes.append(scene.Disc(seen(hinge.bodies[0], hinge.anchors[0]), thin, color=PIN))
    for contact in bodies.contacts:
        for point in contact.points.tolist() if contact.touching else ():
            shapes.append(
                scene.Disc(camera(point), 1.5 * thin, color="#ffffff", overlay="contacts")
            )
    return shapes


def _zigzag(start: Point, end: Point, width: float, bends: int = 8) -> list[Point]:
    x, y = end[0] - start[0], end[1] - start[1]
    aside = width / max(math.hypot(x, y), 1e-9)
    turns = [((n + 0.5) / bends, aside * (-1) ** n) for n in range(bends)]
    return [start, *((start[0] + t * x - s * y, start[1] + t * y + s * x) for t, s in turns), end]
