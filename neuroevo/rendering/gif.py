"""A clip as a small animated GIF."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter

import numpy as np
from PIL import GifImagePlugin, Image

from neuroevo.rendering.clip import (
    LAST_FRAME_SECONDS,
    Clip,
    ClipSettings,
    Frame,
    episode_clip,
    paint_frames,
)
from neuroevo.rendering.painter import Painter, rgba
from neuroevo.rendering.replay import Replay

MAX_FRAMES_PER_SECOND = 25
PALETTE_SAMPLES = 8
COLORS = 127
UNCHANGED = COLORS  # the transparent index
LONGEST_MS = 655_350


@dataclass(frozen=True)
class GifSettings(ClipSettings):
    size: int = 400
    frames: int = 600


THUMBNAIL = GifSettings(size=240, frames=100)


def encode_gif(replay: Replay, settings: GifSettings) -> bytes:
    return clip_as_gif(episode_clip(replay, settings.frames, MAX_FRAMES_PER_SECOND), settings)


def clip_as_gif(clip: Clip, settings: ClipSettings) -> bytes:
    """A frame holds only the pixels that changed, and one that changes none is left out."""
    frames = list(clip.frames)
    palette = _palette(frames, settings)
    pictures = paint_frames(
        frames, settings, lambda image: image.quantize(palette=palette, dither=Image.Dither.NONE)
    )
    first = next(pictures)
    screen = Image.new("P", first.size)
    screen.putpalette(bytes(palette.getpalette() or []).ljust(3 * (COLORS + 1), b"\0"))
    parts: list[bytes] = GifImagePlugin.getheader(screen, info={"loop": 0, "optimize": False})[0]
    frame_ms, count = 10 * round(100 / clip.frames_per_second), 0
    for patch, corner, repeats in _patches(chain([first], pictures)):
        count += repeats
        held = round(1000 * LAST_FRAME_SECONDS) - frame_ms if count == len(frames) else 0
        duration = min(repeats * frame_ms + held, LONGEST_MS)
        parts += GifImagePlugin.getdata(
            patch, corner, duration=duration, transparency=UNCHANGED, disposal=1
        )
    return b"".join([*parts, b";"])


def _patches(pictures: Iterable[Image.Image]) -> Iterator[tuple[Image.Image, tuple[int, int], int]]:
    """What changes, its corner, and for how many frames it then stays."""
    before = None
    for content, alike in groupby(pictures, Image.Image.tobytes):
        sizes = [picture.size for picture in alike]
        now = np.frombuffer(content, np.uint8).reshape(sizes[0][::-1])
        changed = np.ones(now.shape, bool) if before is None else now != before
        rows, columns = np.flatnonzero(changed.any(1)), np.flatnonzero(changed.any(0))
        part = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        patch = np.where(changed[part], now[part], np.uint8(UNCHANGED))
        yield Image.fromarray(patch), (int(columns[0]), int(rows[0])), len(sizes)
        before = now


def _palette(frames: Sequence[Frame], settings: ClipSettings) -> Image.Image:
    """One palette for all frames, so that nothing flickers and still parts compress away.

    It holds the colours that shapes name, however small or brief, and blends from a few frames.
    """
    painter, samples = Painter(frames[0].scene.size, settings.size, settings.hide), []
    spacing = math.ceil(len(frames) / PALETTE_SAMPLES)
    for number, (scene, passed) in enumerate(frames):
        for earlier in *passed, scene:
            painter.follow(earlier)
        if number == 0 or (len(frames) - 1 - number) % spacing == 0:
            samples.append(np.asarray(painter.paint_large(scene).reduce(painter.oversampling)))
    named = _named_colors(frames)
    sheet = Image.fromarray(np.concatenate(samples)[::2, ::2])
    palette = sheet.quantize(COLORS - len(named), Image.Quantize.MEDIANCUT)
    colors = [*chain.from_iterable(named), *(palette.getpalette() or [])]
    palette.putpalette(colors[: 3 * COLORS])
    return palette


def _named_colors(frames: Sequence[Frame]) -> list[tuple[int, ...]]:
    uses: Counter[str] = Counter()
    for frame in frames:
        shapes = frame.scene.shapes
        tiles = (shape[3] for shape in shapes if shape[0] == "tile")
        uses.update(map(itemgetter(1), chain(shapes, *tiles)))
    colors = dict.fromkeys(rgba(name)[:3] for name, _ in uses.most_common())
    return list(colors)[: COLORS // 2]
