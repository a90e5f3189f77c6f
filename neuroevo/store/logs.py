"""Files that grow by a generation at a time, and are cut back to a checkpoint on resuming."""

import csv
import io
import math
import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.errors import UserError
from neuroevo.storage import FORMAT_VERSION, check_version, naming, write_atomically

Row = dict[str, float]

CHAMPIONS_HEADER = struct.Struct("<8sII")  # a mark, the format version, the genes in a row
CHAMPIONS_MARK = b"neuroevo"
THINNED_MARK = b"neurothn"  # the header then ends with the stride
MAX_CHAMPIONS_BYTES = 2**28
MIN_CHAMPIONS = 8  # that the file has room for, however large they are
NEEDED_COLUMNS = (
    "generation",
    "fitness_mean",
    "fitness_std",
    "fitness_validation",
    "steps",
    "seconds",
)


class GrowingFile:
    """Opens a file for appending after its first `length` bytes."""

    def __init__(self, path: Path, length: int) -> None:
        require_length(path, length)
        self.path, self.length = path, length
        self._file = path.open("ab")
        self._file.truncate(length)

    def write(self, content: bytes | memoryview) -> None:
        with naming(self.path):
            self.length += self._file.write(content)
            self._file.flush()

    def cut(self, length: int) -> None:
        with naming(self.path):
            self.length = self._file.truncate(length)

    def replace(self, content: bytes) -> None:
        """A crash leaves the old content or the new."""
        self.close()  # Windows replaces no file that is open
        try:
            write_atomically(self.path, content)
            self.length = len(content)
        finally:
            self._file = self.path.open("ab")

    def sync(self) -> None:
        with naming(self.path):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        with naming(self.path):
            self._file.close()


def require_length(path: Path, length: int) -> None:
    if path.is_symlink():  # in a stranger's folder it could lead to any file of the user's
        raise UserError(f"{path} is a link, and resuming would write to it. Copy it instead.")
    if length > (path.stat().st_size if path.exists() else 0):
        raise _not_as_left(path, "is missing or shorter than the run left it")


class MetricsLog(GrowingFile):
    """Keeps the rows of the first `generations`, even if a spreadsheet has saved the file since."""

    def __init__(self, path: Path, generations: int) -> None:
        lines = _kept_lines(path, generations)
        self._columns = _cells(lines[0]) if lines else []
        super().__init__(path, sum(map(len, lines)))
        if lines and not lines[-1].endswith(b"\n"):
            self.write(b"\n")

    def add(self, rows: Sequence[Row]) -> None:
        """A figure that comes or goes, such as a metric, has empty cells in the other rows."""
        names = dict.fromkeys(name for row in rows for name in row)
        if new := [name for name in names if name not in self._columns]:
            self._columns += new
            if self.length:
                earlier = self.path.read_bytes().splitlines()[1:]
                padded = (line + b"," * len(new) + b"\n" for line in earlier)
                self.replace(b"".join([_line(self._columns), *padded]))
            else:
                self.write(_line(self._columns))
        cells = ((_cell(row.get(name, math.nan)) for name in self._columns) for row in rows)
        self.write("".join(",".join(row) + "\n" for row in cells).encode())

    def amend_last(self, values: Row) -> None:
        *earlier, last = self.path.read_bytes().splitlines(keepends=True)
        pairs = zip(self._columns, _cells(last), strict=True)
        cells = [_cell(values[name]) if name in values else cell for name, cell in pairs]
        if cells != _cells(last):
            self.replace(b"".join([*earlier, _line(cells)]))


def read_rows(path: Path, generations: int, last: int) -> list[Row]:
    """The `last` of the first `generations` rows."""
    header, *lines = _kept_lines(path, generations) or [b""]
    columns = _cells(header)
    try:
        values = ([float(cell or "nan") for cell in _cells(line)] for line in lines[-last:])
        return [dict(zip(columns, row, strict=True)) for row in values]
    except ValueError as error:
        raise _not_as_left(path, f"has a damaged row ({error})") from error


def _kept_lines(path: Path, generations: int) -> list[bytes]:
    if not generations:
        return []
    lines = (path.read_bytes() if path.exists() else b"").splitlines(True)[: generations + 1]
    if not (
        len(lines) > generations
        and len(_cells(lines[-1])) == len(_cells(lines[0]))
        and all(
            line.partition(b",")[0].strip(b'"') == b"%d" % number
            for number, line in enumerate(lines[1:], 1)
        )
    ):
        raise _not_as_left(path, f"does not begin with the run's {generations} rows")
    if lost := [name for name in NEEDED_COLUMNS if name not in _cells(lines[0])]:
        raise _not_as_left(path, f"has lost the column {lost[0]}")
    return lines


