import pytest
import torch

from envs_torch.settings import SettingError
from neuroevo.search import pgpe
from neuroevo.search.adam import Adam
from neuroevo.search.evotorch_adapter import distributions
from neuroevo.search.ga import GA
from neuroevo.search.pgpe import PGPE
from tests.search.helpers import Driven

SEARCHES = [
    GA(60),
    GA(60, selection="tournament", elites=2, crossover="one_point"),
    GA(60, selection="roulette", parents=0.1, crossover="weighted", mutation="uniform_add"),
    GA(60, mutation="uniform_replace", mutation_scale=2.0),
    GA(60, selection="paired", elites=0.5, parents=0.5, crossover="none", score_memory=0.5),
    PGPE(60),
    PGPE(60, optimizer="clipup", learning_rate=0.05),
]


def closeness(genomes):
    return -(genomes - 1).square().mean(1)


def generations(search, fitness, count, origin=None):
    searcher = Driven(
        search, fitness, torch.zeros(10) if origin is None else origin, origin is not None
    )
    return searcher, [[part.clone() for part in searcher.advance(seed)] for seed in range(count)]


@pytest.mark.parametrize("search", SEARCHES)
def test_it_finds_the_optimum(search):
    searcher, _ = generations(search, closeness, 120)
    assert closeness(searcher.favourites()[0][None]) > -0.02


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("failure", [torch.nan, torch.inf])
def test_it_keeps_away_from_non_finite_fitness(search, failure):
    def fitness(genomes):
        return torch.where(genomes[:, 0] < -0.05, failure, closeness(genomes))

    _, history = generations(search, fitness, 30)
    assert (history[0][1] == -torch.inf).any()
    assert history[-1][1].isfinite().float().mean() > 0.8


def test_the_worse_half_become_copies_of_their_opposite_numbers():
    search = GA(8, selection="paired", elites=0.5, parents=0.5, crossover="none", mutation_rate=0)
    _, [(first, fitness), (second, _)] = generations(search, closeness, 2)
    assert torch.equal(second, first[fitness.argsort(descending=True)[:4]].repeat(2, 1))


@pytest.mark.parametrize(("memory", "winner"), [(0.0, 1), (0.5, 0)])
def test_ranking_on_a_running_average_forgives_one_bad_day(memory, winner):
    scores = iter(torch.tensor([[10.0, 1, 0], [2, 3, 0], [0, 0, 0]]))
    search = GA(3, elites=2, score_memory=memory)
    _, history = generations(search, lambda genomes: next(scores), 3)
    assert torch.equal(history[2][0][0], history[0][0][winner])


def test_steady_state_plays_one_child_and_keeps_the_best():
    played = []

    def fitness(genomes):
        played.append(closeness(genomes))
        return played[-1]

    search = GA(6, elites=5, parents=5, replay_elites=False, selection="roulette", first_scale=0)
    _, history = generations(search, fitness, 50)
    assert not history[0][0].any()
    assert [len(scores) for scores in played] == [6] + [1] * 49
    assert torch.equal(history[-1][1][:5], torch.cat(played[:-1]).topk(5).values)
    assert torch.equal(history[-1][1], closeness(history[-1][0]))


def test_a_trained_origin_is_kept_once_and_mutated_for_the_rest():
    origin = torch.arange(10.0)
    _, [(genomes, _)] = generations(GA(500, mutation_rate=0.3), closeness, 1, origin)
    assert torch.equal(genomes[0], origin)
    assert (genomes[1:] != origin).float().mean().item() == pytest.approx(0.3, abs=0.03)


def test_counts_and_shares():
    assert (GA(200, elites=1).children, GA(200, elites=0.1).children) == (199, 180)
    assert (GA(200, parents=1).breeders, GA(200, parents=1.0).breeders) == (1, 200)
    assert (GA(200).breeders, GA(200, selection="tournament").breeders) == (20, 200)
    with pytest.raises(SettingError, match="no room"):
        GA(200, elites=1.0)


def test_adam_takes_the_steps_of_torchs():
    ours, position = Adam(torch.zeros(50), 0.05, 0.99, 0.999, 1e-8), torch.zeros(50)
    theirs = torch.optim.Adam([position], 0.05, (0.99, 0.999), 1e-8)
    for gradient in torch.randn(20, 50, generator=torch.Generator().manual_seed(0)):
        position.zero_().grad = gradient
        theirs.step()
        assert torch.equal(ours.ascent(gradient), -position)


def test_pgpe_mirrors_its_samples_and_obeys_its_rates():
    search = PGPE(2000, learning_rate=0.05, sigma=0.5, sigma_learning_rate=1e4)
    searcher, [(genomes, _), _] = generations(search, closeness, 2)
    assert torch.equal(genomes[0::2], -genomes[1::2])
    assert genomes.std().item() == pytest.approx(0.5, abs=0.02)
    state = searcher.state_dict()
    assert state["centre"].tolist() == pytest.approx([0.05] * 10, abs=1e-4)  # Adam's first step
    assert (state["sigma"] - 0.5).abs().tolist() == pytest.approx([0.1] * 10, abs=1e-4)


def test_pgpe_follows_evotorchs_gradients(monkeypatch):
    monkeypatch.setattr(pgpe, "CPU_GENES", 70)
    searcher, history = generations(PGPE(60), closeness, 5)
    ours = searcher._distribution
    theirs = distributions.SymmetricSeparableGaussian(ours.parameters)
    options = {"objective_sense": "max", "ranking_method": "centered"}
    gradients = (one.compute_gradients(*history[-1], **options) for one in (ours, theirs))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-8)
