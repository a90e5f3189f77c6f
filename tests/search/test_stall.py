from dataclasses import replace

import pytest
import torch

from neuroevo.search import Outcome
from neuroevo.search.ga import GA
from tests.search.helpers import Driven
from tests.search.test_registry import reloaded
from tests.search.test_searchers import closeness, generations

SEARCH = GA(32, islands=2, halve_every=2, stall_check=8, replay_elites=False)


def restarts(curve, trained=False):
    """The generations that start afresh, where all genomes score what the curve says."""
    scores, search = iter(curve), replace(SEARCH, replay_elites=True)
    searcher = Driven(
        search, lambda own: torch.full((len(own),), next(scores)), torch.zeros(10), trained
    )
    found = []
    for generation in range(1, len(curve) + 1):
        searcher.advance(generation)
        if searcher.notices():
            assert searcher.figures()["islands"] == 2
            found.append(generation)
    return found


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ([0, 5, 9, 10, 10, 10, 10, 11] * 2 + [0], [9, 17]),
        ([100, 101, 102, 103, 104, 105, 106, 107] + [107] * 20, []),  # a later plateau stands
        ([-9] * 8 + [*range(12)], [9]),
    ],
)
def test_only_an_early_stall_starts_afresh(curve, expected):
    assert restarts(curve) == expected


def test_a_trained_start_is_never_given_up():
    assert restarts([1] * 10, trained=True) == []


@pytest.mark.parametrize("stop", [3, 40, 41])
def test_a_fresh_start_forgets_the_population_and_resumes_exactly(stop):
    search = replace(SEARCH, stall_check=40, mutation_rate=0.5)
    _, whole = generations(search, closeness, 44)
    assert whole[39][1].mean() > -0.3 and whole[40][1].mean() < -1
    searcher = reloaded(search, generations(search, closeness, stop)[0])
    for seed in range(stop, 44):
        assert all(map(torch.equal, searcher.advance(seed), whole[seed]))


def test_scores_from_before_a_change_of_world_cause_no_fresh_start():
    searcher, _ = generations(SEARCH, lambda own: own[:, 0] * 0, 8)
    searcher.rescore(Outcome(torch.ones(32)))
    searcher.advance(8)
    assert not searcher.notices()
