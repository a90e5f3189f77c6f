"""The manual's examples of other libraries run as written, and learn."""

import re
from pathlib import Path

import pytest
import torch

import neuroevo
from tests.toy_worlds import Darts

PAGE = Path(__file__).parents[1] / "docs/other-libraries.md"
NSGA, CMA_MAE = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)


def test_nsga_ii_finds_snakes_that_eat_much_and_live_long():
    exec(NSGA, names := {})
    _, steps = zip(*sorted(one.evals.tolist() for one in names["front"]), strict=True)
    assert steps == tuple(sorted(steps, reverse=True))  # on a front, more of one costs the other
    assert names["scores"]["metrics"]["meals"]["mean"] > 1  # a random snake eats 0.1


def test_an_objective_with_a_minus_is_minimised():
    problem = neuroevo.problem(env=Darts, objectives=["fitness", "-right"], engine="batched")
    assert list(problem.senses) == ["max", "min"]


def test_the_ends_of_a_crowded_front_survive():
    problem = neuroevo.problem(env=Darts, objectives=["fitness", "right"], engine="batched")
    batch = problem.generate_batch(40)
    along = torch.rand(40, generator=torch.Generator().manual_seed(0))
    batch.set_evals(torch.stack([along, -along], 1))
    assert set(batch.take_best(2).evals[:, 0].tolist()) == {float(along.min()), float(along.max())}


def test_cma_mae_fills_an_archive():
    pytest.importorskip("ribs")
    exec(CMA_MAE, names := {})
    assert len(names["elites"]) > 30
    assert names["scores"]["metrics"]["meals"]["mean"] > 1
