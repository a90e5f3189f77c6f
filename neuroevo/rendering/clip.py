"""The frames of an animation, whichever file it becomes."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from PIL import Image, ImageOps

from envs_torch.settings import require_range
from neuroevo.errors import UserError, did_you_mean
from neuroevo.rendering.flat import FlatScene, flat_scene
from neuroevo.rendering.painter import Painter
from neuroevo.rendering.replay import Replay

LAST_FRAME_SECONDS = 1.5
TRAIL_POINTS_PER_FRAME = 4
FRAMES_IN_FLIGHT = 4

Result = TypeVar("Result")


@dataclass(frozen=True)
class ClipSettings:
    size: int  # pixels along the longer side
    frames: int  # at most: a longer episode is sped up
    hide: tuple[str, ...] = ()  # overlays

    def __post_init__(self) -> None:
        require_range(self, "size", low=16, high=2000)
        require_range(self, "frames", low=2, high=10_000)


class Frame(NamedTuple):
    scene: FlatScene
    passed: Sequence[FlatScene] = ()  # since the last frame; trails go through them


class Clip(NamedTuple):
    frames: Iterable[Frame]
    frames_per_second: float


def episode_clip(replay: Replay, most_frames: int, most_per_second: int) -> Clip:
    pace, last = float(replay.scene(0).steps_per_second), len(replay.states) - 1
    real_time_stride = math.ceil(pace / most_per_second)
    stride = max(real_time_stride, math.ceil(last / (most_frames - 1)))

    def frames() -> Iterator[Frame]:
        painted = {*range(0, last, stride), last}
        followed = range(0, last, math.ceil(stride / TRAIL_POINTS_PER_FRAME))
        passed: list[FlatScene] = []
        has_trails = False
        for step in sorted(painted.union(followed)):
            if step in painted:
                yield Frame(scene := flat_scene(replay.scene(step)), passed)
                has_trails = has_trails or any(shape[0] == "trail" for shape in scene.shapes)
                passed = []
            elif has_trails:
                passed.append(flat_scene(replay.scene(step)))

    return Clip(frames(), pace / real_time_stride)


def paint_frames(
    frames: Iterable[Frame], settings: ClipSettings, finish: Callable[[Image.Image], Result]
) -> Iterator[Result]:
    """`finish` gets each picture in turn, in a thread that works while the next is drawn."""
    pending: deque[Future[Result]] = deque()
    overlays: set[str] = set()
    first: Painter | None = None

    def finished(large: Image.Image) -> Result:
        assert first
        if large.size != first.large_size:
            large = ImageOps.pad(large, first.large_size)
        return finish(large.reduce(first.oversampling))

    with ThreadPoolExecutor(1) as thread:
        size = None
        for scene, passed in frames:
            if scene.size != size:
                size, painter = scene.size, Painter(scene.size, settings.size, settings.hide)
                first = first or painter
            for earlier in passed:
                painter.follow(earlier)
            pending.append(thread.submit(finished, painter.paint_large(scene)))
            overlays |= painter.overlays
            if len(pending) > FRAMES_IN_FLIGHT:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
    require_overlays(settings.hide, overlays)


def require_overlays(hide: Collection[str], overlays: set[str]) -> None:
    for name in set(hide) - overlays:
        raise UserError(f"There is no overlay {name}. {did_you_mean(name, sorted(overlays))}")
