"""Draws pictures of tracks as people do, in many styles and files. Each follows from its seed."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

Rng = np.random.Generator


def _rounded(corners: np.ndarray, rounds: int = 5) -> np.ndarray:
    for _ in range(rounds):
        after = np.roll(corners, -1, 0)
        corners = np.stack([3 * corners + after, corners + 3 * after], 1).reshape(-1, 2) / 4
    return corners


def blob(rng: Rng, rounds: int = 5) -> np.ndarray:
    count = rng.integers(7, 14)
    angles = (np.arange(count) + rng.uniform(-0.25, 0.25, count)) * math.tau / count
    radii = rng.uniform(0.4, 1, (count, 1))
    return _rounded(np.stack([np.cos(angles), np.sin(angles)], 1) * radii, rounds)


def polygon(rng: Rng) -> np.ndarray:
    return blob(rng, rounds=0)


def hairpins(rng: Rng) -> np.ndarray:
    fingers, corners = rng.integers(3, 6), [(0, 1.0)]
    for finger in range(fingers):
        top, gap = rng.uniform(0, 0.25), rng.uniform(0.55, 0.75)
        x = 2 * finger
        corners += [(x, top + 0.15), (x, top), (x + 1, top), (x + 1, top + 0.15)]
        if finger < fingers - 1:
            corners += [(x + 1, gap - 0.1), (x + 1, gap), (x + 2, gap), (x + 2, gap - 0.1)]
    return _rounded(np.array([*corners, (2 * fingers - 1, 1), (fingers, 1)]), 4)


def eight(rng: Rng) -> np.ndarray:
    angles = np.linspace(0, math.tau, 300, endpoint=False) + 1
    lobes = 1 + rng.uniform(-0.3, 0.3) * np.sin(angles)
    return np.stack(
        [np.sin(angles) + rng.uniform(-0.2, 0.2) * np.cos(angles), lobes * np.sin(2 * angles)], 1
    )


def _picture(
    rng: Rng,
    shape: Callable[[Rng], np.ndarray] = blob,
    side: int = 800,
    width: float = 0.05,
    wobble: float = 0.0,
    margin: float = 0.1,
    tail: bool = False,
    strays: int = 0,
    smooth: bool = True,
) -> Image.Image:
    """White on black. The widths are shares of the longer side."""
    scale = 2 if smooth else 1
    size = np.array([side, round(side * rng.uniform(0.6, 0.95))]) * scale
    points = shape(rng)
    points = (points - points.min(0)) / np.ptp(points, axis=0)
    along = np.linspace(0, math.tau, len(points), endpoint=False)[:, None]
    for waves in (17, 29, 43):
        points = points + wobble * np.sin(waves * along + rng.uniform(0, math.tau, 2))
    points = size * (margin + (1 - 2 * margin) * points)
    strokes = [np.concatenate([points, points[:1]])]
    if tail:
        way = points[0] - points[-3]
        way = way / np.hypot(*way) * size[0]
        strokes.append(
            points[0] + np.outer([0, 0.06, 0.14], way) + [[0, 0], [0, 0], way[::-1] * 0.06]
        )
    picture = Image.new("L", size.tolist())
    pen, thickness = ImageDraw.Draw(picture), max(1, round(width * size[0]))
    for line in strokes:
        pen.line(line.ravel().tolist(), 255, thickness)
        for point in line if thickness > 2 else []:
            pen.ellipse([*(point - thickness / 2), *(point + thickness / 2)], 255)
    for _ in range(strays):
        at = rng.uniform(0, 1, 2) * size
        pen.ellipse([*at, *(at + rng.uniform(0.003, 0.025) * size[0])], 255)
    if strays:
        pen.text((8, 4), "Grand Prix 2008", 255, font_size=size[0] / 30)
    return picture.reduce(scale)


def _on_paper(cover: Image.Image, rng: Rng) -> Image.Image:
    ink, paper = rng.integers(0, 110, 3), rng.integers(215, 256, 3)
    return ImageOps.colorize(cover, tuple(paper.tolist()), tuple(ink.tolist()))


def _png(cover: Image.Image, rng: Rng, file: Path) -> None:
    _on_paper(cover, rng).save(file, "PNG")


def _jpeg(cover: Image.Image, rng: Rng, file: Path) -> None:
    pixels = np.asarray(_on_paper(cover, rng)) + rng.normal(0, 8, (cover.height, cover.width, 1))
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown after a quarter turn to the right
    turned = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).rotate(90, expand=True)
    turned.save(file, "JPEG", quality=35, exif=exif)


def _transparent(cover: Image.Image, rng: Rng, file: Path) -> None:
    picture = Image.new("RGB", cover.size)
    picture.putalpha(cover)
    picture.save(file, "PNG")


def _palette(cover: Image.Image, rng: Rng, file: Path) -> None:
    _on_paper(cover, rng).quantize(8).save(file, "PNG")


def _deep(cover: Image.Image, rng: Rng, file: Path) -> None:
    Image.fromarray(60_000 - 200 * np.asarray(cover).astype(np.uint16)).save(file, "PNG")


STYLES: dict[str, tuple[Callable[[Image.Image, Rng, Path], None], dict]] = {
    "plain": (_png, {}),
    "thin": (_png, {"width": 0.001, "smooth": False, "side": 1200}),
    "thick": (_palette, {"width": 0.14, "margin": 0.16}),
    "hairpins": (_png, {"shape": hairpins, "width": 0.055}),
    "thin-hairpins": (_jpeg, {"shape": hairpins, "width": 0.006}),
    "large": (_transparent, {"side": 3600, "width": 0.02, "smooth": False}),
    "small": (_png, {"side": 64, "width": 0.07}),
    "wobbly": (_jpeg, {"wobble": 0.008, "width": 0.035, "strays": 12}),
    "corners": (_deep, {"shape": polygon, "smooth": False, "width": 0.04}),
    "edge": (_transparent, {"margin": 0.005}),
    "tail": (_palette, {"tail": True, "width": 0.03, "strays": 6}),
    "eight": (_png, {"shape": eight, "width": 0.04}),
    "thin-eight": (_png, {"shape": eight, "width": 0.004, "wobble": 0.003}),
}


def draw_track(style: str, seed: int, folder: Path) -> Path:
    save, settings = STYLES[style]
    rng = np.random.default_rng([seed, list(STYLES).index(style)])
    file = folder / f"{style}-{seed}.{'jpg' if save is _jpeg else 'png'}"
    save(_picture(rng, **settings), rng, file)
    return file
