"""Pictures and files of points, as people make them, become the track that they show."""

import math

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

from envs_torch.cars import Cars
from envs_torch.cars.car import RADIUS
from envs_torch.cars.sketch import Sketch
from envs_torch.geometry import cross
from envs_torch.raster import Raster
from envs_torch.settings import SettingError
from scripts.drawn_tracks import STYLES, draw_track

ANGLES = np.linspace(0, math.tau, 240)
OVAL = np.stack([200 + 150 * np.cos(ANGLES), 150 + 100 * np.sin(ANGLES)], 1)
EIGHT = np.stack([200 + 150 * np.sin(ANGLES), 150 + 100 * np.sin(2 * ANGLES)], 1)
SQUARE = "0 0\n100 0\n100 60\n0 60\n"


def drawn(*lines, width=16, ink="black", ground="white", mode="RGB"):
    picture = Image.new(mode, (400, 300), ground)
    for line in lines:
        ImageDraw.Draw(picture).line(np.ravel(line).tolist(), ink, width, "curve")
    return picture


@pytest.fixture
def world_of(tmp_path):
    def make(content, **settings):
        file = tmp_path / "track"
        if isinstance(content, Image.Image):
            content.save(file, "PNG")
        else:
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        return Cars(track=str(file), **settings)

    return make


def lap_in_pixels(world):
    sketch = Sketch.from_text(world.track)
    return world.layout.track.centre / world.layout.cell / sketch.zoom + torch.tensor(sketch.corner)


def furthest_from(world, line):
    gaps = torch.cdist(lap_in_pixels(world), torch.tensor(line, dtype=torch.float32))
    return max(gaps.amin(0).max(), gaps.amin(1).max())


@pytest.mark.parametrize("style", STYLES)
def test_every_style_gives_a_road_with_room_for_the_car_where_the_picture_has_ink(style, tmp_path):
    file = draw_track(style, 0, tmp_path)
    world = Cars(track=str(file))
    track, cell = world.layout
    assert Raster(track.distances, cell).clearance(track.centre).min() > 2.5 * RADIUS
    shown = ImageOps.exif_transpose(Image.open(file))
    lap = lap_in_pixels(world)
    assert (lap.amax(0) - lap.amin(0) > 0.6 * torch.tensor(shown.size)).all()
    assert (lap.amax(0) < torch.tensor(shown.size)).all()


def shaded(picture):
    return Image.fromarray(
        (np.asarray(picture.convert("L")) * np.linspace(0.5, 1, 400)).astype("uint8")
    )


def with_dashes(picture):
    for start in range(0, 235, 8):
        ImageDraw.Draw(picture).line(OVAL[start : start + 4].ravel().tolist(), "white", 2)
    return picture


FRAME = [(1, 1), (398, 1), (398, 298), (1, 298), (1, 1)]
OVALS = {
    "plain": drawn(OVAL),
    "one pixel wide": drawn(OVAL, width=1),
    "one bit": drawn(OVAL, mode="1"),
    "yellow": drawn(OVAL, ink="yellow"),
    "chalk": drawn(OVAL, ink="white", ground="black"),
    "black on nothing": drawn(OVAL, mode="RGBA", ground=(0, 0, 0, 0)),
    "white on nothing": drawn(OVAL, ink="white", mode="RGBA", ground=(0, 0, 0, 0)),
    "16 bits": Image.fromarray(np.where(drawn(OVAL, mode="1"), 60_000, 9_000).astype("uint16")),
    "photographed": shaded(drawn(OVAL, width=3, ink="grey")),
    "marked, on grass": with_dashes(drawn(OVAL, ink="#444", ground="#7c7")),
    "framed": drawn(OVAL, FRAME, width=4),
    "with a tail": drawn(OVAL, [(350, 150), (390, 260)]),
    "with a shortcut": drawn(OVAL, [(200, 50), (200, 250)]),
    "with doodles": drawn(OVAL, OVAL / 8, [(5, 290), (395, 290)], width=6),
    "gone over twice": drawn(OVAL, OVAL + 3, width=2),
}


@pytest.mark.parametrize("name", OVALS)
def test_an_oval_is_found_and_driven_clockwise(name, world_of):
    world = world_of(OVALS[name])
    assert furthest_from(world, OVAL) < 7
    lap = lap_in_pixels(world)
    assert cross(lap, lap.roll(-1, 0)).sum() > 0


def test_a_turned_jpeg_is_read_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    drawn(OVAL).rotate(90, expand=True).save(tmp_path / "photo.JPG", quality=30, exif=exif)
    assert furthest_from(Cars(track=str(tmp_path / "photo.JPG")), OVAL) < 7


@pytest.mark.parametrize("width", [2, 20])
def test_a_figure_of_eight_goes_straight_over_its_crossing(width, world_of):
    world = world_of(drawn(EIGHT, width=width))
    assert furthest_from(world, EIGHT) < 8
    lap = lap_in_pixels(world) - torch.tensor([200, 150])
    assert abs(cross(lap, lap.roll(-1, 0)).sum()) < 4000  # the lobes go opposite ways round


def test_widening_a_thin_hairpin_leaves_its_wall(world_of):
    corners = [
        (20, 20),
        (380, 20),
        (380, 140),
        (150, 140),
        (150, 152),
        (380, 152),
        (380, 280),
        (20, 280),
    ]
    world = world_of(drawn([*corners, corners[0]], width=1))
    sketch, (track, _) = Sketch.from_text(world.track), world.layout
    across = sketch.to_cells(torch.tensor([[280, 140.5], [280, 146.5], [280, 152.5]]))
    assert (Raster(track.distances).clearance(across) > 0).tolist() == [True, False, True]


