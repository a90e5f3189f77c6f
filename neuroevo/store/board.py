"""TensorBoard events. Written directly: one event a generation costs far less than one a scalar."""

import io
import math
import struct
import time
from collections.abc import Sequence
from functools import cache
from typing import Any

import google_crc32c
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard.summary import custom_scalars, hparams

from neuroevo.storage import discard, write_atomically
from neuroevo.store.folder import RunFolder
from neuroevo.store.logs import GrowingFile, Row

EVENTS_VERSION = "brain.Event:2"
SETTINGS_FILE = "events.out.tfevents.0.neuroevo"
BAND = ["fitness/mean", "spread/mean_minus_sd", "spread/mean_plus_sd"]
LAYOUT = {
    "fitness": {
        "mean ± 1 sd": ["Margin", BAND],
        "best, mean and champion": ["Multiline", ["fitness/(best|mean|validation)$"]],
    }
}


class Board(GrowingFile):
    """Each sitting writes a file of its own, so that a TensorBoard left open follows a resume.

    `lengths` are those of the earlier files at the checkpoint, which holds `generation`.
    """

    def __init__(
        self, folder: RunFolder, lengths: dict[str, int], generation: int, settings: dict[str, Any]
    ) -> None:
        _describe(folder, settings)
        earlier = [path for path in folder.event_files() if path.name != SETTINGS_FILE]
        # An open TensorBoard never reads a name a second time.
        sittings = [path.name.split(".")[3] for path in earlier]
        number = 1 + max((int(text) for text in sittings if text.isdecimal()), default=0)
        super().__init__(folder.path / f"events.out.tfevents.{number:06d}.neuroevo", 0)
        for path in earlier:
            if path.name in lengths:
                GrowingFile(path, lengths[path.name]).close()
            else:
                discard(path)
        self._earlier = lengths
        start = _record(generation + 1, session_log=SessionLog(status=SessionLog.START))
        self.write(_record(0, file_version=EVENTS_VERSION) + start)

    def lengths(self) -> dict[str, int]:
        return self._earlier | {self.path.name: self.length}

    def add(self, rows: Sequence[Row], before: Row, times: Sequence[float]) -> None:
        """`before` has the totals that precede the rows, and `times` says when each was made."""
        records = []
        for row, wall_time in zip(rows, times, strict=True):
            scalars = {tag_of(name): value for name, value in row.items() if name != "generation"}
            mean, sd = row["fitness_mean"], row["fitness_std"]
            scalars[BAND[1]], scalars[BAND[2]] = mean - sd, mean + sd
            if seconds := row["seconds"] - before["seconds"]:
                scalars["speed/steps_per_second"] = (row["steps"] - before["steps"]) / seconds
            records.append(_scalars_record(scalars, int(row["generation"]), wall_time))
            before = row
        self.write(b"".join(records))

    def add_scalars(self, scalars: dict[str, float], generation: int) -> None:
        self.write(_scalars_record(scalars, generation, time.time()))

    def add_image(self, tag: str, encoded: bytes, generation: int) -> None:
        width, height = Image.open(io.BytesIO(encoded)).size
        image = Summary.Image(
            width=width, height=height, colorspace=3, encoded_image_string=encoded
        )
        summary = Summary(value=[Summary.Value(tag=tag, image=image)])
        self.write(_record(generation, summary=summary))


def _describe(folder: RunFolder, settings: dict[str, Any]) -> None:
    """TensorBoard keeps the first settings that it reads, so they go in a file that sorts first."""
    values = {k: v if isinstance(v, int | float) else str(v) for k, v in settings.items()}
    scores = dict.fromkeys(("fitness/validation", "fitness/test", "fitness/mean"), 0)
    experiment, session, _ = hparams(values, scores)
    # HParams takes its columns from any one run's list. With no list, it finds all the sweep's
    # settings, and shows those that differ first.
    columns = [] if RunFolder(folder.path.resolve().parent).sweep.exists() else [experiment]
    records = [_record(0, summary=one) for one in (*columns, session, custom_scalars(LAYOUT))]
    content = b"".join([_record(0, file_version=EVENTS_VERSION), *records])
    write_atomically(folder.path / SETTINGS_FILE, content, durable=False)


def _record(step: int, **content: Any) -> bytes:
    return _framed(Event(wall_time=time.time(), step=step, **content))


def _scalars_record(scalars: dict[str, float], step: int, wall_time: float) -> bytes:
    event = Event(wall_time=wall_time, step=step)
    add = event.summary.value.add
    for tag, value in scalars.items():
        if math.isfinite(value):
            add(tag=tag, simple_value=value)
    return _framed(event)


def _framed(event: Event) -> bytes:
    """As TensorBoard's RecordWriter does, but its checksum is in pure Python, and slow."""
    content = event.SerializeToString()
    length = struct.pack("<Q", len(content))
    return length + _checksum(length) + content + _checksum(content)


def _checksum(content: bytes) -> bytes:
    crc = google_crc32c.value(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@cache
def tag_of(column: str) -> str:
    if column.startswith("fitness_"):
        return column.replace("_", "/", 1)
    if column == "rating":
        return "fitness/rating"
    if column in ("steps", "seconds"):
        return f"speed/{column}"
    return column if "/" in column else f"search/{column}"
