"""Draws scenes with Pillow, larger than wanted and then scaled down for smooth edges."""

import io
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from PIL import Image, ImageColor, ImageDraw, ImageFont

from envs_torch.scene import Point, Scene
from neuroevo.rendering.flat import FlatScene, FlatShape, flat_scene

SMALL = 320  # pixels; up to here a picture is drawn three times as large, and else twice
THIN = 4  # below this width, round joints do not show
KEPT_TILES = 64

Pixel = tuple[float, float]


class Painter:
    """Paints the scenes of one episode, in order. `pixels` is the picture's longer side."""

    def __init__(self, size: Point, pixels: int, hidden: Collection[str] = ()) -> None:
        self.oversampling = 3 if pixels <= SMALL else 2
        self._scale = self.oversampling * pixels / float(max(size))
        width, height = (max(1, round(float(side * pixels / max(size)))) for side in size)
        self.large_size = self.oversampling * width, self.oversampling * height
        self._hidden = hidden
        self.overlays: set[str] = set()  # that it has met
        self._trails: dict[str, list[Pixel]] = defaultdict(list)
        self._backdrops: dict[Any, _Backdrop] = defaultdict(_Backdrop)
        self._tile = lru_cache(KEPT_TILES)(self._layered)

    def follow(self, scene: FlatScene) -> None:
        """Extends the trails, also through a scene that is not painted."""
        for shape in scene.shapes:
            if shape[0] == "trail":
                trail = self._trails[shape[3]]
                for pixel in self._pixels(shape[4:6]):
                    if not trail or math.dist(trail[-1], pixel) >= self.oversampling:
                        trail.append(pixel)

    def paint(self, scene: Scene) -> Image.Image:
        return self.paint_large(flat_scene(scene)).reduce(self.oversampling)

    def paint_large(self, scene: FlatScene) -> Image.Image:
        """The picture before it is scaled down by `oversampling`."""
        self.follow(scene)
        return self._layered(self.large_size, scene.background, scene.shapes)

    def _layered(
        self, size: tuple[int, int], background: str, shapes: Sequence[FlatShape]
    ) -> Image.Image:
        backdrop = self._backdrops[size, background]
        if backdrop.renew(shapes):
            backdrop.image = self._drawn(Image.new("RGB", size, background), backdrop.shapes)
        return self._drawn(backdrop.image.copy(), shapes[len(backdrop.shapes) :])

    def _drawn(self, image: Image.Image, shapes: Sequence[FlatShape]) -> Image.Image:
        pen = ImageDraw.Draw(image, "RGBA")
        for shape in shapes:
            if shape[2]:
                self.overlays.add(shape[2])
            if shape[2] not in self._hidden:
                self._draw(image, pen, shape)
        return image

    def _draw(self, image: Image.Image, pen: ImageDraw.ImageDraw, shape: FlatShape) -> None:
        kind, name, _, content, *lengths = shape
        color, scale = rgba(name), self._scale
        if kind == "polygon":
            if len(corners := self._pixels(lengths)) > 2:
                pen.polygon(corners, color)
        elif kind == "line":
            _path(image, pen, self._pixels(lengths[1:]), lengths[0] * scale, color)
        elif kind == "trail":
            _path(image, pen, self._trails[content], lengths[2] * scale, color)
        elif kind == "disc":
            for pixel in self._pixels(lengths[:2]):
                _dot(pen, pixel, lengths[2] * scale, color)
        elif kind == "text":
            for x, y in self._pixels(lengths[:2]):
                mask, (dx, dy) = _lettering(content, max(1, round(lengths[2] * scale)), color[3])
                image.paste(color[:3], (round(x) + dx, round(y) + dy), mask)
        elif bounds := self._bounds(*lengths[:4]):
            left, top, right, bottom = bounds
            if kind == "box":  # Pillow includes the far edges
                rounding = round(lengths[4] * scale)
                pen.rounded_rectangle((left, top, right - 1, bottom - 1), rounding, color)
            elif kind == "tile":
                image.paste(self._tile((right - left, bottom - top), name, content), (left, top))
            else:
                _picture(image, content, bounds, (lengths[2] < 0, lengths[3] < 0))

    def _bounds(self, x: float, y: float, width: float, height: float) -> tuple[int, ...] | None:
        if len(corners := self._pixels((x, y, x + width, y + height))) < 2:
            return None
        xs, ys = (sorted(map(round, axis)) for axis in zip(*corners, strict=True))
        return (xs[0], ys[0], xs[1], ys[1]) if xs[0] < xs[1] and ys[0] < ys[1] else None

    def _pixels(self, coordinates: Sequence[float]) -> list[Pixel]:
        scale, each = self._scale, iter(coordinates)
        pairs = zip(each, each, strict=True)
        return [(x * scale, y * scale) for x, y in pairs if math.isfinite(x + y)]


