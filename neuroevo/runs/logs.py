"""Files that grow by a generation at a time, and are cut back to a checkpoint on resuming."""

import csv
import io
import math
import os
import struct
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from neuroevo.errors import UserError
from neuroevo.storage import FORMAT_VERSION, check_version

Row = dict[str, float]

CHAMPIONS_HEADER = struct.Struct("<8sII")  # a mark, the format version, the genes in a row
CHAMPIONS_MARK = b"neuroevo"


class GrowingFile:
    """Opens a file for appending after its first `length` bytes."""

    def __init__(self, path: Path, length: int) -> None:
        if length > (path.stat().st_size if path.exists() else 0):
            raise UserError(f"{path} is missing or shorter than the run left it. Restore it.")
        self.path = path
        self.file = path.open("ab")
        self.file.truncate(length)
        self.file.seek(length)

    def sync(self) -> int:
        """Puts all that was written on the disk, and gives its length."""
        self.file.flush()
        os.fsync(self.file.fileno())
        return self.file.tell()

    def close(self) -> None:
        self.file.close()


class MetricsLog(GrowingFile):
    """Keeps the rows of the first `generations`, even if a spreadsheet has saved the file since."""

    def __init__(self, path: Path, generations: int) -> None:
        lines = path.read_bytes().splitlines(keepends=True) if generations else []
        if generations and len(lines) <= generations:
            raise UserError(f"{path} has fewer than the run's {generations} rows. Restore it.")
        kept = b"".join(lines[: generations + 1])
        super().__init__(path, len(kept))
        if kept and not kept.endswith(b"\n"):
            self.file.write(b"\n")
        self._columns = next(csv.reader([lines[0].decode("utf-8-sig")])) if lines else []

    def add(self, row: Row) -> None:
        if not self._columns:
            self._columns = list(row)
            header = io.StringIO()
            csv.writer(header, lineterminator="\n").writerow(self._columns)
            self.file.write(header.getvalue().encode())
        if list(row) != self._columns:
            raise UserError(f"{self.path} must have the columns {','.join(row)}.")
        self.file.write(",".join(map(_cell, row.values())).encode() + b"\n")


class ChampionsLog(GrowingFile):
    """A header, then each generation's best genome as little-endian float32."""

    def add(self, genome: Tensor) -> None:
        if not self.file.tell():
            self.file.write(CHAMPIONS_HEADER.pack(CHAMPIONS_MARK, FORMAT_VERSION, len(genome)))
        self.file.write(genome.numpy(force=True).astype("<f4").tobytes())


def read_generation_champion(path: Path, generation: int) -> Tensor:
    with path.open("rb") as file:
        header = file.read(CHAMPIONS_HEADER.size).ljust(CHAMPIONS_HEADER.size, b"\0")
        mark, version, genes = CHAMPIONS_HEADER.unpack(header)
        check_version(path, {"format_version": version} if mark == CHAMPIONS_MARK and genes else {})
        generations = (path.stat().st_size - len(header)) // (4 * genes)
        if not 1 <= generation <= generations:
            raise UserError(f"--generation must be from 1 to {generations}, not {generation}.")
        file.seek(4 * genes * (generation - 1), os.SEEK_CUR)
        return torch.from_numpy(np.frombuffer(file.read(4 * genes), "<f4").astype(np.float32))


def _cell(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return f"{value:.8g}" if math.isfinite(value) else ""
