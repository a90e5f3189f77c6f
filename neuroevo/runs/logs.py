"""Files that grow by a generation at a time, and are cut back to a checkpoint on resuming."""

import csv
import io
import math
import os
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from neuroevo.errors import UserError
from neuroevo.storage import FORMAT_VERSION, check_version, naming

Row = dict[str, float]

CHAMPIONS_HEADER = struct.Struct("<8sII")  # a mark, the format version, the genes in a row
CHAMPIONS_MARK = b"neuroevo"


class GrowingFile:
    """Opens a file for appending after its first `length` bytes."""

    def __init__(self, path: Path, length: int) -> None:
        if path.is_symlink():  # in a stranger's folder it could lead to any file of the user's
            raise UserError(f"{path} is a link, and resuming would write to it. Copy it instead.")
        if length > (path.stat().st_size if path.exists() else 0):
            raise _not_as_left(path, "is missing or shorter than the run left it")
        self.path, self.length = path, length
        self._file = path.open("ab")
        self._file.truncate(length)

    def write(self, content: bytes) -> None:
        with naming(self.path):
            self.length += self._file.write(content)
            self._file.flush()

    def sync(self) -> None:
        with naming(self.path):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        with naming(self.path):
            self._file.close()


class MetricsLog(GrowingFile):
    """Keeps the rows of the first `generations`, even if a spreadsheet has saved the file since."""

    def __init__(self, path: Path, generations: int) -> None:
        stored = path.read_bytes() if generations and path.exists() else b""
        lines = stored.splitlines(keepends=True)[: generations + 1]
        self._generations, self._columns = generations, _cells(lines[0]) if lines else []
        if generations and not (
            len(lines) > generations
            and len(_cells(lines[-1])) == len(self._columns)
            and all(
                line.partition(b",")[0].strip(b'"') == b"%d" % number
                for number, line in enumerate(lines[1:], 1)
            )
        ):
            raise _not_as_left(path, f"does not begin with the run's {generations} rows")
        super().__init__(path, sum(map(len, lines)))
        if lines and not lines[-1].endswith(b"\n"):
            self.write(b"\n")

    def kept_rows(self, last: int) -> list[Row]:
        lines = self.path.read_bytes().splitlines()[1 : self._generations + 1][-last:]
        try:
            values = ([float(cell or "nan") for cell in _cells(line)] for line in lines)
            return [dict(zip(self._columns, row, strict=True)) for row in values]
        except ValueError as error:
            raise _not_as_left(self.path, f"has a damaged row ({error})") from error

    def add(self, rows: Sequence[Row]) -> None:
        if not self._columns:
            self._columns = list(rows[0])
            header = io.StringIO()
            csv.writer(header, lineterminator="\n").writerow(self._columns)
            self.write(header.getvalue().encode())
        for row in rows:
            if list(row) != self._columns:
                raise UserError(f"{self.path} must have the columns {','.join(row)}.")
        self.write("".join(",".join(map(_cell, row.values())) + "\n" for row in rows).encode())


class ChampionsLog(GrowingFile):
    """A header, then each generation's best genome as little-endian float32."""

    def __init__(self, path: Path, length: int) -> None:
        if length and path.exists():
            _genes_in(path)
        super().__init__(path, length)

    def add(self, genomes: Sequence[Tensor]) -> None:
        if not self.length:
            self.write(CHAMPIONS_HEADER.pack(CHAMPIONS_MARK, FORMAT_VERSION, len(genomes[0])))
        self.write(np.array([genome.numpy(force=True) for genome in genomes], "<f4").tobytes())


def count_champions(path: Path) -> int:
    return (path.stat().st_size - CHAMPIONS_HEADER.size) // (4 * _genes_in(path))


def read_generation_champion(path: Path, generation: int) -> Tensor:
    genes, generations = _genes_in(path), count_champions(path)
    if not 1 <= generation <= generations:
        raise UserError(
            f"--generation must be from 1 to {generations}, the last in {path}, not {generation}."
        )
    offset = CHAMPIONS_HEADER.size + 4 * genes * (generation - 1)
    return torch.from_numpy(np.fromfile(path, "<f4", genes, offset=offset).astype(np.float32))


def _genes_in(champions: Path) -> int:
    with champions.open("rb") as file:
        header = file.read(CHAMPIONS_HEADER.size).ljust(CHAMPIONS_HEADER.size, b"\0")
    mark, version, genes = CHAMPIONS_HEADER.unpack(header)
    ours = mark == CHAMPIONS_MARK and genes
    check_version(champions, {"format_version": version} if ours else {})
    return genes


def _not_as_left(path: Path, problem: str) -> UserError:
    return UserError(f"{path} {problem}. Restore it, or start a new run with init={path.parent}.")


def _cells(line: bytes) -> list[str]:
    return next(csv.reader([line.decode("utf-8-sig", "replace")]))


def _cell(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return f"{value:.8g}" if math.isfinite(value) else ""
