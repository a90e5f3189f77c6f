"""TensorBoard events. Written directly: one event a generation costs far less than one a scalar."""

import io
import math
import time
from typing import Any, BinaryIO

from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard.summary import custom_scalars, hparams

from envs_torch.scene import Scene
from neuroevo.rendering.painter import Painter
from neuroevo.runs.folder import RunFolder
from neuroevo.runs.logs import GrowingFile, Row
from neuroevo.storage import write_atomically

EVENTS_VERSION = "brain.Event:2"
SCENE_PIXELS = 480
BAND = ["fitness/mean", "spread/mean_minus_sd", "spread/mean_plus_sd"]
LAYOUT = {
    "fitness": {
        "mean ± 1 sd": ["Margin", BAND],
        "best, mean and champion": ["Multiline", ["fitness/(best|mean|validation)$"]],
    }
}


class Board(GrowingFile):
    """Each sitting writes a file of its own, so that a TensorBoard left open follows a resume."""

    def __init__(
        self, folder: RunFolder, lengths: dict[str, int], generation: int, settings: dict[str, Any]
    ) -> None:
        for path in folder.event_files():
            if path.name in lengths:
                GrowingFile(path, min(lengths[path.name], path.stat().st_size)).close()
            else:
                path.unlink()
        _describe(folder, settings)
        self._earlier = lengths
        super().__init__(folder.path / f"events.out.tfevents.{len(lengths):06d}.neuroevo", 0)
        _write(self.file, 0, file_version=EVENTS_VERSION)
        _write(self.file, generation + 1, session_log=SessionLog(status=SessionLog.START))

    def lengths(self) -> dict[str, int]:
        return self._earlier | {self.path.name: self.sync()}

    def add(self, row: Row, steps_per_second: float) -> None:
        scalars = {_tag(column): value for column, value in row.items() if column != "generation"}
        mean, sd = row["fitness_mean"], row["fitness_std"]
        scalars |= {
            BAND[1]: mean - sd,
            BAND[2]: mean + sd,
            "speed/steps_per_second": steps_per_second,
        }
        self.add_scalars(scalars, int(row["generation"]))

    def add_scalars(self, scalars: dict[str, float], generation: int) -> None:
        summary = Summary()
        for tag, value in scalars.items():
            if math.isfinite(value):
                summary.value.add(tag=tag, simple_value=value)
        _write(self.file, generation, summary=summary)

    def add_scenes(self, scenes: dict[str, Scene], generation: int) -> None:
        for tag, scene in scenes.items():
            png = io.BytesIO()
            Painter(scene.size, SCENE_PIXELS).paint(scene).save(png, "PNG")
            self.add_image(tag, png.getvalue(), generation)

    def add_image(self, tag: str, encoded: bytes, generation: int) -> None:
        width, height = Image.open(io.BytesIO(encoded)).size
        image = Summary.Image(
            width=width, height=height, colorspace=3, encoded_image_string=encoded
        )
        _write(self.file, generation, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))


def _describe(folder: RunFolder, settings: dict[str, Any]) -> None:
    """TensorBoard keeps the first settings that it reads, so they go in a file that sorts first."""
    values = {k: v if isinstance(v, int | float) else str(v) for k, v in settings.items()}
    scores = dict.fromkeys(("fitness/validation", "fitness/test", "fitness/mean"), 0)
    experiment, session, _ = hparams(values, scores)
    buffer = io.BytesIO()
    _write(buffer, 0, file_version=EVENTS_VERSION)
    # HParams takes its columns from any one run's list. With no list, it finds all the sweep's
    # settings, and shows those that differ first.
    columns = [] if RunFolder(folder.path.resolve().parent).sweep.exists() else [experiment]
    for summary in (*columns, session, custom_scalars(LAYOUT)):
        _write(buffer, 0, summary=summary)
    write_atomically(folder.path / "events.out.tfevents.0.neuroevo", buffer.getvalue())


def _write(file: BinaryIO, step: int, **content: Any) -> None:
    RecordWriter(file).write(Event(wall_time=time.time(), step=step, **content).SerializeToString())


def _tag(column: str) -> str:
    if column.startswith("fitness_"):
        return column.replace("_", "/", 1)
    if column in ("steps", "seconds"):
        return f"speed/{column}"
    return column if "/" in column else f"search/{column}"
