"""Reads a track from a picture of a loop."""

import warnings
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps
from torch import Tensor

from envs_torch.cars import tracing
from envs_torch.cars.regions import Mask, Regions, skeleton, stroke_width
from envs_torch.cars.sketch import BORDER, LEAST_WIDTH, MOST_POINTS, SIDE, Sketch, TrackError
from envs_torch.circuit import evenly_spaced, perimeter
from envs_torch.geometry import cross, length
from envs_torch.raster import signed_distances

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")
MOST_PIXELS = 64_000_000
LEAST_CONTRAST = 24  # of 255
SMALLEST_MARK = 12  # pixels across
Grey = NDArray[np.uint8]


def read_picture(file: Path) -> Sketch:
    """Tries each way of telling ink from ground. If none has a loop, reports on the likeliest."""
    grey, first_error = _evenly_lit(_grey(file)), None
    for level in _levels(grey):
        dark = grey <= level
        rim = np.concatenate([dark[0], dark[-1], dark[:, 0], dark[:, -1]])
        try:
            return _largest_loop(~dark if rim.mean() > 0.9 and dark.mean() > 0.6 else dark)
        except TrackError as error:
            first_error = first_error or error
    raise first_error or TrackError("it is blank, or too faint. Draw a dark loop on a light ground")


def _grey(file: Path) -> Grey:
    """The picture as a viewer shows it: upright, and on white where it is transparent."""
    too_large = f"it has more than {MOST_PIXELS:,} pixels. Scale it down"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=FORMATS) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise TrackError(too_large)
            picture = ImageOps.exif_transpose(opened)
    except Image.DecompressionBombError as error:
        raise TrackError(too_large) from error
    except (OSError, SyntaxError) as error:
        raise TrackError(f"the picture is damaged: {error}") from error
    if picture.mode.startswith(("I", "F")):  # Pillow would clip these to 8 bits, not scale them
        values = np.asarray(picture, np.float32)
        grey = values * (255 / max(float(values.max()), 1e-9))
        return np.where(values == picture.info.get("transparency"), 255, grey).astype(np.uint8)
    shade, opacity = picture.convert("RGBA").convert("LA").split()
    for ground in (255, 0):  # white ink on nothing shows only against black
        flat = Image.composite(shade, Image.new("L", picture.size, ground), opacity)
        if np.ptp(flat.getextrema()) >= LEAST_CONTRAST:
            break
    return np.asarray(flat)


def _evenly_lit(grey: Grey) -> Grey:
    """Takes out the shading of a ground that darkens smoothly, as paper does in a photograph."""
    picture = Image.fromarray(grey)
    samples = np.asarray(picture.resize((48, 48), Image.Resampling.BOX), float).ravel()
    y, x = np.mgrid[-1:1:48j, -1:1:48j].reshape(2, -1)
    terms, ground = np.stack([x**0, x, y, x * x, x * y, y * y], 1), np.zeros_like(samples)
    for _ in range(5):  # each round leaves out more of the ink
        light = samples > ground - 8
        ground = terms @ np.linalg.lstsq(terms[light], samples[light], rcond=None)[0]
    fits = (abs(samples - ground) < 8).mean() > 0.7
    if not fits or np.ptp(ground) < LEAST_CONTRAST or ground.min() < 64:
        return grey
    gain = Image.fromarray((240 / ground).astype(np.float32).reshape(48, 48))
    lit = grey * np.asarray(gain.resize(picture.size, Image.Resampling.BILINEAR))
    return lit.clip(0, 255).astype(np.uint8)


def _levels(grey: Grey) -> list[int]:
    """Otsu's threshold; then those of its dark and its light side, for pictures in three tones."""
    counts = np.array(Image.fromarray(grey).histogram(), float)

    def split(low: int, high: int) -> list[int]:
        some = counts[low:high]
        below, total = some.cumsum(), (some * np.arange(low, high)).cumsum()
        above = below[-1] - below
        contrast = (total[-1] - total) / above.clip(1) - total / below.clip(1)
        spread = below * above * contrast**2
        best = int(np.median(np.flatnonzero(spread == spread.max())))
        return [low + best] if spread[best] and contrast[best] >= LEAST_CONTRAST else []

    middle = split(0, 256)
    return middle and [*middle, *split(0, middle[0] + 1), *split(middle[0] + 1, 256)]


