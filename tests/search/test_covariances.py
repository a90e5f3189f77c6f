"""The leaner updates of XNES and CMA-ES against EvoTorch's own, and their memory."""

import pytest
import torch

import neuroevo
from neuroevo.search.cmaes import CMAES, SeparableCMAES
from neuroevo.search.evotorch_adapter import Problem, algorithms
from neuroevo.search.memory import require_memory
from neuroevo.search.xnes import XNES
from tests.search.helpers import Driven

ORIGIN = torch.zeros(12)


def ridge(genomes):
    return -(genomes.cumsum(1) - 1).square().sum(1)


def side_by_side(search, original, **options):
    ours = Driven(search, ridge, ORIGIN)
    problem = Problem(
        "max", ridge, solution_length=len(ORIGIN), initial_bounds=(0, 0), vectorized=True, seed=0
    )
    theirs = original(problem, popsize=search.population, center_init=ORIGIN, **options)
    for seed in range(10):
        ours.advance(seed)
        problem.manual_seed(seed)
        theirs.step()
    return ours.state_dict()["genomes"], theirs.population.values.as_subclass(torch.Tensor)


@pytest.mark.parametrize("population", [8, 40])
def test_xnes_samples_what_evotorchs_does(population):
    samples = side_by_side(XNES(population), algorithms.XNES, stdev_init=[0.2] * 12)
    torch.testing.assert_close(*samples, atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("ignore:__array_wrap__", "ignore:To copy construct")
@pytest.mark.parametrize("active", [False, True])
@pytest.mark.parametrize("kind", [CMAES, SeparableCMAES])
def test_cmaes_samples_what_evotorchs_does(kind, active):
    options = {"stdev_init": 0.2, "active": active, "separable": kind is SeparableCMAES}
    samples = side_by_side(kind(24, active=active), algorithms.CMAES, **options)
    torch.testing.assert_close(*samples, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("name", "leaner"), [("cmaes", "sep_cmaes"), ("xnes", "snes")])
def test_covariances_that_cannot_fit_are_refused_with_the_alternative(name, leaner, tmp_path):
    with pytest.raises(neuroevo.UserError, match=f"GB.* Use search={leaner},"):
        neuroevo.train(f"search={name}", "policy.hidden=[1000,1000]", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_population_that_is_offered_instead_fits():
    with pytest.raises(neuroevo.UserError, match="at most 38,260 genomes"):
        require_memory(SeparableCMAES(38_261), "sep_cmaes", 1000, 4, 2**30)
    require_memory(SeparableCMAES(38_260), "sep_cmaes", 1000, 4, 2**30)