class _Layout(NamedTuple):
    """The rows of champions.bin are of generations 1, 1 + stride, 1 + 2 × stride and so on."""

    genes: int
    stride: int = 1

    @classmethod
    def read(cls, file: BinaryIO) -> "_Layout":
        header = file.read(CHAMPIONS_HEADER.size).ljust(CHAMPIONS_HEADER.size, b"\0")
        mark, version, genes = CHAMPIONS_HEADER.unpack(header)
        stride = int.from_bytes(file.read(4), "little") if mark == THINNED_MARK else 1
        ours = mark in (CHAMPIONS_MARK, THINNED_MARK) and genes and stride
        check_version(Path(file.name), {"format_version": version} if ours else {})
        return cls(genes, stride)

    @property
    def header(self) -> bytes:
        if self.stride == 1:
            return CHAMPIONS_HEADER.pack(CHAMPIONS_MARK, FORMAT_VERSION, self.genes)
        start = CHAMPIONS_HEADER.pack(THINNED_MARK, FORMAT_VERSION, self.genes)
        return start + self.stride.to_bytes(4, "little")

    def rows(self, generations: int) -> int:
        return -(-generations // self.stride)

    def offset(self, row: int) -> int:
        return len(self.header) + 4 * self.genes * row

    def rows_in(self, file: BinaryIO) -> int:
        return (os.fstat(file.fileno()).st_size - len(self.header)) // (4 * self.genes)


class ChampionsLog(GrowingFile):
    """Each generation's best genome. When the file is full, every second one is dropped."""

    def __init__(self, path: Path, generations: int) -> None:
        super().__init__(path, champions_length(path, generations))
        self._generations = generations
        if generations:
            with path.open("rb") as file:
                self._layout = _Layout.read(file)

    def add(self, genomes: Sequence[Tensor]) -> None:
        if not self.length:
            self._layout = _Layout(len(genomes[0]))
            self.write(self._layout.header)
        before, layout = self._generations, self._layout
        # A resume may have raised the policy's caps, which adds zeros at each genome's end.
        layout = layout._replace(genes=len(genomes[0]))
        self._generations += len(genomes)
        while (rows := layout.rows(self._generations)) > MIN_CHAMPIONS:
            if layout.offset(rows) <= MAX_CHAMPIONS_BYTES:
                break
            layout = layout._replace(stride=2 * layout.stride)
        if layout != self._layout:
            self._rewrite(layout, before)
        kept = genomes[-before % layout.stride :: layout.stride]
        self.write(np.array([genome.numpy(force=True) for genome in kept], "<f4").tobytes())

    def _rewrite(self, layout: _Layout, generations: int) -> None:
        old, rows = self._layout, []
        with self.path.open("rb") as file:
            for row in range(0, old.rows(generations), layout.stride // old.stride):
                file.seek(old.offset(row))
                rows.append(
                    file.read(4 * old.genes).ljust(4 * layout.genes, b"\0")[: 4 * layout.genes]
                )
        self.replace(b"".join([layout.header, *rows]))
        self._layout = layout


def champions_length(path: Path, generations: int) -> int:
    """The bytes that the first `generations` take."""
    if not generations:
        return 0
    require_length(path, 1)
    with path.open("rb") as file:
        layout = _Layout.read(file)
    return layout.offset(layout.rows(generations))


def kept_generations(path: Path) -> range:
    """Those whose best genome champions.bin holds."""
    with path.open("rb") as file:
        layout = _Layout.read(file)
        return range(1, 1 + layout.rows_in(file) * layout.stride, layout.stride)


def count_champions(path: Path) -> int:
    """The last generation that is kept."""
    return max(kept_generations(path)[-1:], default=0)


def read_kept_champion(path: Path, generation: int) -> tuple[int, Tensor]:
    """The latest generation up to this one that is kept, and its best genome."""
    with path.open("rb") as file:  # once, since the run may thin it meanwhile
        layout = _Layout.read(file)
        row = (generation - 1) // layout.stride
        if not 0 <= row < layout.rows_in(file):
            raise UserError(
                f"--generation must be from 1 to {count_champions(path)}, the last in {path}, "
                f"not {generation}."
            )
        file.seek(layout.offset(row))
        genes = np.frombuffer(file.read(4 * layout.genes), "<f4")
    return 1 + row * layout.stride, torch.from_numpy(genes.astype(np.float32))


def _not_as_left(path: Path, problem: str) -> UserError:
    return UserError(f"{path} {problem}. Restore it, or start a new run with init={path.parent}.")


def _cells(line: bytes) -> list[str]:
    return next(csv.reader([line.decode("utf-8-sig", "replace")]))


def _cell(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return f"{value:.8g}" if math.isfinite(value) else ""


def _line(cells: Sequence[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode()
