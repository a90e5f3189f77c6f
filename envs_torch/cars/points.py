"""Reads a track from a text file of points."""

import codecs
import math
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from envs_torch.cars.regions import Mask
from envs_torch.cars.sketch import BORDER, MOST_POINTS, SIDE, Sketch, TrackError
from envs_torch.circuit import evenly_spaced, perimeter
from envs_torch.geometry import cross

MOST_BYTES = 5_000_000
LONGEST_LAP = 25  # times the track's longer side
UNNAMED = [0, 1, 2, 3, 4]  # the columns that are read: one more than may be there
NUMBER = re.compile(r"[-+]?\.?\d")
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")  # but not a spreadsheet's error, such as #DIV/0!
THOUSANDS = re.compile(r'"[-+]?\d+,\d{3}[.,"]|^(?=.*[,;\t]).*\d[^\S\t]\d{3}\b')


def read_points(file: Path) -> Tensor:
    """A row of x, y and the road's width for each point. A width that is not given is 0."""
    if file.stat().st_size > MOST_BYTES:
        raise TrackError("it is no PNG or JPEG picture, and a file of points has at most 5 MB")
    data = file.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8-sig", "replace")
    if "\0" in text or text.lstrip().startswith(("<", "%PDF")):
        raise TrackError("it is neither a picture nor a list of points. Save it as PNG or JPEG")
    columns, points = UNNAMED, list[tuple[float, float, float]]()
    for number, line in enumerate(text.splitlines(), 1):
        cells = _cells(line)
        if any(cells) and (points or any(NUMBER.match(cell) for cell in cells)):
            points.append(
                _point([cells[n] if n < len(cells) else "" for n in columns], number, line)
            )
        elif not points:
            columns = _named_columns(cells) or columns
    return torch.tensor(points, dtype=torch.float64).reshape(-1, 3)


def _cells(line: str) -> list[str]:
    if '",' in line or ',"' in line:  # a CSV quotes a number that has a decimal comma
        line = re.sub(r'"([-+]?\d+),(\d+)"', r"\1.\2", line)
    line = re.sub(r" *\([a-z]+\)|[()\[\]\"]", "", COMMENT.sub("", line))
    if re.search(r"\d *[;\t] *[-+\d]", line):  # a comma is then a decimal point
        line = re.sub(r"(?<=\d),(?=\d)", ".", line)
    return re.split(r"\s*[,;]\s*|\s+", line.strip())


def _named_columns(heading: list[str]) -> list[int]:
    """Of x, y and any widths, if this names them."""
    names = [re.split(r"[\W_]", cell.lower())[0] for cell in heading]
    if "x" not in names or "y" not in names:
        return []
    widths = [n for n, name in enumerate(names) if name in ("w", "width")]
    return [names.index("x"), names.index("y"), *widths]


def _point(cells: list[str], number: int, line: str) -> tuple[float, float, float]:
    if THOUSANDS.search(COMMENT.sub("", line)):
        raise TrackError(f"line {number} is {line[:40]!r}. Save it with no thousands separators")
    with suppress(ValueError):
        x, y, *sides = map(float, cells[:2] + [cell for cell in cells[2:] if cell])
        if len(sides) <= 2 and min(sides, default=0) >= 0 and math.isfinite(x + y + sum(sides)):
            return x, y, sum(sides)
    raise TrackError(f"line {number} is {line[:40]!r}, and not `x y` or `x y width`")


def sketch_of(points: Tensor) -> Sketch:
    """Straight roads from each point to the next, and from the last to the first."""
    require_loop(points[:, :2])
    places, radii = points[:, :2], points[:, 2:] / 2
    low, high = (places - radii).amin(0), (places + radii).amax(0)
    zoom = SIDE / float((high - low).max())
    lap = torch.cat([(places - low) * zoom + BORDER, radii * zoom], 1).float()
    lap = evenly_spaced(lap, min(MOST_POINTS, max(64, round(float(perimeter(lap)) / 3))))
    columns, rows = ((high - low) * zoom + 2 * BORDER).round().int().tolist()
    ink = stroke((rows, columns), lap[:, :2], lap[:, 2].clamp(min=1.5))
    x, y = (low - BORDER / zoom).tolist()
    return Sketch(ink, lap[:, :2], (x, y), zoom)


def require_loop(points: Tensor) -> None:
    if (count := len(points.unique(dim=0))) < 3:
        raise TrackError(f"a loop needs 3 different points or more, and it has {count}")
    spread = (points - points[0]) / (points.amax(0) - points.amin(0)).max()
    if not cross(spread, spread[spread.abs().sum(1).argmax()]).abs().max() > 0.02:
        raise TrackError("its points lie on one line, and make no loop")
    if perimeter(spread) > LONGEST_LAP:
        raise TrackError(
            f"its lap is over {LONGEST_LAP} times as long as the track is wide. "
            "List the points in the order in which they are driven, for one lap"
        )


def stroke(shape: tuple[int, ...], points: Tensor, radii: Tensor) -> Mask:
    """What a round brush covers, on its way round a closed path."""
    picture = Image.new("1", (shape[1], shape[0]))
    pen = ImageDraw.Draw(picture)
    dabs = evenly_spaced(torch.cat([points, radii[:, None]], 1), round(float(perimeter(points))))
    for x, y, radius in dabs.tolist():
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), 1)
    return np.array(picture)
