"""What a run records of each generation: figures, genomes and TensorBoard's events."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

from torch import Tensor

from neuroevo.store.board import Board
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
VALIDATION = "fitness_validation"


def require_logs(folder: RunFolder, lengths: dict[str, Any], generation: int) -> None:
    """Raises whatever opening a `Journal` would refuse, and changes nothing."""
    for path in folder.metrics, *folder.event_files():
        require_length(path, 0)
    read_rows(folder.metrics, generation, 1 if _events_are_whole(folder, lengths) else generation)
    require_length(folder.champions, champions_length(folder.champions, generation))
    require_population_log(folder.population)


def _events_are_whole(folder: RunFolder, lengths: dict[str, Any]) -> bool:
    sizes = {path.name: path.stat().st_size for path in folder.event_files()}
    return all(sizes.get(name, 0) >= length for name, length in lengths["events"].items())


class Journal(ExitStack):
    """Opening it cuts the files back to `lengths`, which `sync` gave at `generation`.

    A closing round may yet replace the last generation's validation score, and a resume takes that
    back. So TensorBoard gets that one figure late, and `lengths` carries it.
    """

    def __init__(
        self, folder: RunFolder, lengths: dict[str, Any], generation: int, settings: dict[str, Any]
    ) -> None:
        super().__init__()
        whole = _events_are_whole(folder, lengths)
        events, shown = (lengths["events"], generation) if whole else ({}, 0)
        self._withheld: float | None = lengths.get("withheld")
        self._last: Row = {"generation": 0, "steps": 0, "seconds": 0}
        with ExitStack() as files:
            self._metrics = files.enter_context(closing(MetricsLog(folder.metrics, generation)))
            champions = ChampionsLog(folder.champions, generation)
            self._champions = files.enter_context(closing(champions))
            populations = PopulationLog(folder.population, generation)
            self._populations = files.enter_context(closing(populations))
            self.board = files.enter_context(closing(Board(folder, events, shown, settings)))
            if self._withheld is not None:
                self._metrics.amend_last(VALIDATION, self._withheld)
            if kept := read_rows(folder.metrics, generation, 1 if whole else generation):
                if not whole:  # the curves are drawn again
                    self._withheld = None
                    self._draw(kept, [time.time()] * len(kept))
                self._last = kept[-1]
            self.push(files.pop_all())
        self._batch: list[tuple[Row, Tensor, float]] = []
        self.callback(self._release)
        self.callback(self._write_batch)

    def add(self, row: Row, leader: Tensor) -> None:
        now, batch = time.time(), self._batch
        batch.append((row, leader, now))
        if len(batch) == BATCH_GENERATIONS or now - batch[0][2] >= BATCH_SECONDS:
            self._write_batch()

    def add_population(self, generation: int, genomes: Tensor, fitness: Tensor) -> None:
        """Keeps a sample of some generations, and of the last one before each `sync`.

        The tensors may be overwritten once the next generation begins, so `sync` comes before that.
        """
        self._populations.add(generation, genomes, fitness)

    def add_images(self, images: dict[str, bytes], generation: int) -> None:
        self._write_batch()  # TensorBoard wants events in order
        for tag, encoded in images.items():
            self.board.add_image(tag, encoded, generation)

    def conclude(self, validation: float) -> None:
        """Gives the last generation the score of the closing round's champion."""
        self._write_batch()
        self._metrics.amend_last(VALIDATION, validation)
        self._withheld = validation
        self._release()

    def sync(self) -> dict[str, Any]:
        """Puts all that was added on the disk, and gives the files' lengths."""
        self._write_batch()
        for file in self._metrics, self._champions, self._populations, self.board:
            file.sync()
        withheld = self._last[VALIDATION] if self._withheld is None else self._withheld
        events = self.board.lengths()
        return {"champions": self._champions.length, "events": events, "withheld": withheld}

    def _write_batch(self) -> None:
        if self._batch:
            rows, leaders, times = zip(*self._batch, strict=True)
            self._batch = []
            self._metrics.add(rows)
            self._champions.add(leaders)
            self._draw(rows, times)

    def _draw(self, rows: Sequence[Row], times: Sequence[float]) -> None:
        self._release()
        *earlier, last = rows
        self.board.add([*earlier, last | {VALIDATION: math.nan}], self._last, times)
        self._last, self._withheld = last, last[VALIDATION]

    def _release(self) -> None:
        if self._withheld is not None:
            scalars, self._withheld = {"fitness/validation": self._withheld}, None
            self.board.add_scalars(scalars, int(self._last["generation"]))