def test_the_start_the_direction_and_the_route_can_be_set(world_of):
    lap = lap_in_pixels(world_of(drawn(OVAL), start=(200, 45), reverse=True))
    assert lap[0].tolist() == pytest.approx([200, 50], abs=4)
    assert lap[1, 0] < lap[0, 0]
    half = np.concatenate([OVAL[60:180], np.linspace((200, 50), (200, 250), 60)])
    world = world_of(OVALS["with a shortcut"], route=tuple(map(tuple, half.tolist())))
    assert furthest_from(world, half) < 5


@pytest.mark.parametrize(
    "content",
    [
        "x,y\r\n0,0\r\n100,0\r\n100,60\r\n0,60\r\n,\r\n".encode("utf-8-sig"),
        "0\t0\n100,0\t0,0\n100\t60\n0\t60".encode("utf-16"),
        "My track\n,Y (m),X (m),note\n0,0,0,start\n1,0,100\n2,60,100\n3,60,0\n",
        '"x";"y"\n0;0\n100,0;0\n100;60\n0;60\n',
        '0,0\n"100,0",0\n100,"60,0"\n"0,60"\n',
        "# Zürich\n\n(0, 0),\n(1e2, 0)  # a corner\n[100, 60]\n0 60\n".encode("latin-1"),
    ],
)
def test_points_read_the_same_however_they_are_saved(content, world_of):
    assert world_of(content) == world_of(SQUARE)


def test_points_give_the_start_the_direction_and_the_width(world_of):
    world = world_of("50 60 20\n100 60 20\n100 0 10 10\n0 0 10\n0 60 10\n50 60 20\n")
    lap, (track, cell) = lap_in_pixels(world), world.layout
    assert lap[0].tolist() == pytest.approx([50, 60], abs=0.1)
    assert lap[1, 0] > 50
    zoom = Sketch.from_text(world.track).zoom
    width = 2 * Raster(track.distances, cell).clearance(track.centre[0]) / cell / zoom
    assert width == pytest.approx(20, abs=0.6)


def filled():
    picture = drawn()
    ImageDraw.Draw(picture).ellipse((50, 50, 349, 249), "black")
    return picture


GRID = [[(x, 0), (x, 300)] for x in range(0, 400, 30)] + [
    [(0, y), (400, y)] for y in range(0, 300, 30)
]
NOISE = np.random.default_rng(0).integers(0, 256, (300, 400), "uint8")


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (drawn(), {}, "it is blank"),
        ('0,0\n"2,000.5",0\n900,900\n', {}, "line 2 .* no thousands separators"),
        ("0;0\n2 000;0\n900;900\n", {}, "line 2 .* no thousands separators"),
        (
            drawn(OVAL[:181], width=3),
            {},
            r"one mark is an open line, from \(3(49|5.), 15.\) to \(20., 5.\)",
        ),
        (drawn(OVAL[:181], OVAL / 12, width=3), {}, "largest of its 2 marks is an open line"),
        (drawn(OVAL[:181], ink="white", ground="black"), {}, "an open line"),
        (filled(), {}, "a filled shape, of 300 by 200 pixels"),
        (drawn(*GRID, width=2), {}, r"a tangle with \d+ junctions"),
        (
            drawn(*(OVAL / 8 + (50 * n, 99) for n in range(7)), width=2),
            {},
            "7 marks of much the same",
        ),
        (drawn([(9, 9), (12, 12)], width=2), {}, "only specks"),
        (Image.fromarray(NOISE), {}, "speckled"),
        (Image.new("1", (9000, 9000)), {}, "more than 64,000,000 pixels"),
        (b"\x89PNG\r\n\x1a\n cut short", {}, "damaged"),
        ("<svg></svg>", {}, "Save it as PNG or JPEG"),
        ("", {}, "3 different points or more, and it has 0"),
        ("0 0\n1 1\n2 2\n", {}, "on one line"),
        ("0 0\n1 nan\n", {}, "line 2 is '1 nan'"),
        ("0,0,5\n,1,5\n", {}, "line 2 is ',1,5'"),
        ("0,0\n#DIV/0!,1\n", {}, "line 2 is '#DIV/0!,1'"),
        (SQUARE * 20, {}, "for one lap"),
        (SQUARE, {"start": (50, 30)}, "start is off the road"),
        (
            SQUARE,
            {"route": ((0, 0), (100, 0), (100, 60))},
            r"route .* leaves the road near \(9., 5.\)",
        ),
        (SQUARE, {"route": ((0, 0), (1e9, 0), (0, 1e9))}, "route .* reaches beyond the road"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_track_is_refused_with_what_was_found(content, settings, message, world_of):
    with pytest.raises(SettingError, match=message):
        world_of(content, **settings)


def test_a_missing_or_damaged_track_is_refused(world_of):
    with pytest.raises(SettingError, match=r"cannot read nowhere\.png"):
        Cars(track="nowhere.png")
    with pytest.raises(SettingError, match="damaged"):
        Cars(track=world_of(SQUARE).track[:300])
    with pytest.raises(SettingError, match="Set track too"):
        Cars(reverse=True)
