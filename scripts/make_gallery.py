"""Draws the GIFs of the shipped champions, and the viewer's screenshot, into docs/media.

    python -m scripts.make_gallery [NAME ...]

Each GIF is the champion's first test episode, or the start of it; or the time-lapse of a new run.
The screenshot needs Chromium.
"""

import argparse
import io
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PIL import Image

import neuroevo
from neuroevo.engines.hardware import Engines
from neuroevo.rendering.gif import GifSettings, encode_gif
from neuroevo.rendering.replay import record_episode
from neuroevo.subjects import champion_names
from neuroevo.subjects.evaluation import Trial
from tests.viewer.chromium import headless_browser

MEDIA = Path(__file__).parents[1] / "docs" / "media"


class Clip(NamedTuple):
    picture: GifSettings
    steps: int | None = None  # the whole episode, if not set
    overrides: tuple[str, ...] = ()


CLIPS = {
    "snake": Clip(GifSettings(280, frames=420, hide=("rays",))),
    "bees": Clip(GifSettings(420, frames=260, hide=("rays", "trails", "way_points"))),
    "sheepdog": Clip(GifSettings(420, frames=220), overrides=("env.field=farm",)),
    "city": Clip(GifSettings(420)),
    "race": Clip(GifSettings(420, frames=400), steps=798),
    "swingup": Clip(GifSettings(560), steps=300),
    "waterworld": Clip(GifSettings(320, frames=101), steps=200),
    "tag": Clip(GifSettings(360, hide=("prey_rays",))),
    "cartpole": Clip(GifSettings(480), steps=150),
    "double_pole": Clip(GifSettings(560), steps=300),
    "acrobot": Clip(GifSettings(300)),
    "mountain_car": Clip(GifSettings(400)),
    "pendulum": Clip(GifSettings(280), steps=90),
}

USUAL_CLIP = Clip(GifSettings(480, frames=300), steps=600)  # for any other champion

# What to train, and the time-lapse's size and frames.
TIME_LAPSES = {
    "cars": ((f"env.track={MEDIA / 'track.png'}", "stop.generations=40"), 640, 480),
    "flappy": (("stop.generations=30",), 480, 360),
    "xor": ((), 480, 60),
}


def draw_time_lapse(name: str) -> Path:
    (overrides, size, frames), file = TIME_LAPSES[name], MEDIA / f"{name}.gif"
    with tempfile.TemporaryDirectory() as folder:
        run = neuroevo.train(f"env={name}", *overrides, gif=False, out=Path(folder, name))
        neuroevo.replay(run, file, population=True, picture={"size": size, "frames": frames})
    return file


def draw_clip(name: str) -> Path:
    clip, file = CLIPS.get(name, USUAL_CLIP), MEDIA / f"{name}.gif"
    replay = record_episode(neuroevo.load(f"champion:{name}", *clip.overrides), Trial(), Engines())
    states = replay.states[: clip.steps and clip.steps + 1]
    file.write_bytes(encode_gif(replace(replay, states=states), clip.picture))
    return file


def photograph_viewer() -> Path:
    file = MEDIA / "viewer.png"
    viewer = neuroevo.watch("champion:sheepdog", "env.field=farm", browser=False)
    with viewer, headless_browser() as browser:
        page = browser.new_page(viewport={"width": 1360, "height": 680}, device_scale_factor=2)
        page.set_default_timeout(180_000)
        page.goto(viewer.url)
        page.locator(".result b").wait_for()
        for key in ("Home", *"l" * 8):
            page.keyboard.press(key)
        page.wait_for_timeout(10_000)  # for the trail to fill in
        picture = Image.open(io.BytesIO(page.screenshot()))
    picture.save(file, optimize=True)
    return file


def main() -> None:
    usual = [*TIME_LAPSES, *CLIPS, "viewer"]
    names = list(dict.fromkeys([*usual, *champion_names()]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(names))
    chosen = parser.parse_args().names or [
        name for name in names if name in usual or (MEDIA / f"{name}.gif").exists()
    ]
    for name in set(chosen) - set(names):
        parser.error(f"{name} is not one of {', '.join(names)}")
    for name in chosen:
        draw = draw_time_lapse if name in TIME_LAPSES else draw_clip
        file = photograph_viewer() if name == "viewer" else draw(name)
        print(f"{file.name}: {file.stat().st_size / 1000:,.0f} kB")


if __name__ == "__main__":
    main()
