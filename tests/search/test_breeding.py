import numpy as np
import pytest
import torch

from neuroevo.engines import KernelMismatchError
from neuroevo.search import Task, breeding, mating
from neuroevo.search.breeding import Breeder, Odds, filled
from tests.compiler.targets import device_of, needs_triton


@pytest.fixture
def chance():
    return np.random.default_rng(0)


def mutants(kind, genome, count, odds, chance):
    breeder = Breeder(Task(genome, fused=True), "none", kind)
    return filled(breeder.order(genome[None], np.zeros((2, count), int), odds, chance))


@pytest.mark.parametrize("rate", [0, 1e-300, 0.001, 0.05, 0.31, 0.999, 1])
def test_every_gene_mutates_at_the_rate(chance, rate):
    changed = (
        mutants("uniform_add", torch.zeros(200), 500, Odds(rate, 0.1, 1), chance) != 0
    ).float()
    sd = (rate * (1 - rate) / 500) ** 0.5
    assert changed.mean().item() == pytest.approx(rate, abs=4 * sd / 200**0.5 + 1e-9)
    assert (changed.mean(0) - rate).abs().max() <= 5 * sd + 0.002 * (0 < rate < 1)


def test_each_child_mutates_at_its_own_rate(chance):
    own = np.array([0, 0.3, 1])
    children = mutants("gaussian", torch.zeros(5000), 3, Odds(own, 1), chance)
    assert (children != 0).float().mean(1).tolist() == pytest.approx(own, abs=0.02)


@pytest.mark.parametrize(
    ("kind", "mean", "sd"),
    [("gaussian", 13, 2), ("uniform_add", 13, 2 / 3**0.5), ("uniform_replace", 3, 2 / 3**0.5)],
)
def test_mutation_noise(chance, kind, mean, sd):
    genomes = mutants(kind, torch.full((200,), 10.0), 200, Odds(0.5, 2, 3), chance)
    mutated = genomes[genomes != 10]
    assert (mutated.mean().item(), mutated.std().item()) == pytest.approx((mean, sd), abs=0.05)


def crossed(kind, chance, share=0.5, genes=37):
    """Which genes came from the mate, having checked that each is one parent's, bit for bit."""
    parents = torch.from_numpy(chance.normal(size=(6000, genes))).float()
    pairs, odds = chance.permutation(6000).reshape(2, -1), Odds(0, 1, mate_share=share)
    breeder = Breeder(Task(parents[0], fused=True), kind, "gaussian")
    children = filled(breeder.order(parents, pairs, odds, chance))
    first, second = parents[torch.from_numpy(pairs)]
    assert ((children == first) | (children == second)).all()
    return (children == second).float()


@pytest.mark.parametrize(("kind", "share"), [("uniform", 0.5), ("weighted", 0.2)])
def test_genes_cross_independently(chance, kind, share):
    taken = crossed(kind, chance, share)
    assert (taken.mean(0) - share).abs().max() < 0.04
    assert (torch.corrcoef(taken.T) - torch.eye(37)).abs().max() < 0.09


def test_one_point_crossover_cuts_once_anywhere(chance):
    taken = crossed("one_point", chance)
    assert (taken.diff() >= 0).all()
    assert set(taken.sum(1).tolist()) == set(range(1, 37))
    crossed("one_point", chance, genes=1)


@pytest.mark.parametrize("target", ["llvm", pytest.param("triton", marks=needs_triton)])
@pytest.mark.parametrize(
    ("crossover", "mutation", "genes"),
    [
        ("uniform", "gaussian", 37),
        ("one_point", "uniform_replace", 3),
        ("none", "uniform_add", 5000),
    ],
)
def test_the_kernel_breeds_what_eager_torch_does(monkeypatch, target, crossover, mutation, genes):
    monkeypatch.setattr(breeding, "target_for", lambda device: target)
    monkeypatch.setattr(breeding, "_kernel", breeding._kernel.__wrapped__)
    monkeypatch.setattr(breeding, "EAGER_GENES", 2 * genes)
    parents = torch.randn(4, genes, device=device_of(target))
    breeder = Breeder(Task(parents[0], fused=True), crossover, mutation)
    given = parents, np.array([[3, 0, 0], [1, 2, 0]]), Odds(0.3, 2, 1)
    compiled = filled(breeder.order(*given, np.random.default_rng(1)))
    breeder._method = breeder._method._replace(compiled=False)
    torch.testing.assert_close(compiled, filled(breeder.order(*given, np.random.default_rng(1))))


def test_a_wrong_kernel_is_caught_before_it_breeds(monkeypatch):
    monkeypatch.setattr(breeding, "_kernel", breeding._kernel.__wrapped__)
    call = breeding.Kernel.__call__
    monkeypatch.setattr(breeding.Kernel, "__call__", lambda *given: call(*given).flip(-1))
    with pytest.raises(KernelMismatchError):
        Breeder(Task(torch.zeros(20), fused=True), "uniform", "gaussian")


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
def test_selection_odds(chance, kind, scores, shares):
    ranks = mating.select(kind, np.array(scores, np.float32), 10_000, 2, chance)
    assert np.bincount(ranks.ravel(), minlength=3) / ranks.size == pytest.approx(shares, abs=0.015)


def test_ranking_is_a_stable_sort(chance):
    scores = chance.choice(np.float32([-3e38, -2, -1e-40, -0.0, 0, 1e-40, 1.5, 3e38]), 500)
    assert np.array_equal(mating.ranking(scores), np.argsort(-scores, kind="stable"))
