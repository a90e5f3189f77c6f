import io
import math
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageSequence

from envs_torch.scene import Box, Disc, Line, Polygon, Scene, Text, Trail
from envs_torch.scene import Image as Picture
from neuroevo import UserError
from neuroevo.rendering.gif import GifSettings, encode_gif
from neuroevo.rendering.painter import Painter
from neuroevo.rendering.replay import Replay

WHITE, HALF = "#ffffff", "#ffffff80"


def cover(*shapes, hidden=()):
    """How much of each pixel is white, at ten pixels to the unit."""
    image = Painter((10, 8), 100, hidden).paint(Scene((10, 8), "#000000", shapes))
    return np.asarray(image)[..., 0] / 255


@pytest.mark.parametrize(("color", "opacity"), [(WHITE, 1), (HALF, 0.5)])
@pytest.mark.parametrize(
    ("kind", "arguments", "area", "centre"),
    [
        (Disc, ((3, 5), 2), 4 * math.pi, (3, 5)),
        (Box, ((1, 2), (4, 2)), 8, (3, 3)),
        (Box, ((5, 6), (-4, -4), 1), 12 + math.pi, (3, 4)),
        (Polygon, ([(1, 1), (7, 1), (1, 7)],), 18, (3, 3)),
        (Line, ([(2, 4), (8, 4), (2, 4)], 2), 12 + math.pi, (5, 4)),
        (Line, ([(4, 4)], 3), 2.25 * math.pi, (4, 4)),
    ],
)
def test_a_shape_covers_its_area(kind, arguments, area, centre, color, opacity):
    pixels = cover(kind(*arguments, color=color))
    assert pixels.max() == pytest.approx(opacity, abs=0.01)
    assert pixels.sum() / 100 == pytest.approx(area * opacity, rel=0.05)
    rows, columns = (np.indices(pixels.shape) + 0.5) / 10
    found = [np.average(axis, weights=pixels) for axis in (columns, rows)]
    assert found == pytest.approx(centre, abs=0.06)


def test_an_image_is_stretched_cut_and_blended():
    png = io.BytesIO()
    Image.frombytes("LA", (2, 1), bytes([255, 255, 255, 128])).resize((40, 20), 0).save(png, "PNG")
    pixels = cover(Picture(png.getvalue(), (-2, 1), (8, 4)))
    assert pixels[30, [10, 40, 70]] == pytest.approx([1, 0.5, 0], abs=0.01)
    assert not pixels[:10].any() and not pixels[50:].any()


def test_a_picture_does_not_depend_on_those_before_it():
    painter = Painter((10, 8), 100)
    for xs in (1, 3), (1, 3), (1, 3, 5), (1, 7), (), (9,), (9,):
        scene = Scene((10, 8), "#000000", [Disc((x, 4), 2, color=HALF) for x in xs])
        assert painter.paint(scene) == Painter((10, 8), 100).paint(scene)


def test_edges_are_smooth():
    assert len(np.unique(cover(Disc((5, 4), 3, color=WHITE)))) > 6


def test_text_hangs_from_its_corner():
    rows, columns = cover(Text((2, 3), "Hg", 2, color=WHITE)).nonzero()
    assert 30 <= rows.min() < 38 and 46 < rows.max() < 56 and 20 <= columns.min() < 24


def test_text_is_by_default_a_twentieth_of_the_scene():
    assert (
        cover(Text((2, 3), "Hg", color=WHITE)) == cover(Text((2, 3), "Hg", 0.4, color=WHITE))
    ).all()


def test_empty_hidden_and_undefined_shapes_draw_nothing():
    shapes = [
        Box((1, 1), (0, 3), color=WHITE),
        Disc((math.nan, 1), 1, color=WHITE),
        Disc((1, 1), 0, color=WHITE),
        Line([], 1, color=HALF),
        Line([(-9, -9), (-8, -8)], 1, color=HALF),
        Polygon([], color=WHITE),
        Text((1, 1), "", 1, color=WHITE),
        Disc((5, 5), 2, color=WHITE, overlay="rays"),
    ]
    assert not cover(*shapes, hidden=["rays"]).any()


def orbit(steps, steps_per_second=20):
    def scene(step):
        angle = math.tau * step / steps
        point = 5 + 4 * math.cos(angle), 5 + 4 * math.sin(angle)
        shapes = [Trail("a", point, 0.4, color="#00ff00"), Disc(point, 0.2, color="#ff0000")]
        shapes += [Disc((5, 5), 0.3, color="#ffd000")] * (step == 1)
        return Scene((10, 10), "#000020", shapes, steps_per_second)

    return Replay(SimpleNamespace(scene=scene), list(range(steps + 1)))


def frames(replay, **settings):
    gif = Image.open(io.BytesIO(encode_gif(replay, GifSettings(size=100, **settings))))
    return [(frame.convert("RGB"), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)]


def test_a_long_episode_skips_frames_but_keeps_its_trail_and_its_end():
    played = frames(orbit(5001), frames=6)
    assert len(played) == 6
    first, last = played[0][0], played[-1][0]
    assert first.getpixel((10, 50)) == pytest.approx((0, 0, 32), abs=8)
    assert last.getpixel((10, 50)) == pytest.approx((0, 255, 0), abs=8)  # between two frames
    assert last.getpixel((90, 50)) == pytest.approx((255, 0, 0), abs=8)


@pytest.mark.parametrize("steps_per_second", [10, 60])
def test_a_short_episode_plays_in_real_time(steps_per_second):
    durations = [duration for _, duration in frames(orbit(30, steps_per_second))]
    assert sum(durations[:-1]) == 30 * 1000 / steps_per_second


def test_a_flash_in_one_frame_keeps_its_colour():
    assert frames(orbit(40))[1][0].getpixel((50, 50)) == (255, 208, 0)


def test_an_unknown_overlay_is_refused():
    with pytest.raises(UserError, match="no overlay rays"):
        frames(orbit(3), hide=("rays",))