class _Backdrop:
    """The shapes with which scene after scene begins, drawn once."""

    def __init__(self) -> None:
        self.shapes: Sequence[FlatShape] = ()
        self.image: Image.Image
        self._last: Sequence[FlatShape] | None = None

    def renew(self, shapes: Sequence[FlatShape]) -> bool:
        """Takes the next scene's shapes, and says whether the image must be drawn again."""
        last, self._last, common = self._last, shapes, 0
        for before, now in zip(last or (), shapes, strict=False):
            if before != now or now[0] == "trail":
                break
            common += 1
        if last is not None and len(self.shapes) <= common <= 1.25 * len(self.shapes):
            return False
        self.shapes = shapes[:common]
        return True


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
    pixels = _corners([(round(x), round(y)) for x, y in pixels])  # or the joints would stick out
    pen.line(pixels, color, max(1, round(width)))
    if width >= THIN:
        for pixel in pixels:
            _dot(pen, pixel, (round(width) - 1) // 2 + 0.5, color)


def _corners(pixels: list[Pixel]) -> list[Pixel]:
    """Leaves out the points through which a path goes straight on."""
    if len(pixels) < 3:
        return pixels
    kept = pixels[:2]
    for x, y in pixels[2:]:
        (ax, ay), (bx, by) = kept[-2:]
        along = (bx - ax) * (x - bx) + (by - ay) * (y - by) >= 0
        if along and (bx - ax) * (y - by) == (by - ay) * (x - bx):
            kept.pop()
        kept.append((x, y))
    return kept


def _dot(pen: ImageDraw.ImageDraw, centre: Pixel, radius: float, color: Any) -> None:
    if radius > 0:
        (x, y), reach = centre, max(radius - 0.5, 0)
        pen.ellipse((x - reach, y - reach, x + reach, y + reach), color)


def _picture(
    image: Image.Image, png: bytes, bounds: tuple[int, ...], mirrored: tuple[bool, bool]
) -> None:
    """Only the part in view is scaled, since a world that scrolls may show little of it."""
    left, top, right, bottom = bounds
    seen = max(left, 0), max(top, 0), min(right, image.width), min(bottom, image.height)
    if seen[0] < seen[2] and seen[1] < seen[3]:
        part = seen[0] - left, seen[1] - top, seen[2] - left, seen[3] - top
        scaled = _scaled(png, mirrored, (right - left, bottom - top), part)
        image.paste(scaled, seen[:2], scaled)


@lru_cache(maxsize=8)
def _scaled(
    png: bytes, mirrored: tuple[bool, bool], size: tuple[int, int], part: tuple[int, ...]
) -> Image.Image:
    source = _decoded(png, *mirrored)
    box: Any = [edge * source.size[n % 2] / size[n % 2] for n, edge in enumerate(part)]
    return source.resize((part[2] - part[0], part[3] - part[1]), Image.Resampling.BILINEAR, box)


@lru_cache(maxsize=16)
def _decoded(png: bytes, mirrored_across: bool, mirrored_down: bool) -> Image.Image:
    image = Image.open(io.BytesIO(png), formats=["PNG"]).convert("RGBA")
    if mirrored_across:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if mirrored_down else image


@lru_cache(maxsize=1024)
def rgba(color: str) -> Any:
    return ImageColor.getcolor(color, "RGBA")


@lru_cache(maxsize=512)
def _lettering(text: str, height: int, opacity: int) -> tuple[Image.Image, tuple[int, int]]:
    """The text as a mask, and the mask's offset from the text's corner."""
    font = _font(height)
    left, top, right, bottom = map(int, font.getbbox(text))
    mask = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(mask).text((-left, -top), text, opacity, font)
    return mask, (left, top)


_font = lru_cache(maxsize=16)(ImageFont.load_default)


def encode_png(scene: Scene, pixels: int = 480) -> bytes:
    png = io.BytesIO()
    Painter(scene.size, pixels).paint(scene).save(png, "PNG")
    return png.getvalue()
