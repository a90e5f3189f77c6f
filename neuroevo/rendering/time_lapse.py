"""Some generations of a run, from the first to the last, one after another in the same episode."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from neuroevo import text
from neuroevo.rendering.clip import Frame
from neuroevo.rendering.flat import FlatScene, FlatShape
from neuroevo.rendering.population import GROUND, LEADER, PopulationPicture
from neuroevo.subjects import inline

SECONDS_PER_GENERATION = 3.5  # on average; the last gets twice its share
PAUSE_SECONDS = 0.4
MAX_SPEED = 10  # what would need more is cut off
MAX_MOTION = 0.9  # of the picture's longer side in a second, when it is sped up
INK, QUIET = "#e6edf7", "#8d9bb2"


@dataclass(frozen=True)
class TimeLapse:
    """The `generations` on show, with each one's best `fitness`. A notebook shows its `gif`."""

    generations: tuple[int, ...]
    fitness: tuple[float, ...]
    gif: bytes | None = None

    def __repr__(self) -> str:
        return f"<TimeLapse of {self.caption()}>"

    def _repr_html_(self) -> str:
        picture = inline.image(self.gif, "image/gif", "The time-lapse") if self.gif else ""
        return inline.block(picture, inline.line(self.caption()))

    def caption(self) -> str:
        first, last = (text.number(self.fitness[n]) for n in (0, -1))
        if len(self.generations) == 1:
            return f"generation {self.generations[0]}, best fitness {last}"
        numbers = ", ".join(map(str, self.generations))
        return f"generations {numbers}, best fitness from {first} to {last}"


class Segment(NamedTuple):
    """A generation's part of a time-lapse: every `stride`th step up to the `last`."""

    generation: int
    picture: PopulationPicture
    stride: int
    last: int
    steps_per_second: float


def spread(generations: Sequence[int], count: int) -> list[int]:
    """The first, the last, and others at about equal ratios, since most is learnt early."""
    if len(generations) <= count:
        return list(generations)
    chosen = [0]
    for left in range(count - 1, 0, -1):
        before = generations[chosen[-1]]
        wanted = before * (generations[-1] / before) ** (1 / left)
        nearest = bisect_left(generations, round(wanted))
        chosen.append(min(max(nearest, chosen[-1] + 1), len(generations) - left))
    return [generations[place] for place in chosen]


def plan(
    generations: Sequence[int], show: Callable[[int], PopulationPicture], frames: int, rate: int
) -> Iterator[Segment]:
    """For at most `frames`, at `rate` a second. What a short episode leaves goes to later ones."""
    chosen = spread(generations, max(2, round(frames / rate / SECONDS_PER_GENERATION) - 1))
    for place, generation in enumerate(chosen):
        picture, later = show(generation), len(chosen) - 1 - place
        share = max(1, frames // (later + 2)) if later else frames
        moving = share - 1 - _pause(share, rate)
        steps, pace = picture.generation.steps, picture.first.steps_per_second
        fastest = min(MAX_SPEED * pace, max(pace, MAX_MOTION / max(picture.motion(), 1e-9)))
        needed = min(steps / max(1, moving), fastest // rate or fastest / rate)  # in a frame
        per_frame = max(needed, pace / rate)
        if per_frame > 1:  # whole steps, or the motion would judder
            per_frame = max(math.ceil(needed), round(per_frame))
        last = min(steps, int(moving * per_frame))
        segment = Segment(generation, picture, math.ceil(per_frame), last, per_frame * rate)
        frames -= len(_steps_shown(segment, rate))
        yield segment


def time_lapse_frames(segments: Iterable[Segment], rate: int) -> Iterator[Frame]:
    for segment in segments:
        for step, alike in groupby(_steps_shown(segment, rate)):
            frame = Frame(_captioned(segment.picture.scene(step, segment.stride), segment, step))
            yield from (frame for _ in alike)


def _steps_shown(segment: Segment, rate: int) -> list[int]:
    per_frame = segment.steps_per_second / rate
    steps = [int(n * per_frame) for n in range(math.ceil(round(segment.last / per_frame, 6)))]
    return steps + [segment.last] * (1 + _pause(len(steps), rate))


def _pause(frames: int, rate: int) -> int:
    return min(frames // 2, round(PAUSE_SECONDS * rate))


def _captioned(scene: FlatScene, segment: Segment, step: int) -> FlatScene:
    """With a band below it."""
    (width, height), generation = scene.size, segment.picture.generation
    em = min(0.036 * max(width, height), width / 30)
    speed = segment.steps_per_second / scene.steps_per_second
    notes = [
        f"{len(generation.running(step))} of {len(generation)} playing",
        f"best {text.number(generation.fitness[generation.leader])}",
        *[f"{speed:.0f}x"] * (speed >= 1.5),
    ]
    band: list[FlatShape] = [
        ("box", GROUND, None, "", 0, height, width, 2.2 * em, 0),
        ("box", LEADER, None, "", 0, height, width * step / max(1, segment.last), 0.12 * em, 0),
        ("text", INK, None, f"Generation {segment.generation:,}", 0.6 * em, height + 0.5 * em, em),
        ("text", QUIET, None, "    ".join(notes), 10.5 * em, height + 0.7 * em, 0.8 * em),
    ]
    return scene._replace(size=(width, height + 2.2 * em), shapes=[*scene.shapes, *band])
