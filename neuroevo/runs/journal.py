"""What a run records of each generation: metrics.csv, champions.bin and TensorBoard's events."""

import time
from contextlib import ExitStack, closing
from typing import Any

from torch import Tensor

from envs_torch.scene import Scene
from neuroevo.runs.board import Board
from neuroevo.runs.folder import RunFolder
from neuroevo.runs.logs import ChampionsLog, MetricsLog, Row

# Generations are written in batches, which costs a third as much as one at a time.
BATCH_GENERATIONS = 64
BATCH_SECONDS = 2.0


def require_logs(folder: RunFolder, lengths: dict[str, Any], generation: int) -> None:
    """Raises unless the files that nothing can replace reach as far as the checkpoint."""
    MetricsLog(folder.metrics, generation).close()
    ChampionsLog(folder.champions, lengths["champions"]).close()


class Journal(ExitStack):
    """Opening it cuts the files back to `lengths`, which `sync` gave at `generation`."""

    def __init__(
        self, folder: RunFolder, lengths: dict[str, Any], generation: int, settings: dict[str, Any]
    ) -> None:
        super().__init__()
        sizes = {path.name: path.stat().st_size for path in folder.event_files()}
        whole = all(sizes.get(name, 0) >= length for name, length in lengths["events"].items())
        events, shown = (lengths["events"], generation) if whole else ({}, 0)
        with ExitStack() as files:
            self._metrics = files.enter_context(closing(MetricsLog(folder.metrics, generation)))
            champions = ChampionsLog(folder.champions, lengths["champions"])
            self._champions = files.enter_context(closing(champions))
            self.board = files.enter_context(closing(Board(folder, events, shown, settings)))
            self._last: Row = {"steps": 0, "seconds": 0}
            if kept := self._metrics.kept_rows(1 if whole else generation):
                if not whole:  # the curves are drawn again
                    self.board.add(kept, self._last, [time.time()] * len(kept))
                self._last = kept[-1]
            self.push(files.pop_all())
        self._batch: list[tuple[Row, Tensor, float]] = []
        self.callback(self._write_batch)

    def add(self, row: Row, leader: Tensor) -> None:
        now, batch = time.time(), self._batch
        batch.append((row, leader, now))
        if len(batch) == BATCH_GENERATIONS or now - batch[0][2] >= BATCH_SECONDS:
            self._write_batch()

    def add_scenes(self, scenes: dict[str, Scene], generation: int) -> None:
        self._write_batch()  # TensorBoard wants events in order
        self.board.add_scenes(scenes, generation)

    def sync(self) -> dict[str, Any]:
        """Puts all that was added on the disk, and gives the files' lengths."""
        self._write_batch()
        for file in self._metrics, self._champions, self.board:
            file.sync()
        return {"champions": self._champions.length, "events": self.board.lengths()}

    def _write_batch(self) -> None:
        if self._batch:
            rows, leaders, times = zip(*self._batch, strict=True)
            self._batch = []
            self._metrics.add(rows)
            self._champions.add(leaders)
            self.board.add(rows, self._last, times)
            self._last = rows[-1]
