"""Tells TensorBoard's readers when a sweep's curves are not like for like.

The notice is a run of its own, so that its name shows in the list of runs beside every chart.
"""

import io
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard.summary import text

from neuroevo.errors import UserError
from neuroevo.storage import discard, write_atomically
from neuroevo.store.folder import RunFolder
from neuroevo.subjects.standings import Job, read_jobs
from neuroevo.sweeps.tables import unlikeness

NOTICE = "NOT-LIKE-FOR-LIKE"


def write_notice(sweep: RunFolder, jobs: Sequence[Job]) -> None:
    folder, sentences = RunFolder(sweep.path / NOTICE), unlikeness(jobs)
    if folder.path.is_symlink():  # in a stranger's sweep it could lead to a run of the user's
        return
    for file in folder.event_files():
        discard(file)
    if not sentences:
        with suppress(OSError):
            folder.path.rmdir()
        return
    lines = "\n".join(sentences).splitlines()
    verbatim = "\n\n".join(f"    {line}" for line in lines)  # TensorBoard reads Markdown
    now, buffer = time.time_ns(), io.BytesIO()
    writer = RecordWriter(buffer)
    for content in ({"file_version": "brain.Event:2"}, {"summary": text("why", verbatim)}):
        writer.write(Event(wall_time=now / 1e9, **content).SerializeToString())
    # An open TensorBoard never reads a name a second time.
    write_atomically(folder.path / f"events.out.tfevents.{now}.neuroevo", buffer.getvalue(), False)


@contextmanager
def noticing(sweep: RunFolder) -> Iterator[None]:
    """Brings the notice up to date before the jobs train, and after, however they end."""

    def update() -> None:
        with suppress(UserError, OSError):  # a damaged job or a full disk is reported elsewhere
            write_notice(sweep, read_jobs(sweep))

    update()
    try:
        yield
    finally:
        update()
