import pytest
import torch

from neuroevo.search.ga import GA
from tests.search.helpers import Driven
from tests.search.test_searchers import closeness


def rates(search, fitness, count, genes=10):
    searcher, logged = Driven(search, fitness, torch.zeros(genes)), []
    for seed in range(count):
        searcher.advance(seed)
        logged.append(searcher.figures()["mutation_rate"])
    return logged


def test_decay_halves_the_way_to_its_floor():
    search = GA(8, mutation_rate=0.4, schedule="decay", decay_half_life=2, decay_floor=0.25)
    assert rates(search, closeness, 7)[::2] == pytest.approx([0.4, 0.25, 0.175, 0.1375])


def test_a_shake_up_comes_only_on_a_plateau_and_ends():
    bests = iter([1, 2, 3, 3, 3, 9, 9, 1, 2, 3, 4])
    search = GA(8, mutation_rate=0.1, schedule="shake_up", shake_patience=2, shake_length=2)
    logged = rates(search, lambda genomes: torch.full((8,), float(next(bests))), 11)
    assert logged == [0.1] * 5 + [0.4] * 2 + [0.1] * 4


def test_the_logged_rate_is_the_one_that_children_get():
    search = GA(500, elites=0, mutation_rate=0, first_scale=0)
    searcher = Driven(search, closeness, torch.zeros(50))
    searcher.advance(0)
    decaying = GA(500, elites=0, mutation_rate=0.4, schedule="decay", decay_half_life=1)
    resumed = Driven(decaying, closeness, torch.zeros(50))
    resumed.load_state_dict(searcher.state_dict() | {"decay": {"age": 1}})
    changed = (resumed.advance(1)[0] != 0).float().mean()
    assert resumed.figures()["mutation_rate"] == pytest.approx(0.22)
    assert changed.item() == pytest.approx(0.22, abs=0.01)


def test_self_adaptive_rates_rise_where_change_pays_and_fall_where_it_harms():
    search = GA(100, schedule="self_adaptive", mutation_rate=0.1, first_scale=0, crossover="none")
    assert rates(search, lambda genomes: genomes.sum(1), 40, genes=100)[-1] > 0.3
    assert rates(search, lambda genomes: -genomes.abs().sum(1), 40, genes=100)[-1] < 0.05
