"""Turns the settings that name files into ones that hold what the files said."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import torch

from envs_torch.cars.layout import Layout, lay_out
from envs_torch.cars.pictures import read_picture
from envs_torch.cars.points import read_points, require_loop, sketch_of
from envs_torch.cars.sketch import Sketch, TrackError
from envs_torch.settings import SettingError, expand

Point = tuple[float, float]
SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"BM", b"GIF8", b"II*\0", b"MM\0*", b"RIFF")


def stored_track(source: str) -> str:
    if Sketch.is_text(source):
        return source
    with _blaming("track", source):
        with (file := expand(source)).open("rb") as opened:
            is_picture = opened.read(4).startswith(SIGNATURES)
        return (read_picture(file) if is_picture else sketch_of(read_points(file))).to_text()


def stored_route(source: str | tuple[Point, ...]) -> tuple[Point, ...]:
    with _blaming("route", source if isinstance(source, str) else "these points"):
        if isinstance(source, str):
            points = read_points(expand(source))[:, :2]
        else:
            points = torch.tensor(source, dtype=torch.float64).reshape(-1, 2)
        require_loop(points)
    return tuple((x, y) for x, y in points.tolist())


@lru_cache(maxsize=16)
def layout_of(
    track: str, route: tuple[Point, ...] | None, start: Point | None, reverse: bool
) -> Layout:
    with _blaming("track", "the stored track"):
        sketch = Sketch.from_text(track)
        route_cells, start_cells = (
            None if points is None else sketch.to_cells(torch.tensor(points, dtype=torch.float64))
            for points in (route, start)
        )
    with _blaming("track" if route is None else "route", "this lap"):
        return lay_out(
            sketch, sketch.lap if route_cells is None else route_cells, start_cells, reverse
        )


@contextmanager
def _blaming(setting: str, source: str) -> Iterator[None]:
    try:
        with torch.device("cpu"):
            yield
    except OSError as error:
        raise SettingError(setting, f"cannot read {source}: {error.strerror}") from error
    except TrackError as error:
        raise SettingError(setting, f"cannot use {source}: {error}") from error
