"""CMA-ES starts afresh when it has stalled."""

import pytest
import torch

from neuroevo.search.cmaes import CMAES, SeparableCMAES
from tests.search.helpers import Driven


def plateau(genomes):
    return -(genomes - 3).square().sum(1).clamp(min=1)


@pytest.mark.parametrize("kind", [CMAES, SeparableCMAES])
def test_it_restarts_after_so_many_generations_without_a_new_best_and_resumes_exactly(kind):
    search = kind(8, sigma=0.5, restart_after=4)
    whole, state, bests = Driven(search, plateau, torch.zeros(2)), None, []
    while not bests or whole.m.any():
        bests.append(float(whole.advance(len(bests))[1].max()))
        resumed = Driven(search, plateau, torch.ones(2))
        if state:
            resumed.load_state_dict(state)
            resumed.advance(len(bests) - 1)
            assert torch.equal(resumed.m, whole.m) and torch.equal(resumed.C, whole.C)
        state = whole.state_dict()
        assert len(bests) < 100
    assert len(bests) == bests.index(-1) + 1 + 4
    assert whole.figures()["sigma"] == 0.5
