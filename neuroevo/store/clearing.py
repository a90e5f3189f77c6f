"""Removes a run or a sweep from its folder, for another to take its place."""

from contextlib import ExitStack, suppress

from neuroevo.storage import discard
from neuroevo.store.folder import ROLE_FILES, RunFolder

# Whatever else the user keeps there stays.
OURS = (
    *("config.yaml", "sweep.yaml", "status.json", "metrics.csv", "summary.csv", "report.html"),
    *("checkpoint.pt", "best.pt", "start.pt", "champions.bin", "population.bin"),
    *("tournament.json", *ROLE_FILES),
    *(f"{kind}-*-{'[0-9a-f]' * 16}.pt" for kind in ("tensor", "array", "opponent")),
    *("events.out.tfevents.*.neuroevo", "NOT-LIKE-FOR-LIKE/events.out.tfevents.*"),
)


def clear(folder: RunFolder) -> None:
    """The caller holds the folder's lock."""
    listed = folder.jobs() if folder.sweep.exists() else []
    jobs = [job for job in listed if job.path.is_dir() and not job.path.is_symlink()]
    with ExitStack() as locks:
        for job in jobs:  # all of them, before anything goes
            locks.enter_context(job.locked())
        for one in (*jobs, folder):
            for file in (file for pattern in OURS for file in one.path.glob(pattern)):
                discard(file)
    for job in jobs:
        with suppress(OSError):
            (job.path / ".lock").unlink(missing_ok=True)
            job.path.rmdir()
