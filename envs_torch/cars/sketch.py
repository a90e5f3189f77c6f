"""A track as its file gave it, in the form that a run stores."""

import base64
import io
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from envs_torch.cars.regions import Mask

SIDE = 480  # cells along the longer side of the ink
BORDER = 24  # cells round it, which leave room to widen a thin road
LEAST_WIDTH = SIDE / 24  # a road is widened to this many cells, where there is room
MOST_POINTS = 4000
HEADING = "sketch 1"


class TrackError(ValueError):
    """A file is no track. The message says what was found."""


@dataclass(frozen=True)
class Sketch:
    """Ink on a grid, and the lap through it, which begins at the start."""

    ink: Mask
    lap: Tensor  # [n, 2], in cells
    corner: tuple[float, float]  # where the grid's (0, 0) lies, in the file's units
    zoom: float  # cells to one of the file's units

    def to_cells(self, points: Tensor) -> Tensor:
        return (
            (points.double() - torch.tensor(self.corner, dtype=torch.float64)) * self.zoom
        ).float()

    def to_file(self, point: Tensor) -> str:
        x, y = (
            at + cells / self.zoom for at, cells in zip(self.corner, point.tolist(), strict=True)
        )
        return f"({x:.0f}, {y:.0f})"

    def to_text(self) -> str:
        """One line: the heading, the corner, the zoom, the ink as a PNG, and the lap."""
        png = io.BytesIO()
        Image.fromarray(self.ink).save(png, "PNG", optimize=True)
        lap = (16 * self.lap).round().numpy().astype("<i2").tobytes()
        packed = (base64.b64encode(part).decode() for part in (png.getvalue(), lap))
        return " ".join([HEADING, *map(repr, (*self.corner, self.zoom)), *packed])

    @staticmethod
    def is_text(text: str) -> bool:
        return text.startswith(HEADING) and " iVBORw0KGgo" in text  # how every PNG begins

    @classmethod
    def from_text(cls, text: str) -> "Sketch":
        try:
            x, y, zoom, png, lap = text.removeprefix(HEADING).split()
            picture = Image.open(io.BytesIO(base64.b64decode(png)), formats=["PNG"])
            points = np.frombuffer(base64.b64decode(lap), "<i2").reshape(-1, 2) / np.float32(16)
            if max(picture.size) > SIDE + 2 * BORDER or not 3 <= len(points) <= MOST_POINTS:
                raise ValueError("it is too large")
            ink = np.array(picture.convert("1"))
            return cls(ink, torch.from_numpy(points), (float(x), float(y)), float(zoom))
        except (ValueError, OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise TrackError(f"it is damaged: {error}") from error
