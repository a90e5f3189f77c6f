"""A generation in one picture: overlaid on the stage that its members share, or as tiles."""

import math
from abc import ABC, abstractmethod
from functools import lru_cache
from statistics import median

from neuroevo.rendering.bodies import Bodies
from neuroevo.rendering.flat import FlatScene, FlatShape
from neuroevo.rendering.generation import Generation
from neuroevo.rendering.painter import rgba
from neuroevo.rendering.stage import Stage, bounds_of, centre_of, solid_shapes

LEADER, GROUND = "#ffd166", "#0a0e15"
FADE_SECONDS = 1.0
FADE_LEVELS = 8
MOTION_SAMPLES = 7

GREY = 139, 149, 167
NOWHERE = math.nan, math.nan

TILE_COUNTS = (100, 24), (300, 12), (math.inf, 6)  # by the shapes in a scene, at most
TEXT_TILES = 4  # or nobody could read them
TILES_ASPECT = 1.6
TILE_GAP = 0.04


class PopulationPicture(ABC):
    def __init__(self, generation: Generation) -> None:
        self.generation = generation
        self.first = generation.scene(generation.leader, 0)
        self.size = self.first.size

    @abstractmethod
    def scene(self, step: int, stride: int = 1) -> FlatScene:
        """Its `agent_spots` are the members'. `stride` is the steps from one frame to the next."""

    def motion(self) -> float:
        """How far the leader's quickest shape mostly moves in a step, in the picture's sides."""
        leader, moves = self.generation.leader, []
        for n in range(MOTION_SAMPLES):
            step = n * self.generation.ends[leader] // MOTION_SAMPLES
            before, after = (solid_shapes(self.generation.scene(leader, step + k)) for k in (0, 1))
            pairs = (
                pair for pair in zip(before, after, strict=False) if pair[0][:2] == pair[1][:2]
            )
            gaps = (math.dist(*map(centre_of, pair)) for pair in pairs)
            moves.append(max(filter(math.isfinite, gaps), default=0))
        return median(moves) / max(self.size)

    def _faded(self, member: int, step: int) -> float:
        """From 0 while it plays, to 1 a while after its end."""
        seconds = (step - self.generation.ends[member]) / self.first.steps_per_second
        return min(1, max(0, math.ceil(FADE_LEVELS * seconds / FADE_SECONDS) / FADE_LEVELS))


class Overlaid(PopulationPicture):
    """The leader's own scene, with the bodies of the others behind its body."""

    def __init__(self, generation: Generation, stage: Stage) -> None:
        super().__init__(generation)
        self._stage = stage
        self._bodies = Bodies(generation, stage)
        self._opacity = 0.55 if len(generation) < 64 else 0.4

    def scene(self, step: int, stride: int = 1) -> FlatScene:
        generation, leader = self.generation, self.generation.leader
        best = generation.running(step)[0]  # whose stage goes on if the leader has ended
        host, bodies = generation.scene(best, step), self._bodies.at(step, stride)
        shapes = [shape for shape in host.shapes if shape[0] != "trail"]
        own = self._stage.body(host)
        bodies[best] = own or bodies[best]

        fallen: list[FlatShape] = []
        playing: list[FlatShape] = []
        for member in reversed(generation.ranking):
            if member != best:
                faded = 0 if member == leader else self._faded(member, step)
                # A faint trace stays, unless the stage moves on from under it.
                opacity = self._opacity * (1 - faded * (1 if self._stage.moves else 0.6))
                bodies[member] = bodies[member] if opacity else []
                (fallen if faded else playing).extend(
                    (shape[0], _tinted(shape[1], opacity, faded), *shape[2:])
                    for shape in bodies[member]
                )
        behind = shapes.index(own[0]) if own else len(shapes)
        shapes[behind:behind] = fallen + playing
        if bodies[leader]:
            bodies[leader] = [max(bodies[leader], key=self._stage.prominence)]
            shapes += self._ring(bodies[leader][0])
        spots = [centre_of(body[0]) if body else NOWHERE for body in bodies]
        return host._replace(shapes=shapes, agent_spots=spots)

    def _ring(self, main: FlatShape) -> list[FlatShape]:
        left, top, right, bottom = bounds_of(main)
        (x, y), side = centre_of(main), max(self.size)
        radius = 0.5 * math.hypot(right - left, bottom - top) + 0.012 * side
        angles = [math.tau * n / 24 for n in range(25)]
        points = [at for a in angles for at in (x + radius * math.cos(a), y + radius * math.sin(a))]
        return [
            ("line", color, None, "", width * side, *points)
            for color, width in ((GROUND, 0.0055), ("#ffffff", 0.003))
        ]


class Tiled(PopulationPicture):
    """Each member's own scene, in rows."""

    def __init__(self, generation: Generation) -> None:
        super().__init__(generation)
        (width, height), count = self.first.size, len(generation)
        self._gap = gap = TILE_GAP * min(width, height)

        def room(columns: int) -> float:
            rows = math.ceil(count / columns)
            return max(columns * width / TILES_ASPECT, rows * height) * (rows * columns) ** 0.5

        columns = min(range(1, count + 1), key=room)
        self._corners = [
            (gap + n % columns * (width + gap), gap + n // columns * (height + gap))
            for n in range(count)
        ]
        self.size = gap + columns * (width + gap), self._corners[-1][1] + height + gap
        self._spots = [(x + width / 2, y + height / 2) for x, y in self._corners]

    def scene(self, step: int, stride: int = 1) -> FlatScene:
        (width, height), edge = self.first.size, 0.7 * self._gap
        x, y = self._corners[self.generation.leader]
        frame = x - edge, y - edge, width + 2 * edge, height + 2 * edge, edge
        shapes: list[FlatShape] = [("box", LEADER, None, "", *frame)]
        for member, corner in enumerate(self._corners):
            scene = self.generation.scene(member, step)
            own = [shape for shape in scene.shapes if shape[0] != "trail"]
            if faded := self._faded(member, step):
                veil = _tinted(GROUND, 0.7 * faded, 0)
                own.append(("box", veil, None, "", 0, 0, width, height, 0))
            shapes.append(("tile", scene.background, None, tuple(own), *corner, width, height))
        return FlatScene(self.size, GROUND, shapes, self.first.steps_per_second, self._spots)


def tile_count(scene: FlatScene) -> int:
    if not solid_shapes(scene):
        return TEXT_TILES
    return next(count for shapes, count in TILE_COUNTS if len(scene.shapes) <= shapes)


@lru_cache(maxsize=4096)
def _tinted(color: str, opacity: float, greyed: float) -> str:
    *own, alpha = rgba(color)
    parts = [part + greyed * (grey - part) for part, grey in zip(own, GREY, strict=True)]
    return "#" + bytes(map(round, [*parts, alpha * opacity])).hex()
