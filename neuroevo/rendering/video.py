"""A clip as an H.264 video, which FFmpeg encodes."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from neuroevo.errors import UserError, install_command
from neuroevo.rendering.clip import (
    LAST_FRAME_SECONDS,
    Clip,
    ClipSettings,
    episode_clip,
    paint_frames,
)
from neuroevo.rendering.replay import Replay

FRAMES_PER_SECOND = 30
# What every player and site takes: even sides, 4:2:0, the usual colours and the index in front.
ENCODING = (
    *("-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709", "-pix_fmt", "yuv420p"),
    *("-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "bt709"),
    *("-c:v", "libx264", "-preset", "veryfast", "-crf", "20", "-movflags", "+faststart"),
)


@dataclass(frozen=True)
class VideoSettings(ClipSettings):
    size: int = 800
    frames: int = 900


def find_ffmpeg() -> str:
    try:
        from imageio_ffmpeg import get_ffmpeg_exe
    except ImportError:
        raise UserError(
            f"An .mp4 needs the video extra: {install_command('video')}\n"
            "A .gif or an .html page needs nothing more."
        ) from None
    return str(get_ffmpeg_exe())


def encode_video(replay: Replay, settings: VideoSettings) -> bytes:
    return clip_as_video(episode_clip(replay, settings.frames, FRAMES_PER_SECOND), settings)


def clip_as_video(clip: Clip, settings: ClipSettings) -> bytes:
    pictures = paint_frames(clip.frames, settings, lambda image: (image.size, image.tobytes()))
    (width, height), _ = first = next(pictures)
    source = "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}"
    rate = "-framerate", f"{clip.frames_per_second:g}"
    with TemporaryDirectory() as folder:
        video, log = Path(folder, "clip.mp4"), Path(folder, "log")
        command = [find_ffmpeg(), "-v", "error", *source, *rate, "-i", "-", *ENCODING, str(video)]
        with (
            log.open("wb") as errors,
            suppress(BrokenPipeError),  # FFmpeg has failed, and its log says why
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors) as ffmpeg,
        ):
            assert ffmpeg.stdin
            for _, pixels in chain([first], pictures):
                ffmpeg.stdin.write(pixels)
            for _ in range(1, round(LAST_FRAME_SECONDS * clip.frames_per_second)):
                ffmpeg.stdin.write(pixels)
        if ffmpeg.wait():
            raise UserError(f"FFmpeg could not encode the video: {log.read_text(errors='replace')}")
        return video.read_bytes()
