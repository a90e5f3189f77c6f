"""What a run keeps of its populations."""

from contextlib import closing

import pytest
import torch

from neuroevo.errors import UserError
from neuroevo.store.populations import PopulationLog, read_sample, sampled_generations


def scored(generation, population=12, genes=5):
    genomes = torch.randn(population, genes, generator=torch.Generator().manual_seed(generation))
    return genomes, genomes[:, 0].clone()


def write(path, first, last, saves=(), **size):
    with closing(PopulationLog(path, first - 1)) as log:
        for generation in range(first, last + 1):
            log.add(generation, *scored(generation, **size))
            if generation in saves:
                log.sync()


def test_a_sample_spans_the_ranking_and_is_exact(tmp_path):
    write(path := tmp_path / "population.bin", 1, 1, population=511)
    genomes, fitness = scored(1, 511)
    sample, rows = read_sample(path, 1), fitness.argsort(descending=True)[::2]
    assert sample.population == 511
    assert torch.equal(sample.genomes, genomes[rows])
    assert torch.equal(sample.fitness, fitness[rows])


def test_it_keeps_the_early_generations_and_the_last_saved(tmp_path):
    write(path := tmp_path / "population.bin", 1, 77, saves=(35, 77))
    assert sampled_generations(path) == [*range(1, 33), *range(34, 65, 2), 68, 72, 76, 77]
    assert read_sample(path, 67).generation == 64


@pytest.mark.parametrize("genes", [300, 650, 30_000, 260_000, 300_000])
def test_the_file_stays_within_its_stated_size(tmp_path, genes):
    path, genomes = tmp_path / "population.bin", torch.zeros(genes).expand(300, genes)
    with closing(PopulationLog(path, 0)) as log:
        for generation in range(1, 1001):
            log.add(generation, genomes, torch.zeros(300))
        log.sync()
    assert path.stat().st_size <= 24 * 2**20
    assert bool(sampled_generations(path)) == (genes < 262_000)


@pytest.mark.parametrize("saved", [34, 35])
def test_a_crash_and_a_resume_leave_the_bytes_of_an_unbroken_run(tmp_path, saved):
    write(whole := tmp_path / "whole", 1, 51, saves=[51])
    write(broken := tmp_path / "broken", 1, 44, saves=[saved])
    broken.write_bytes(broken.read_bytes()[:-7])
    write(broken, saved + 1, 41, saves=[41])
    write(broken, 42, 51, saves=[51])
    assert broken.read_bytes() == whole.read_bytes()


def test_damage_costs_only_what_is_damaged(tmp_path):
    write(path := tmp_path / "population.bin", 1, 3)
    path.write_bytes(path.read_bytes()[:-4] + b"oops")
    assert read_sample(path, 3).generation == 2
    path.write_bytes(b"something else")
    assert read_sample(path, 3) is None
    write(path, 4, 5)
    assert sampled_generations(path) == [4, 5]


def test_a_newer_format_is_refused(tmp_path):
    (path := tmp_path / "population.bin").write_bytes(b"neuropop" + (99).to_bytes(4, "little"))
    with pytest.raises(UserError, match="Upgrade"):
        PopulationLog(path, 0)
