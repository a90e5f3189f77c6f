"""population.bin: samples of a run's generations, ever further apart, for the population view."""

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.storage import FORMAT_VERSION, check_version
from neuroevo.store.logs import GrowingFile, require_length

HEADER = struct.Struct("<8sI")  # a mark and the format version
MARK = b"neuropop"
RECORD = struct.Struct("<6I")  # the fields of `_Record` but the last

MAX_GENOMES = 256
SAMPLE_BYTES = 2**19  # unless that is fewer than FEW_GENOMES
FEW_GENOMES = 16
DOUBLING_BYTES = 2**21  # for generations N + 1 to 2N
MAX_PER_DOUBLING = 16


class Sample(NamedTuple):
    """Genomes at even steps through a generation's ranking, the best first."""

    generation: int
    population: int  # how many the generation had
    genomes: Tensor
    fitness: Tensor


class _Record(NamedTuple):
    generation: int
    population: int
    genomes: int
    genes: int
    provisional: int  # 1 for the newest generation, which the next record replaces
    checksum: int
    start: int

    @property
    def end(self) -> int:
        return self.start + _record_bytes(self.genomes, self.genes)


def even_rows(rows: int, most: int) -> Tensor:
    """The first, the last, and others at even steps."""
    count = min(rows, most)
    return torch.arange(count) * (rows - 1) // max(1, count - 1)


def sample_of(generation: int, genomes: Tensor, fitness: Tensor, count: int) -> Sample:
    fitness = fitness.cpu()
    rows = fitness.argsort(descending=True, stable=True)[even_rows(len(fitness), count)]
    kept = genomes.index_select(0, rows.to(genomes.device)).cpu()
    return Sample(generation, len(genomes), kept, fitness[rows])


class PopulationLog(GrowingFile):
    """Nothing in a run depends on it, so a lost or damaged file is cut to what can be read."""

    def __init__(self, path: Path, generations: int) -> None:
        self._pending: tuple[int, Tensor, Tensor] | None = None
        kept = _kept_records(path, generations)
        super().__init__(path, kept[-1].end if kept else 0)
        self._settled = kept[-1].start if kept and kept[-1].provisional else self.length

    def add(self, generation: int, genomes: Tensor, fitness: Tensor) -> None:
        """A generation that is not due costs no copy, unless `sync` comes before the next."""
        self._pending = generation, genomes, fitness
        if _is_due(generation, *genomes.shape):
            self._write_pending(provisional=False)

    def sync(self) -> None:
        self._write_pending(provisional=True)
        super().sync()

    def _write_pending(self, provisional: bool) -> None:
        pending, self._pending = self._pending, None
        if pending is None or not (count := _sample_size(*pending[1].shape)):
            return
        sample = sample_of(*pending, count)
        scores, genes = (
            np.ascontiguousarray(part.numpy(force=True), "<f4").data.cast("B")
            for part in (sample.fitness, sample.genomes)
        )
        fields = sample.generation, sample.population, *sample.genomes.shape, provisional
        if self.length > self._settled:
            self.cut(self._settled)
        header = b"" if self.length else HEADER.pack(MARK, FORMAT_VERSION)
        self.write(header + RECORD.pack(*fields, zlib.crc32(genes, zlib.crc32(scores))) + scores)
        self.write(genes)
        if not provisional:
            self._settled = self.length


def require_population_log(path: Path) -> None:
    """Raises whatever opening a `PopulationLog` would refuse."""
    _kept_records(path, 0)


def sampled_generations(path: Path) -> list[int]:
    if not path.is_file():
        return []
    with path.open("rb") as file:
        return [record.generation for record in _records(file)]


def read_sample(path: Path, generation: int) -> Sample | None:
    """The latest whole sample up to this generation, or else the first after it."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        records = list(_records(file))
        earlier = [record for record in records if record.generation <= generation]
        for record in [*reversed(earlier), *records[len(earlier) :]]:
            file.seek(record.start + RECORD.size)
            body = file.read(record.end - record.start - RECORD.size)
            if zlib.crc32(body) == record.checksum:
                values = torch.from_numpy(np.frombuffer(body, "<f4").astype(np.float32))
                genomes = values[record.genomes :].view(record.genomes, record.genes)
                return Sample(*record[:2], genomes, values[: record.genomes])
    return None


def _kept_records(path: Path, generations: int) -> list[_Record]:
    require_length(path, 0)
    if not path.exists():
        return []
    with path.open("rb") as file:
        return [record for record in _records(file) if record.generation <= generations]


def _records(file: BinaryIO) -> Iterator[_Record]:
    """As far as the file is whole."""
    mark, version = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size, b"\0"))
    if mark != MARK:
        return
    check_version(Path(file.name), {"format_version": version})
    size, start, last = os.fstat(file.fileno()).st_size, HEADER.size, 0
    while len(fields := file.read(RECORD.size)) == RECORD.size:
        record = _Record._make((*RECORD.unpack(fields), start))
        sound = record.generation > last and 0 < record.genomes <= MAX_GENOMES and record.genes
        if not sound or record.end > size:
            return
        yield record
        start, last = file.seek(record.end), record.generation


def _record_bytes(genomes: int, genes: int) -> int:
    return RECORD.size + 4 * genomes * (1 + genes)


def _sample_size(population: int, genes: int) -> int:
    """0 where not even two genomes fit."""
    usual, most = (
        (room - RECORD.size) // (4 + 4 * genes) for room in (SAMPLE_BYTES, DOUBLING_BYTES)
    )
    count = min(population, MAX_GENOMES, max(usual, min(FEW_GENOMES, most)))
    return count if count >= 2 and genes else 0


def _is_due(generation: int, population: int, genes: int) -> bool:
    """With room for four in a doubling: 1 to 8, then 10, 12, 14, 16, then 20, 24, 28, 32."""
    room = DOUBLING_BYTES // _record_bytes(_sample_size(population, genes), genes)
    bits = min(room, MAX_PER_DOUBLING).bit_length()
    return generation % (1 << max(0, generation.bit_length() - bits)) == 0
