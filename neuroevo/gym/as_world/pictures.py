"""An environment's own pictures, drawn by playing a state's actions again from its seed."""

import io
import os
import textwrap
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from envs_torch.scene import Box, Image, Scene, Shape, Text
from neuroevo.environment_pool import borrow, is_reusing
from neuroevo.gym.as_world.copy import Copy, GymState, describe_error

BARS = 32
WIDTH, CAPTION_HEIGHT = 100, 6
BACKGROUND, INK = "#14181f", "#e8e8e8"
SMALLEST, LARGEST = 240, 800  # pixels along a picture's longer side
PHOTO_BYTES = 2**16  # a larger picture is cut down to 256 colours
KEPT_BYTES = 2**26
# An environment that had to start over draws on, for this many times what that frame has cost.
DRAWING_AHEAD = 8
# Off screen, silent, and with no signal handlers of pygame's.
QUIET_PYGAME = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


class _Frame(NamedTuple):
    png: bytes
    aspect: float  # height over width
    observation: np.ndarray


class _CannotDrawError(Exception):
    pass


class _Camera:
    """An environment that draws, which goes on from where it is if it can."""

    def __init__(self, copy: Copy) -> None:
        self.copy = copy
        self._seed, self._actions = -1, b""

    def close(self) -> None:
        self.copy.env.close()

    def is_before(self, seed: int, actions: np.ndarray) -> bool:
        return seed == self._seed and actions.tobytes().startswith(self._actions)

    def frame(self, seed: int, actions: np.ndarray) -> _Frame:
        goes_on = self.is_before(seed, actions)
        self._seed, self._actions = seed, actions.tobytes()
        if goes_on:
            self.copy.follow(actions[self.copy.steps :])
        else:
            self.copy.reach(seed, actions)
        return _Frame(*_encoded(self.copy.env.render()), self.copy.now.observation)


class Pictures:
    """Where the environment cannot draw, a scene has the observations as bars, and says why."""

    def __init__(self, name: str, make: Callable[[], Copy], copies: int) -> None:
        self._name, self._make, self._copies = name, make, copies
        self._frames: dict[tuple[int, int], _Frame] = {}  # by seed and actions, oldest first
        self._bytes, self._lock = 0, Lock()
        self._problem: str | None = None
        self._pace = 30.0

    def scene(self, state: GymState) -> Scene:
        caption = f"{self._name}   step {int(state.steps)}   score {float(state.score):.1f}"
        with self._lock:
            frame = self._frame(state)
        if not frame:
            shapes = [Text((2, 2), caption, 4, color=INK), *_bars(state, self._problem or "")]
            return Scene((WIDTH, 64), BACKGROUND, shapes, self._pace)
        height = WIDTH * frame.aspect
        picture = Image(frame.png, (0, CAPTION_HEIGHT), (WIDTH, height))
        shapes = [picture, Text((2, 1.3), caption, 3.2, color=INK)]
        return Scene((WIDTH, CAPTION_HEIGHT + height), BACKGROUND, shapes, self._pace)

    def _frame(self, state: GymState) -> _Frame | None:
        if self._problem:
            return None
        seed, steps, actions = int(state.seed), int(state.steps), state.actions.numpy(force=True)
        try:
            frame = self._frames.get(_key(seed, actions[:steps])) or self._draw(
                seed, actions, steps
            )
            seen = state.observation.numpy(force=True)
            if np.allclose(frame.observation, seen, rtol=1e-3, atol=1e-3, equal_nan=True):
                return frame
            self._problem = "it does not repeat an episode from its seed"
        except MemoryError:
            raise
        except Exception as error:  # an environment can raise anything, and the scores stand
            cause: Any = error.__cause__ or error
            self._problem = str(error) if type(error) is _CannotDrawError else describe_error(cause)
        return None

    def _draw(self, seed: int, actions: np.ndarray, steps: int) -> _Frame:
        began = time.monotonic()
        with _quietly(), borrow(self, self._camera, 1, self._copies) as [camera]:
            # A first state does not know the actions to come.
            ahead = steps and not (is_reusing() and camera.is_before(seed, actions[:steps]))
            wanted = self._keep(camera, seed, actions[:steps])
            deadline = began + (1 + DRAWING_AHEAD) * (time.monotonic() - began)
            while ahead and not camera.copy.over and time.monotonic() < deadline:
                self._keep(camera, seed, actions[: camera.copy.steps + 1])
        return wanted

    def _keep(self, camera: _Camera, seed: int, actions: np.ndarray) -> _Frame:
        frame, key = camera.frame(seed, actions), _key(seed, actions)
        self._bytes += 0 if key in self._frames else _size(frame)
        self._frames[key] = frame
        while self._bytes > KEPT_BYTES and self._frames:
            self._bytes -= _size(self._frames.pop(next(iter(self._frames))))
        return frame

    def _camera(self, _: int) -> _Camera:
        camera = _Camera(self._make())
        self._pace = float(camera.copy.env.metadata.get("render_fps") or self._pace)
        return camera


def _key(seed: int, actions: np.ndarray) -> tuple[int, int]:
    return seed, hash(actions.tobytes())


def _size(frame: _Frame) -> int:
    return len(frame.png) + frame.observation.nbytes


def _encoded(rendered: Any) -> tuple[bytes, float]:
    """A PNG file and its aspect."""
    pixels = np.asarray(rendered)
    if pixels.dtype.kind not in "buif" or pixels.ndim not in (2, 3) or not pixels.size:
        raise _CannotDrawError("render() gives no rgb_array")
    if pixels.dtype != np.uint8:
        is_share = pixels.dtype.kind in "bf" and pixels.max() <= 1
        pixels = (pixels * (255.0 if is_share else 1.0)).clip(0, 255).astype(np.uint8)
    picture = PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    picture = picture.convert("RGB")
    picture.thumbnail((LARGEST, LARGEST))
    if (times := -(-SMALLEST // max(picture.size))) > 1:  # so that a grid's cells stay sharp
        size = picture.width * times, picture.height * times
        picture = picture.resize(size, PIL.Image.Resampling.NEAREST)
    if len(png := _png(picture)) > PHOTO_BYTES:
        png = _png(picture.quantize(method=PIL.Image.Quantize.FASTOCTREE))
    return png, picture.height / picture.width


def _png(picture: PIL.Image.Image) -> bytes:
    picture.save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


def _bars(state: GymState, problem: str) -> list[Shape]:
    """The first observations, each squashed by tanh."""
    levels = state.observation[:BARS].nan_to_num().tanh().tolist()
    width, shapes = 96 / len(levels), list[Shape]()
    for n, level in enumerate(levels):
        corner, size = (2 + n * width, 30 - 21 * max(level, 0)), (0.9 * width, 21 * abs(level))
        shapes.append(Box(corner, size, color="#5ab0f0" if level > 0 else "#f0925a"))
    lines = textwrap.wrap(f"Observations, for want of a picture: {problem}", 78, max_lines=3)
    return shapes + [
        Text((2, 53 + 3.4 * n), line, 2.4, color="#9aa4b2") for n, line in enumerate(lines)
    ]


@contextmanager
def _quietly() -> Iterator[None]:
    """Gymnasium warns of a render mode that an environment lacks, which the scene says already."""
    unset = {name: value for name, value in QUIET_PYGAME.items() if name not in os.environ}
    os.environ.update(unset)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for name in unset:
            os.environ.pop(name, None)
