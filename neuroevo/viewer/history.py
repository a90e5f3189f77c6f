"""How far a run has got, read from its folder while it may still be training."""

import csv
import math
import time
from itertools import pairwise
from typing import Any

from neuroevo.errors import UserError
from neuroevo.store.folder import RunFolder
from neuroevo.store.logs import kept_generations
from neuroevo.store.populations import sampled_generations

CURVES = {"fitness_mean": "mean", "fitness_best": "best", "fitness_validation": "validation"}
MAX_POINTS = 400
# A live run writes its logs every few seconds, or else every other generation.
PATIENCE_SECONDS = 8
PATIENCE_GENERATIONS = 3
RECENT_GENERATIONS = 20  # the slowest of these gives the run's pace


class History:
    """A killed run cannot mend its status, so it is known by having stopped writing.

    Trying the folder's lock would tell too, but could take it just as `resume` asks for it.
    """

    def __init__(self, folder: RunFolder, role: str | None = None) -> None:
        self.folder, self._role = folder, role
        self._written = self._last_written()
        self._quiet_since = min(self._written, time.time())

    def read(self) -> dict[str, Any]:
        """`silent` is the seconds since a run that claims to be running wrote, if it is overdue."""
        status = self.folder.read_status()
        running = status.get("state") == "running"
        header, lines = _metrics_lines(self.folder, running)
        sample = lines[:-1][:: max(1, math.ceil(len(lines) / MAX_POINTS))] + lines[-1:]
        recent = _columns(header, lines[-RECENT_GENERATIONS:], {"seconds": "seconds"})
        kept = self.kept()
        return {
            "generations": kept[-1] if kept else 0,
            "stride": kept.step,
            "sampled": self._sampled(),
            "state": status.get("state"),
            "silent": self._silence(recent) if running else None,
            "curves": _columns(header, sample, self._curves(header)),
            "rescored": _rescored(status),
        }

    def kept(self) -> range:
        """The generations whose best genomes the run holds."""
        try:
            return kept_generations(self.folder.champions)
        except (FileNotFoundError, UserError):  # the champion plays without that file
            return range(0)

    def _curves(self, header: str) -> dict[str, str]:
        prefix, columns = f"{self._role}/" if self._role else "", next(csv.reader([header]))
        rating = {"rating": "rating"} if f"{prefix}rating" in columns else {}
        return {prefix + column: name for column, name in (CURVES | rating).items()}

    def _sampled(self) -> list[int]:
        try:
            return sampled_generations(self.folder.population_of(self._role))
        except UserError:  # of a newer format, which the population view will say
            return []

    def _silence(self, recent: dict[str, list[float | None]]) -> float | None:
        if (written := self._last_written()) != self._written:  # whatever the writer's clock says
            self._written, self._quiet_since = written, time.time()
        start = [0.0] if recent["generation"][:1] == [1] else []
        clock = start + [seconds for seconds in recent["seconds"] if seconds is not None]
        slowest = max((after - before for before, after in pairwise(clock)), default=0)
        silence = time.time() - self._quiet_since
        return silence if silence > PATIENCE_SECONDS + PATIENCE_GENERATIONS * slowest else None

    def _last_written(self) -> float:
        files = self.folder.status, self.folder.metrics
        return max((file.stat().st_mtime for file in files if file.exists()), default=0)


def _rescored(status: dict[str, Any]) -> list[int]:
    """The generations after which a resume changed what a score means."""
    return [
        change["after_generation"]
        for change in status.get("changes", ())
        if change.get("rescored") or any(key.startswith("env.") for key in change["set"])
    ]


def _metrics_lines(folder: RunFolder, running: bool) -> tuple[str, list[str]]:
    text = folder.metrics.read_text("utf-8-sig", "replace") if folder.metrics.exists() else ""
    header, *lines = text.splitlines() or [""]
    half_written = running and not text.endswith("\n")
    return header, lines[:-1] if half_written else lines


def _columns(header: str, lines: list[str], names: dict[str, str]) -> dict[str, list[float | None]]:
    rows = [row for row in csv.DictReader([header, *lines]) if _number(row.get("generation"))]
    columns = {"generation": "generation"} | names
    return {name: [_number(row.get(column)) for row in rows] for column, name in columns.items()}


def _number(cell: str | None) -> float | None:
    try:
        value = float(cell or "")
    except ValueError:
        return None
    return value if math.isfinite(value) else None
