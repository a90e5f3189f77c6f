"""Tells a world's players from its stage, by comparing the scenes of genomes in one episode."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from neuroevo.rendering.flat import FlatScene, FlatShape
from neuroevo.rendering.generation import Generation

SOLID = "disc", "box", "polygon", "line", "image"
MOMENTS = 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 0.9  # of the time for which two members both play
MAX_BODY_SHAPES = 24
MAX_THICKNESS = 0.06  # of the scene's longer side; thicker bodies would hide each other
GAP = 0.02  # likewise; shapes that are further apart are two things
MIN_SHARED = 2 / 3  # of the comparisons, in which nothing but one body differs

Bounds = tuple[float, float, float, float]
Style = tuple[Any, ...]  # a shape's kind and colour


@dataclass(frozen=True)
class Stage:
    shared: bool  # whether members differ in their bodies alone, and so can be overlaid
    moves: bool  # whether what they share changes with time, as where the view scrolls
    bodies: dict[Style, float]  # how often shapes of each style differed, from 0 to 1
    scenery: frozenset[Style]  # the styles of shapes that never did
    # Where a body has a style of the stage's too: its places among the shapes of that style.
    places: dict[Style, set[int]]

    def body(self, scene: FlatScene) -> list[FlatShape]:
        """Those of its shapes that are known to show the player."""
        return [
            shape
            for shape, places in _placed(scene, self.bodies)
            if shape[:2] not in self.places or not self.places[shape[:2]].isdisjoint(places)
        ]

    def prominence(self, shape: FlatShape) -> tuple[bool, float]:
        """The player itself always differs, unlike a goal that it has moved."""
        left, top, right, bottom = bounds_of(shape)
        return self.bodies.get(shape[:2], 0) > 0.7, right - left + bottom - top


class Reference:
    """One member's scene, against which others are held."""

    def __init__(self, scene: FlatScene) -> None:
        self.shapes = set(solid_shapes(scene))
        self._anchors = {key for one in self.shapes if one[0] == "box" for key in _anchors(one)}

    def differing(self, scene: FlatScene) -> list[FlatShape]:
        """A box that differs in one edge alone is a gauge, and does not count."""
        return [
            shape
            for shape in solid_shapes(scene)
            if shape not in self.shapes
            and (shape[0] != "box" or self._anchors.isdisjoint(_anchors(shape)))
            and len(shape) > 5
            and math.isfinite(sum(shape[4:]))
        ]


def find_stage(generation: Generation) -> Stage:
    """Compares each member with the leader at a few moments."""
    leader, bodies, comparisons, alike = generation.leader, Counter[Style](), 0, 0
    common: list[set[FlatShape]] = []
    places: dict[Style, list[tuple[int, int]]] = defaultdict(list)
    identical = True
    for member in generation.ranking[1:]:
        both = min(generation.ends[leader], generation.ends[member])
        for step in sorted({math.ceil(share * both) for share in MOMENTS}):
            reference = Reference(generation.scene(leader, step))
            scene = generation.scene(member, step)
            identical &= scene.shapes == generation.scene(leader, step).shapes
            if own := reference.differing(scene):
                comparisons += 1
                if _is_one_body(own, max(scene.size)):
                    alike += 1
                    bodies.update(styles := {shape[:2] for shape in own})
                    for shape, both_ways in _placed(scene, styles):
                        places[shape[:2]] += [both_ways] * (shape in own)
                    common.append(reference.shapes.intersection(solid_shapes(scene)))
    fixtures = frozenset[FlatShape]().union(*common)
    lasting = fixtures.intersection(*common)
    changing = sum(shapes != lasting for shapes in common)
    # A few of a body's shapes may coincide with the leader's by chance.
    usual = Counter(style for shapes in common for style in {shape[:2] for shape in shapes})
    return Stage(
        shared=identical or alike >= MIN_SHARED * comparisons > 0,
        moves=2 * changing > alike and len(fixtures - lasting) > len(MOMENTS) // 2,
        bodies={style: count / alike for style, count in bodies.items()},
        scenery=frozenset(usual).difference(bodies),
        places={
            style: min((set(way) for way in zip(*places[style], strict=True)), key=len)
            for style in bodies
            if 2 * usual[style] > alike
        },
    )


def _placed(
    scene: FlatScene, styles: Container[Style]
) -> Iterator[tuple[FlatShape, tuple[int, int]]]:
    """Each shape of these styles, with its index in its style from the start and the end."""
    shapes = [shape for shape in solid_shapes(scene) if shape[:2] in styles]
    counts, seen = Counter(shape[:2] for shape in shapes), Counter[Style]()
    for shape in shapes:
        style = shape[:2]
        yield shape, (seen[style], seen[style] - counts[style])
        seen[style] += 1


def solid_shapes(scene: FlatScene) -> list[FlatShape]:
    """Those that are no overlay, text or trail."""
    return [shape for shape in scene.shapes if shape[2] is None and shape[0] in SOLID]


def bounds_of(shape: FlatShape) -> Bounds:
    kind = shape[0]
    if kind == "disc":
        x, y, radius = shape[4:]
        return x - radius, y - radius, x + radius, y + radius
    if kind in ("box", "image"):
        x, y, width, height = shape[4:8]
        return min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height)
    first, edge = (5, shape[4] / 2) if kind == "line" else (4, 0)
    xs, ys = shape[first::2] or [math.nan], shape[first + 1 :: 2] or [math.nan]
    return min(xs) - edge, min(ys) - edge, max(xs) + edge, max(ys) + edge


def centre_of(shape: FlatShape) -> tuple[float, float]:
    left, top, right, bottom = bounds_of(shape)
    return (left + right) / 2, (top + bottom) / 2


def _anchors(box: FlatShape) -> Iterator[tuple[float | None, ...]]:
    edges = [round(edge, 6) for edge in bounds_of(box)]
    return ((*edges[:n], None, *edges[n + 1 :]) for n in range(4))


def _is_one_body(shapes: Sequence[FlatShape], side: float) -> bool:
    if len(shapes) > MAX_BODY_SHAPES or max(map(_thickness, shapes)) > MAX_THICKNESS * side:
        return False
    first, *apart = map(bounds_of, shapes)
    joined = [first]
    for one in joined:  # which grows
        joined += [other for other in apart if _gap(one, other) <= GAP * side]
        apart = [other for other in apart if _gap(one, other) > GAP * side]
    return not apart


def _thickness(shape: FlatShape) -> float:
    left, top, right, bottom = bounds_of(shape)
    return float(shape[4]) if shape[0] == "line" else min(right - left, bottom - top) / 2


def _gap(one: Bounds, other: Bounds) -> float:
    return max(one[0] - other[2], other[0] - one[2], one[1] - other[3], other[1] - one[3])
