"""The published dogs do as well on our fields as they do in the original's own episodes."""

import numpy as np
import pytest

from envs_torch.sheepdog.fields import PUBLISHED_FIELDS
from scripts import reproduce_sheepdog as reproduction

FLOCKS = 200


@pytest.mark.parametrize("field", PUBLISHED_FIELDS)
def test_full_pens_and_times_agree(reference_data, field):
    rows = reproduction.compare(reference_data / "sheepdog", field, FLOCKS)
    p_values = {row.dog: row.p_values() for row in rows}
    assert np.min(list(p_values.values())) >= reproduction.THRESHOLD, p_values


def test_the_open_field_dog_collapses_without_the_nearest_sheeps_distance(reference_data):
    results = reproduction.ablate(reference_data / "sheepdog", FLOCKS)
    assert results["nothing"] == pytest.approx((2.02, 1), abs=0.04)
    assert results["nearest_distance"] == pytest.approx((0.19, 0), abs=0.04)


def test_the_bootstrap_tells_one_dog_from_another(reference_data):
    def p_values(field, *dogs):
        seconds = (reproduction.read_episodes(reference_data / "sheepdog", field, d) for d in dogs)
        return reproduction.Row("", *seconds).p_values()

    assert p_values("open", "collie", "collie") == [1, 1]
    assert p_values("open", "papers_dog", "collie")[1] < reproduction.THRESHOLD
    assert p_values("farm", "collie", "best")[0] < reproduction.THRESHOLD
