"""Episodes and their viewer as one HTML file that needs no server."""

import base64
import gzip
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import PurePath
from typing import Any

from envs_torch.settings import require_range
from neuroevo.rendering.clip import require_overlays
from neuroevo.rendering.time_lapse import Segment, spread
from neuroevo.viewer.document import to_json, write_document
from neuroevo.viewer.episodes import Episode, PopulationEpisode
from neuroevo.viewer.watched import Choice, WatchedSubjects

FRAMES_PER_SECOND = 30  # at least, where the world has as many steps
# By default, an episode gets the frames in which its scenes come to so many shapes.
SHAPES, FEWEST_FRAMES, MOST_FRAMES = 200_000, 1500, 6000
CHUNK_FRAMES = 250
MORE_GENERATIONS = 6
BYTES_FOR_GENERATIONS = 3_000_000  # no further generation is added to a file of this size


@dataclass(frozen=True)
class PageSettings:
    frames: int | None = None  # at most, in an episode: a longer one skips steps
    hide: tuple[str, ...] = ()  # overlays that start switched off

    def __post_init__(self) -> None:
        if self.frames is not None:
            require_range(self, "frames", low=2, high=100_000)


def encode_page(watched: WatchedSubjects, opening: Choice, settings: PageSettings) -> bytes:
    """For a run, it also holds the same episode as the champion and other generations play it."""
    opening = watched.available(opening)
    page = _Page(watched, opening)
    pace, history = page.subject["poster"]["frames"][0]["pace"], page.subject["history"]
    shapes = max(1, len(page.subject["poster"]["shapes"]))
    frames = settings.frames or min(max(SHAPES // shapes, FEWEST_FRAMES), MOST_FRAMES)
    others = spread(range(1, history["generations"] + 1), MORE_GENERATIONS) if history else []
    for generation in opening.generation, None, *others[:1], *others[-1:], *others:
        choice = watched.available(replace(opening, generation=generation))
        is_new = all(one["generation"] != choice.generation for one in page.recordings)
        if is_new and (generation is None or page.size < BYTES_FOR_GENERATIONS):
            episode = watched.subject_episode(choice)
            episode.run_on(math.inf)
            skipping = math.ceil(episode.steps / (frames - 1))
            page.add(choice, episode, max(1, int(pace / FRAMES_PER_SECOND), skipping))
    return page.encode(settings.hide)


def encode_time_lapse_page(
    watched: WatchedSubjects, opening: Choice, segments: Iterable[Segment], hide: tuple[str, ...]
) -> bytes:
    page = _Page(watched, opening)
    for segment in segments:
        episode = PopulationEpisode(segment.picture, excerpt=segment)
        page.add(replace(opening, generation=segment.generation), episode, segment.stride)
    return page.encode(hide)


class _Page:
    def __init__(self, watched: WatchedSubjects, opening: Choice) -> None:
        self._watched, self.opening = watched, opening
        self.subject = watched.describe(opening)
        self.recordings: list[dict[str, Any]] = []
        self.size = 0
        self._overlays = set(self.subject["overlays"])

    def add(self, choice: Choice, episode: Episode, stride: int) -> None:
        steps, chunks = [*range(0, episode.steps, stride), episode.steps], []
        agent = (self.subject["ownAgents"] or [0])[0]
        for first in range(0, len(steps), CHUNK_FRAMES):
            chunk = episode.chunk(steps[first : first + CHUNK_FRAMES], agent, stride)
            self.subject["poster"]["images"] |= chunk.pop("images")
            self._overlays |= {overlay for *_, overlay in chunk["styles"] if overlay}
            chunks.append(base64.b64encode(gzip.compress(to_json(chunk).encode(), 5)).decode())
        self.size += sum(map(len, chunks))
        packing = {"grid": stride, "chunkFrames": CHUNK_FRAMES, "chunks": chunks}
        self.recordings.append(packing | episode.extent() | self._watched.caption(choice, episode))

    def encode(self, hide: tuple[str, ...]) -> bytes:
        require_overlays(hide, self._overlays)
        subject: dict[str, Any] = self.subject | {
            # The file is for passing on, and its reader has no business with the writer's folders.
            "label": PurePath(self.subject["label"]).name or self.subject["world"],
            "overlays": sorted(self._overlays),
            "controls": None,
            "switches": [],
            "places": [],
            "changedByPlaces": {},
            "settings": {},
            "ownSettings": {},
        }
        if subject["history"]:
            subject["history"] |= {"state": None, "silent": None}  # or it would train for ever
        manifest = {"subjects": [subject], "opening": asdict(self.opening), "hide": hide}
        return write_document(manifest | {"recordings": self.recordings}).encode()