def _largest_loop(ink: Mask) -> Sketch:
    """Of the largest mark that has one. A far smaller loop is a letter or a doodle."""
    if np.count_nonzero(ink[:, 1:] != ink[:, :-1]) > np.clip(ink.size / 8, 2e4, 2e6):
        raise TrackError("it is speckled all over. Draw a dark loop on a plain, light ground")
    marks = Regions(ink, diagonals=True)
    sizes = (marks.high - marks.low).max(1)
    if sizes.max() < SMALLEST_MARK:
        raise TrackError(f"it has no loop, only specks under {SMALLEST_MARK} pixels across")
    if (alike := (sizes > sizes.max() / 2).sum()) > 5:
        raise TrackError(f"it has {alike} marks of much the same size. Draw one large loop")
    largest = np.argsort(-sizes, kind="stable")[:6]
    frames, errors = [], []
    for mark in largest[sizes[largest] >= max(SMALLEST_MARK, sizes.max() / 4)]:
        (left, top), (right, bottom) = marks.low[mark].tolist(), marks.high[mark].tolist()
        alone = marks.mask(np.arange(len(sizes)) == mark)
        try:
            sketch = _traced(alone[top:bottom, left:right], left, top)
        except TrackError as error:
            errors.append(error)
            continue
        rim = max(2, min(ink.shape) // 25)
        if alone[rim:-rim, rim:-rim].any():
            return sketch
        frames.append(sketch)  # a border round the picture is the track only if nothing else is
    if frames and not errors:
        return frames[0]
    which = f"The largest of its {len(sizes):,} marks" if len(sizes) > 1 else "Its one mark"
    raise TrackError(f"it has no loop to drive. {which} {errors[0]}")


def _traced(mark: Mask, left: int, top: int) -> Sketch:
    zoom = SIDE / max(mark.shape)
    ink = np.pad(_resized(mark, zoom), BORDER)
    ink = _without_slivers(ink)
    width = max(stroke_width(ink), LEAST_WIDTH / 2)
    corner = left - BORDER / zoom, top - BORDER / zoom
    sketch = Sketch(ink, torch.empty(0, 2), corner, zoom)
    graph = tracing.graph_of(skeleton(ink))
    loops = tracing.without_tails(graph)
    if (count := len(tracing.junctions(loops))) > tracing.MOST_JUNCTIONS:
        raise TrackError(f"is a tangle with {count} junctions. Draw a single loop")
    lap = tracing.best_lap(loops, width)
    if lap is not None and (lap.amax(0) - lap.amin(0)).max() > SIDE / 4:
        return Sketch(ink, _from_the_start(lap, width), corner, zoom)
    if width > min(mark.shape) * zoom / 4 and width > max(mark.shape) * zoom / 6:
        size = f"{mark.shape[1]} by {mark.shape[0]} pixels"
        raise TrackError(f"is a filled shape, of {size}. Draw only its outline")
    ends = " to ".join(sketch.to_file(torch.tensor(end)) for end in tracing.far_ends(graph))
    raise TrackError(f"is an open line, from {ends} in pixels from the top left. Join its ends")


def _resized(mark: Mask, zoom: float) -> Mask:
    """A line of one pixel stays whole."""
    size = max(1, round(mark.shape[1] * zoom)), max(1, round(mark.shape[0] * zoom))
    cover = Image.fromarray(mark).convert("L").resize(size, Image.Resampling.BILINEAR)
    if zoom > 2 and stroke_width(mark) > 3:  # or the pixels would be steps in the kerb
        cover = cover.filter(ImageFilter.GaussianBlur(0.6 * zoom))
    return np.asarray(cover) > 255 * (0.25 * zoom if zoom < 1 else 0.4)


def _without_slivers(ink: Mask) -> Mask:
    """Fills what a rough brush missed, markings on the road, and the gaps in a doubled stroke."""
    holes = Regions(~ink, diagonals=False)
    if len(holes.areas) < 3:
        return ink
    # The first is the ground outside, and the largest of the rest is the infield.
    kept = np.isin(np.arange(len(holes.areas)), [0, 1 + int(holes.areas[1:].argmax())])
    room = signed_distances(torch.from_numpy(~ink)).numpy()
    ink = ink | holes.mask(~kept & ~holes.touching(room > 0.6 * LEAST_WIDTH))
    return ink | holes.mask(~kept & ~holes.touching(room > stroke_width(ink) / 4))


def _from_the_start(lap: Tensor, width: float) -> Tensor:
    """Smoothed and clockwise, from the beginning of the straightest stretch."""
    lap = evenly_spaced(lap, min(MOST_POINTS, round(float(perimeter(lap)) / 3)))
    for _ in range(2):
        lap = (lap.roll(1, 0) + 2 * lap + lap.roll(-1, 0)) / 4
    if cross(lap, lap.roll(-1, 0)).sum() < 0:
        lap = lap.flip(0)
    run = min(len(lap) // 8, round(max(width, LEAST_WIDTH) * 2))
    chords = length(lap.roll(-run, 0) - lap)
    # Not at a crossing, where a line across the road would lie on another stretch too.
    crowd = (torch.cdist(lap, lap) < 2 * max(width, LEAST_WIDTH)).sum(1).roll(-(run // 3))
    start = (chords * (crowd <= crowd.median() + 2)).argmax()
    return lap.roll(-int(start) - run // 3, 0)
