"""An episode as a small animated GIF."""

import io
import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

from PIL import Image

from envs_torch.settings import require_range
from neuroevo.errors import UserError, did_you_mean
from neuroevo.rendering.flat import flat_scene
from neuroevo.rendering.painter import Painter, rgba
from neuroevo.rendering.replay import Replay

MAX_FRAMES_PER_SECOND = 25
LAST_FRAME_MS = 1500
TRAIL_POINTS_PER_FRAME = 4
PALETTE_SAMPLES = 8
COLORS = 128


@dataclass(frozen=True)
class GifSettings:
    size: int = 400  # pixels along the longer side
    frames: int = 600  # at most: a longer episode is sped up
    hide: tuple[str, ...] = ()  # overlays

    def __post_init__(self) -> None:
        require_range(self, "size", low=16, high=2000)
        require_range(self, "frames", low=2, high=10_000)


THUMBNAIL = GifSettings(size=240, frames=100)


def encode_gif(replay: Replay, settings: GifSettings) -> bytes:
    first, last = replay.scene(0), len(replay.states) - 1
    real_time_stride = math.ceil(first.steps_per_second / MAX_FRAMES_PER_SECOND)
    stride = max(real_time_stride, math.ceil(last / (settings.frames - 1)))
    painter = Painter(first.size, settings.size, settings.hide)
    frames = _paint(replay, painter, stride, settings.hide)
    palette = _palette(
        frames, [rgba(color)[:3] for color, _ in painter.colors.most_common(COLORS // 2)]
    )
    frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    frame_ms = 10 * round(100 * real_time_stride / first.steps_per_second)
    durations = [frame_ms] * (len(frames) - 1) + [LAST_FRAME_MS]
    buffer = io.BytesIO()
    frames[0].save(
        buffer, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
    )
    return buffer.getvalue()


def require_overlays(hide: Collection[str], overlays: set[str]) -> None:
    for name in set(hide) - overlays:
        raise UserError(f"There is no overlay {name}. {did_you_mean(name, sorted(overlays))}")


def _paint(
    replay: Replay, painter: Painter, stride: int, hide: Collection[str]
) -> list[Image.Image]:
    last = len(replay.states) - 1
    painted = {*range(0, last, stride), last}
    followed = range(0, last, math.ceil(stride / TRAIL_POINTS_PER_FRAME))
    frames, overlays = [], set()
    for step in sorted(painted.union(followed)):
        if step in painted:
            scene = replay.scene(step)
            frames.append(painter.paint(scene))
            overlays |= {shape.overlay for shape in scene.shapes if shape.overlay}
        elif painter.has_trails:
            painter.follow(flat_scene(replay.scene(step)))
    require_overlays(hide, overlays)
    return frames


def _palette(frames: list[Image.Image], named: list[tuple[int, ...]]) -> Image.Image:
    """One palette for all frames, so that nothing flickers and still parts compress away.

    It holds the colours that shapes name, however small or brief, and blends from a few frames.
    """
    samples = frames[:: -math.ceil(len(frames) / PALETTE_SAMPLES)] + frames[:1]
    width, height = frames[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for row, frame in enumerate(samples):
        sheet.paste(frame, (0, row * height))
    palette = sheet.quantize(COLORS - len(named), Image.Quantize.MEDIANCUT)
    palette.putpalette([*chain.from_iterable(named), *(palette.getpalette() or [])])
    return palette
