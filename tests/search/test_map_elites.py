import pytest
import torch

from neuroevo.errors import UserError
from neuroevo.search.map_elites import MapElites, best_of_each_niche
from tests.search.helpers import Driven


def start(search, fitness, origin=None):
    """The metrics are the first two genes."""
    first = torch.zeros(6) if origin is None else origin
    return Driven(
        search, fitness, first, origin is not None, lambda x: {"x": x[:, 0], "y": x[:, 1]}
    )


def trap(genomes):
    """A hill at x = 0, and a higher one at x = 3 beyond a valley that no mutation jumps."""
    x = genomes[:, 0]
    return torch.maximum(-x.abs(), 1 - 3 * (x - 3).abs()) - genomes[:, 1:].square().mean(1)


@pytest.mark.parametrize(("bins", "peak"), [(1, 0), (12, 3)])
def test_niches_carry_it_across_a_valley(bins, peak):
    searcher = start(MapElites(64, ("x",), bins, 1, mutation_rate=0.3, mutation_scale=0.2), trap)
    for seed in range(150):
        searcher.advance(seed)
    assert searcher.favourites()[0][0] == pytest.approx(peak, abs=0.5)
    assert 1 <= searcher.figures()["niches"] <= bins


def test_each_niche_keeps_its_best_and_the_first_wins_a_tie():
    traits = [[0, 7], [1, 7], [9, 7], [10, 7], [torch.nan, 7], [5, torch.nan], [0, 7]]
    fitness = torch.tensor([1.0, 2, 5, 5, 0, 3, -torch.inf])
    assert best_of_each_niche(fitness, torch.tensor(traits), 2).tolist() == [2, 5, 1, 4]


def test_it_carries_on_exactly_from_its_state_and_never_loses_its_best():
    original, resumed = start(MapElites(16), trap), start(MapElites(16), trap)
    bests = [float(original.advance(seed)[1].max()) for seed in range(8)]
    assert bests == sorted(bests)
    resumed.load_state_dict(original.state_dict())
    assert torch.equal(original.advance(8)[0], resumed.advance(8)[0])


def test_a_trained_origin_is_in_the_first_generation():
    origin = torch.tensor([3.0, 0, 0, 0, 0, 0])
    assert start(MapElites(16), trap, origin).advance(0)[1].max() == 1


def test_an_unknown_axis_is_named():
    with pytest.raises(UserError, match=r"search.axes names width.* x, y"):
        start(MapElites(16, ("width",)), trap).advance(0)
