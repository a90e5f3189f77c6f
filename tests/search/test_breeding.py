import pytest
import torch

from neuroevo.search import breeding


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize("rate", [0, 1e-300, 0.001, 0.05, 0.31, 0.999, 1])
def test_every_gene_mutates_at_the_rate(generator, rate):
    changed = torch.zeros(20, 10)
    for _ in range(500):
        genomes = torch.zeros(20, 10)
        breeding.mutate("uniform_add", genomes, rate, 0.1, 1.0, generator)
        assert genomes.max() < 1.11  # no gene twice
        changed += genomes != 0
    sd = (rate * (1 - rate) / 500) ** 0.5
    assert (changed / 500).mean().item() == pytest.approx(rate, abs=4 * sd / 200**0.5 + 1e-9)
    assert (changed / 500 - rate).abs().max() <= 5 * sd + 0.002 * (0 < rate < 1)


@pytest.mark.parametrize(
    ("kind", "mean", "sd"),
    [("gaussian", 13, 2), ("uniform_add", 13, 2 / 3**0.5), ("uniform_replace", 3, 2 / 3**0.5)],
)
def test_mutation_noise(generator, kind, mean, sd):
    genomes = torch.full((200, 200), 10.0)
    breeding.mutate(kind, genomes, 0.5, 2.0, 3.0, generator)
    mutated = genomes[genomes != 10]
    assert (mutated.mean().item(), mutated.std().item()) == pytest.approx((mean, sd), abs=0.05)


def crossed(kind, generator, genes=37):
    """Which genes came from the mate, having checked that each is one parent's, bit for bit."""
    first, second = torch.randn(2, 3000, genes, generator=generator)
    children = first.clone()
    breeding.cross(
        kind, children, second.clone(), torch.tensor([[8.0], [2.0]]).expand(2, 3000), generator
    )
    assert ((children == first) | (children == second)).all()
    return (children == second).float()


@pytest.mark.parametrize(("kind", "share"), [("uniform", 0.5), ("weighted", 0.2)])
def test_genes_cross_independently(generator, kind, share):
    taken = crossed(kind, generator)
    assert (taken.mean(0) - share).abs().max() < 0.04
    assert (torch.corrcoef(taken.T) - torch.eye(37)).abs().max() < 0.09


def test_one_point_crossover_cuts_once_anywhere(generator):
    taken = crossed("one_point", generator)
    assert (taken.diff() >= 0).all()
    assert set(taken.sum(1).tolist()) == set(range(1, 37))
    crossed("one_point", generator, genes=1)


@pytest.mark.parametrize(
    ("kind", "scores", "shares"),
    [
        ("truncation", [5, 3, 2], [1 / 3] * 3),
        ("tournament", [5, 3, 2], [5 / 9, 3 / 9, 1 / 9]),
        ("roulette", [5, 3, 2], [0.5, 0.3, 0.2]),
        ("roulette", [1, -1, -2], [0.75, 0.25, 0]),
        ("roulette", [0, 0, 0], [1 / 3] * 3),
        ("roulette", [3e38, 3e38, -3e38], [0.5, 0.5, 0]),
    ],
)
def test_selection_odds(generator, kind, scores, shares):
    ranks = breeding.select(kind, torch.tensor(scores).float(), 10_000, 2, generator)
    odds = ranks.flatten().bincount(minlength=3) / ranks.numel()
    assert odds.tolist() == pytest.approx(shares, abs=0.015)
