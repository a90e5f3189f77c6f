"""The picture of a car on its track."""

import io
import math
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
import PIL.Image

from envs_torch.cars.car import TIME_STEP
from envs_torch.cars.state import LIDAR, CarsState, Track
from envs_torch.raster import Raster
from envs_torch.scene import Image, Line, Polygon, Scene, Shape, Text

GRASS, KERB, ASPHALT = (20, 38, 33), (205, 214, 228), (58, 68, 86)
KERB_WIDTH = 0.5
PIXELS = 1200  # along the longer side of the track's image
BODY = ((2.0, -0.55), (2.0, 0.55), (1.2, 0.95), (-1.8, 0.95), (-1.8, -0.95), (1.2, -0.95))
WINDSCREEN = ((0.9, -0.6), (0.9, 0.6), (0.0, 0.75), (0.0, -0.75))
PACE = 3 / TIME_STEP  # seen from this high up, real time looks like a crawl
KEPT_IMAGES = 64

_images: OrderedDict[tuple[bytes, ...], Image] = OrderedDict()


def draw(state: CarsState, road: Raster, laps: int) -> Scene:
    image = _track_image(state.track, road)
    (x, y), heading = state.car.position.tolist(), float(state.car.heading)
    cos, sin = math.cos(heading), math.sin(heading)

    def placed(outline: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
        return [(x + a * cos - b * sin, y + a * sin + b * cos) for a, b in outline]

    rays = zip(state.rays.tolist(), LIDAR.angles, strict=True)
    ends = placed([(far * math.cos(angle), far * math.sin(angle)) for far, angle in rays])
    lap = min(laps, max(0, int(state.mark)) // len(state.track.centre) + 1)
    letters = max(image.size) / 40
    shapes: list[Shape] = [
        image,
        *(Line([(x, y), end], letters / 14, color="#4cc9f0bb", overlay="rays") for end in ends),
        Polygon(placed(BODY), color="#ff6b6b" if state.crashed else "#ffd166"),
        Polygon(placed(WINDSCREEN), color="#10151f"),
        Text((letters / 2, letters / 4), f"lap {lap} of {laps}", letters, color="#e6edf7"),
    ]
    return Scene(image.size, "#{:02x}{:02x}{:02x}".format(*GRASS), shapes, PACE)


def _track_image(track: Track, road: Raster) -> Image:
    """Painted once for each track, whose centre line and widths tell it from any other."""
    key = track.centre.numpy().tobytes(), track.leeway.numpy().tobytes()
    if (image := _images.get(key)) is None:
        image = _images[key] = _paint(track, road)
        if len(_images) > KEPT_IMAGES:
            _images.popitem(last=False)
    return image


def _paint(track: Track, road: Raster) -> Image:
    rows, columns = road.distances.shape
    zoom = PIXELS / max(rows, columns)
    pixel = road.cell / zoom
    field = PIL.Image.fromarray(_softened(road.distances.numpy()))
    field = field.resize((round(columns * zoom), round(rows * zoom)), PIL.Image.Resampling.BILINEAR)
    depth = road.cell * np.asarray(field)
    kerb = max(KERB_WIDTH, 2 * pixel)
    # Shades 0 to 8 run from the grass to the kerb, and 8 to 16 from the kerb to the asphalt.
    shade = np.interp(depth, [-kerb - pixel, -kerb, 0, pixel], [0, 8, 8, 16]).round()
    shade[_start_line(track, road, depth, pixel)] = 8
    picture = PIL.Image.fromarray(shade.astype(np.uint8))
    ramps = np.linspace(GRASS, KERB, 9)[:-1], np.linspace(KERB, ASPHALT, 9)
    picture.putpalette(np.concatenate(ramps).round().astype(np.uint8).tobytes())
    png = io.BytesIO()
    picture.save(png, "PNG")
    return Image(png.getvalue(), (0, 0), (columns * road.cell, rows * road.cell))


def _softened(distances: np.ndarray) -> np.ndarray:
    """Without the steps that cells leave along a slanted edge. A thin wall stays."""
    soft = distances
    for _ in range(2):
        wide = np.pad(soft, ((1, 1), (0, 0)), "edge")
        soft = ((wide[:-2] + wide[1:-1] + wide[2:]) / 3).T
    return np.ascontiguousarray(np.minimum(soft, distances + 0.35))


def _start_line(track: Track, road: Raster, depth: np.ndarray, pixel: float) -> np.ndarray:
    """The white squares of a chequered band across the road."""
    (x, y), (dx, dy) = track.centre[0].tolist(), (track.centre[1] - track.centre[-1]).tolist()
    dx, dy = dx / math.hypot(dx, dy), dy / math.hypot(dx, dy)
    down, right = (pixel * (axis + 0.5) for axis in np.ogrid[: len(depth), : depth.shape[1]])
    ahead, aside = (right - x) * dx + (down - y) * dy, (down - y) * dx - (right - x) * dy
    half = 1.15 * float(road.clearance(track.centre[0])) + 1
    white = (abs(ahead) < 1.2) & (abs(aside) < half) & (depth > 0)
    white[white] = (np.floor(ahead[white] / 1.2) + np.floor(aside[white] / 1.2)) % 2 == 0
    return white
