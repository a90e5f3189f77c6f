"""The manual's examples of other libraries run as written, and learn."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "docs/other-libraries.md"
NSGA, CMA_MAE = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)


def test_nsga_ii_finds_a_front_from_quick_snakes_to_hungry_ones():
    exec(NSGA, names := {})
    meals, steps = zip(*sorted(one.evals.tolist() for one in names["front"]), strict=True)
    assert steps == tuple(sorted(steps)) and steps[0] < 10 and meals[-1] > 2
    assert names["scores"]["metrics"]["meals"]["mean"] > 1  # a random snake eats 0.1


def test_cma_mae_fills_an_archive():
    pytest.importorskip("ribs")
    exec(CMA_MAE, names := {})
    assert len(names["elites"]) > 30
    assert names["scores"]["metrics"]["meals"]["mean"] > 1
