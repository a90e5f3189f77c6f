"""Draws scenes with Pillow, larger than wanted and then scaled down for smooth edges."""

import io
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from PIL import Image, ImageColor, ImageDraw, ImageFont

from envs_torch.scene import Box, Disc, Line, Point, Polygon, Scene, Shape, Text, Trail

OVERSAMPLING = 3
THIN = 1.5 * OVERSAMPLING  # below this width, round joints do not show

Pixel = tuple[float, float]


class Painter:
    """Paints the scenes of one episode, in order. `pixels` is the picture's longer side."""

    def __init__(self, size: Point, pixels: int, hidden: Collection[str] = ()) -> None:
        self._scale = OVERSAMPLING * pixels / max(size)
        width, height = (max(1, round(side * pixels / max(size))) for side in size)
        self._size = OVERSAMPLING * width, OVERSAMPLING * height
        self._hidden = hidden
        self.colors: Counter[tuple[int, ...]] = Counter()  # how often each was drawn
        self._trails: dict[str, list[Pixel]] = defaultdict(list)

    @property
    def has_trails(self) -> bool:
        return bool(self._trails)

    def follow(self, scene: Scene) -> None:
        """Extends the trails, also through a scene that is not painted."""
        for shape in scene.shapes:
            if isinstance(shape, Trail):
                trail = self._trails[shape.name]
                for pixel in self._pixels([shape.point]):
                    if not trail or math.dist(trail[-1], pixel) >= OVERSAMPLING:
                        trail.append(pixel)

    def paint(self, scene: Scene) -> Image.Image:
        self.follow(scene)
        image = Image.new("RGB", self._size, scene.background)
        pen = ImageDraw.Draw(image, "RGBA")
        for shape in scene.shapes:
            if shape.overlay not in self._hidden:
                self._draw(image, pen, shape)
        return image.reduce(OVERSAMPLING)

    def _draw(self, image: Image.Image, pen: ImageDraw.ImageDraw, shape: Shape) -> None:
        color, scale = _rgba(shape.color), self._scale
        self.colors[color[:3]] += 1
        match shape:
            case Disc(centre, radius):
                for pixel in self._pixels([centre]):
                    _dot(pen, pixel, radius * scale, color)
            case Box((x, y), (width, height), rounding):
                if len(corners := self._pixels([(x, y), (x + width, y + height)])) == 2:
                    xs, ys = (sorted(map(round, axis)) for axis in zip(*corners, strict=True))
                    if xs[0] < xs[1] and ys[0] < ys[1]:  # Pillow includes the far edges
                        bounds = xs[0], ys[0], xs[1] - 1, ys[1] - 1
                        pen.rounded_rectangle(bounds, round(rounding * scale), color)
            case Polygon(points):
                if len(corners := self._pixels(points)) > 2:
                    pen.polygon(corners, color)
            case Line(points, width):
                _path(image, pen, self._pixels(points), width * scale, color)
            case Trail(name, _, width):
                _path(image, pen, self._trails[name], width * scale, color)
            case Text(corner, text, height):
                for pixel in self._pixels([corner]):
                    mask, (dx, dy) = _lettering(text, max(1, round(height * scale)), color[3])
                    image.paste(color[:3], (round(pixel[0]) + dx, round(pixel[1]) + dy), mask)
            case _:
                raise TypeError(f"a scene cannot hold a {type(shape).__name__}")

    def _pixels(self, points: Sequence[Point]) -> list[Pixel]:
        pixels = [(float(x) * self._scale, float(y) * self._scale) for x, y in points]
        return [(x, y) for x, y in pixels if math.isfinite(x + y)]


def _path(
    image: Image.Image, pen: ImageDraw.ImageDraw, pixels: list[Pixel], width: float, color: Any
) -> None:
    if not pixels or width <= 0:
        return
    if color[3] == 255 or (len(pixels) == 2 and width < THIN):
        _stroke(pen, pixels, width, color)
        return
    # Through a mask, so that a translucent path is no darker where it overlaps itself.
    xs, ys = zip(*pixels, strict=True)
    left, top = max(0, int(min(xs) - width)), max(0, int(min(ys) - width))
    right, bottom = min(image.width, max(xs) + width + 1), min(image.height, max(ys) + width + 1)
    if left < right and top < bottom:
        mask = Image.new("L", (math.ceil(right - left), math.ceil(bottom - top)))
        _stroke(ImageDraw.Draw(mask), [(x - left, y - top) for x, y in pixels], width, color[3])
        image.paste(color[:3], (left, top), mask)


def _stroke(pen: ImageDraw.ImageDraw, pixels: list[Pixel], width: float, color: Any) -> None:
    pixels = [(round(x), round(y)) for x, y in pixels]  # or the joints would stick out
    pen.line(pixels, color, max(1, round(width)))
    if width >= THIN:
        for pixel in pixels:
            _dot(pen, pixel, (round(width) - 1) // 2 + 0.5, color)


def _dot(pen: ImageDraw.ImageDraw, centre: Pixel, radius: float, color: Any) -> None:
    if radius > 0:
        (x, y), reach = centre, max(radius - 0.5, 0)
        pen.ellipse((x - reach, y - reach, x + reach, y + reach), color)


@lru_cache(maxsize=1024)
def _rgba(color: str) -> Any:
    return ImageColor.getcolor(color, "RGBA")


@lru_cache(maxsize=64)
def _lettering(text: str, height: int, opacity: int) -> tuple[Image.Image, tuple[int, int]]:
    """The text as a mask, and the mask's offset from the text's corner."""
    font = ImageFont.load_default(height)
    left, top, right, bottom = map(int, font.getbbox(text))
    mask = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(mask).text((-left, -top), text, opacity, font)
    return mask, (left, top)


def encode_png(scene: Scene, pixels: int = 480) -> bytes:
    png = io.BytesIO()
    Painter(scene.size, pixels).paint(scene).save(png, "PNG")
    return png.getvalue()
