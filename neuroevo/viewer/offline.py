"""An episode and its viewer as one HTML file that needs no server."""

import base64
import gzip
import math
from dataclasses import asdict, dataclass, replace
from pathlib import PurePath
from typing import Any

from envs_torch.settings import require_range
from neuroevo.rendering.gif import require_overlays
from neuroevo.viewer.document import to_json, write_document
from neuroevo.viewer.watched import Choice, WatchedSubjects

FRAMES_PER_SECOND = 30  # at least, where the world has as many steps
CHUNK_FRAMES = 100
MORE_GENERATIONS = 6
BYTES_FOR_GENERATIONS = 3_000_000  # no further generation is added to a file of this size


@dataclass(frozen=True)
class PageSettings:
    frames: int = 6000  # at most, in an episode: a longer one skips steps
    hide: tuple[str, ...] = ()  # overlays that start switched off

    def __post_init__(self) -> None:
        require_range(self, "frames", low=2, high=100_000)


def encode_page(watched: WatchedSubjects, opening: Choice, settings: PageSettings) -> bytes:
    """For a run, the file also holds the same episode as some other generations play it."""
    opening = watched.available(opening)
    subject, overlays = watched.describe(opening), set[str]()
    images = subject["poster"]["images"]
    pace = subject["poster"]["frames"][0]["pace"]
    recordings = [_record(watched, opening, pace, settings.frames, overlays, images)]
    require_overlays(settings.hide, overlays)
    for generation in _spread(subject["history"]["generations"] if subject["history"] else 0):
        size = sum(len(chunk) for episode in recordings for chunk in episode["chunks"])
        choice = watched.available(replace(opening, generation=generation))
        is_new = all(one["generation"] != choice.generation for one in recordings)
        if size < BYTES_FOR_GENERATIONS and is_new:
            recordings.append(_record(watched, choice, pace, settings.frames, overlays, images))
    if subject["history"]:
        subject["history"] |= {"state": None, "silent": None}  # it would say "training" for ever
    # The file is for passing on, and its reader has no business with the writer's folders.
    subject["label"] = PurePath(subject["label"]).name or subject["world"]
    subject |= {
        "controls": None,
        "switches": [],
        "places": [],
        "changedByPlaces": {},
        "settings": {},
        "ownSettings": {},
    }
    manifest = {"subjects": [subject], "opening": asdict(opening), "hide": settings.hide}
    return write_document(manifest | {"recordings": recordings}).encode()


def _spread(generations: int) -> list[int]:
    """The first and the last, then others at equal ratios, since most is learnt early."""
    between = [round(generations ** (n / (MORE_GENERATIONS - 1))) for n in range(MORE_GENERATIONS)]
    return list(dict.fromkeys([1, generations, *between])) if generations else []


def _record(
    watched: WatchedSubjects,
    choice: Choice,
    pace: float,
    frames: int,
    overlays: set[str],
    images: dict[str, str],
) -> dict[str, Any]:
    """Adds the overlays that it meets to `overlays`."""
    episode = watched.subject_episode(choice)
    episode.run_on(math.inf)
    stride = max(1, int(pace / FRAMES_PER_SECOND), math.ceil(episode.steps / (frames - 1)))
    steps, chunks = [*range(0, episode.steps, stride), episode.steps], []
    for first in range(0, len(steps), CHUNK_FRAMES):
        chunk = episode.chunk(steps[first : first + CHUNK_FRAMES])
        images |= chunk.pop("images")
        overlays |= {overlay for *_, overlay in chunk["styles"] if overlay}
        chunks.append(base64.b64encode(gzip.compress(to_json(chunk).encode(), 6)).decode())
    return {
        "grid": stride,
        "chunkFrames": CHUNK_FRAMES,
        "chunks": chunks,
        **episode.extent(),
        **watched.caption(choice, episode),
    }
