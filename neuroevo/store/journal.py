"""What a run records of each generation: figures, genomes and TensorBoard's events."""

import math
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

from torch import Tensor

from neuroevo.store.board import Board, tag_of
from neuroevo.store.folder import RunFolder
from neuroevo.store.logs import (
    ChampionsLog,
    MetricsLog,
    Row,
    champions_length,
    read_rows,
    require_length,
)
from neuroevo.store.populations import PopulationLog, require_population_log

# Generations are written in batches, which costs a third as much as one at a time.
BATCH_GENERATIONS = 64
BATCH_SECONDS = 2.0
# The columns that a closing round may change: the run's, and each role's.
VERDICT = re.compile(r"(?!metric/)([^/]+/)?(fitness_validation|rating)")

Roles = Sequence[str | None]  # in a world without any, one with no name


def require_logs(folder: RunFolder, lengths: dict[str, Any], generation: int, roles: Roles) -> None:
    """Raises whatever opening a `Journal` would refuse, and changes nothing."""
    for path in folder.metrics, *folder.event_files():
        require_length(path, 0)
    read_rows(folder.metrics, generation, 1 if _events_are_whole(folder, lengths) else generation)
    for number, role in enumerate(roles):
        champions = folder.champions_of(role, number)
        require_length(champions, champions_length(champions, generation))
        require_population_log(folder.population_of(role))


def _events_are_whole(folder: RunFolder, lengths: dict[str, Any]) -> bool:
    sizes = {path.name: path.stat().st_size for path in folder.event_files()}
    return all(sizes.get(name, 0) >= length for name, length in lengths["events"].items())


class Journal(ExitStack):
    """Opening it cuts the files back to `lengths`, which `sync` gave at `generation`.

    A closing round may yet replace the last generation's validation score, and a resume takes that
    back. So TensorBoard gets such figures late, and `lengths` carries them.
    """

    def __init__(
        self,
        folder: RunFolder,
        lengths: dict[str, Any],
        generation: int,
        settings: dict[str, Any],
        roles: Roles,
    ) -> None:
        super().__init__()
        whole = _events_are_whole(folder, lengths)
        events, shown = (lengths["events"], generation) if whole else ({}, 0)
        withheld = lengths.get("withheld")
        withheld = {"fitness_validation": withheld} if isinstance(withheld, float) else withheld
        self._withheld: Row | None = withheld
        self._last: Row = {"generation": 0, "steps": 0, "seconds": 0}
        with ExitStack() as files:
            self._metrics = files.enter_context(closing(MetricsLog(folder.metrics, generation)))
            self._champions, self._populations = [], []
            for number, role in enumerate(roles):
                champions = ChampionsLog(folder.champions_of(role, number), generation)
                self._champions.append(files.enter_context(closing(champions)))
                populations = PopulationLog(folder.population_of(role), generation)
                self._populations.append(files.enter_context(closing(populations)))
            self.board = files.enter_context(closing(Board(folder, events, shown, settings)))
            if self._withheld is not None:
                self._metrics.amend_last(self._withheld)
            if kept := read_rows(folder.metrics, generation, 1 if whole else generation):
                if not whole:  # the curves are drawn again
                    self._withheld = None
                    self._draw(kept, [time.time()] * len(kept))
                self._last = kept[-1]
            self.push(files.pop_all())
        self._batch: list[tuple[Row, Sequence[Tensor], float]] = []
        self.callback(self._release)
        self.callback(self._write_batch)

    def add(self, row: Row, leaders: Sequence[Tensor]) -> None:
        """With each role's best genome."""
        now, batch = time.time(), self._batch
        batch.append((row, leaders, now))
        if len(batch) == BATCH_GENERATIONS or now - batch[0][2] >= BATCH_SECONDS:
            self._write_batch()

    def add_populations(self, generation: int, scored: Sequence[tuple[Tensor, Tensor]]) -> None:
        """Keeps a sample of some generations, and of the last one before each `sync`.

        The tensors may be overwritten once the next generation begins, so `sync` comes before that.
        """
        for log, (genomes, fitness) in zip(self._populations, scored, strict=True):
            log.add(generation, genomes, fitness)

    def add_images(self, images: dict[str, bytes], generation: int) -> None:
        self._write_batch()  # TensorBoard wants events in order
        for tag, encoded in images.items():
            self.board.add_image(tag, encoded, generation)

    def conclude(self, verdict: Row) -> None:
        """Gives the last generation the scores of the closing round's champion."""
        self._write_batch()
        self._metrics.amend_last(verdict)
        self._withheld = verdict
        self._release()

    def sync(self) -> dict[str, Any]:
        """Puts all that was added on the disk, and gives the files' lengths."""
        self._write_batch()
        for file in self._metrics, *self._champions, *self._populations, self.board:
            file.sync()
        withheld = _verdict(self._last) if self._withheld is None else self._withheld
        events = self.board.lengths()
        return {"champions": self._champions[0].length, "events": events, "withheld": withheld}

    def _write_batch(self) -> None:
        if self._batch:
            rows, leaders, times = zip(*self._batch, strict=True)
            self._batch = []
            self._metrics.add(rows)
            for log, own in zip(self._champions, zip(*leaders, strict=True), strict=True):
                log.add(own)
            self._draw(rows, times)

    def _draw(self, rows: Sequence[Row], times: Sequence[float]) -> None:
        self._release()
        *earlier, last = rows
        self.board.add(
            [*earlier, last | dict.fromkeys(_verdict(last), math.nan)], self._last, times
        )
        self._last, self._withheld = last, _verdict(last)

    def _release(self) -> None:
        if self._withheld is not None:
            scalars = {tag_of(name): value for name, value in self._withheld.items()}
            self._withheld = None
            self.board.add_scalars(scalars, int(self._last["generation"]))


def _verdict(row: Row) -> Row:
    return {name: value for name, value in row.items() if VERDICT.fullmatch(name)}
