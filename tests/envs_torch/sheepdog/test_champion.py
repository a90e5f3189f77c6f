"""The champion's scores, as docs/worlds/sheepdog.md states them."""

import pytest

import neuroevo


@pytest.mark.parametrize(
    ("field", "full_pens", "median", "collies_median"),
    [
        ("open", 1.0, 10.7, 11.8),
        ("awkward", 1.0, 13.3, 17.1),
        ("obstacle", 0.994, 12.0, 14.6),
        ("farm", 0.997, 21.3, 28.5),
    ],
)
def test_the_champion_scores_as_stated(field, full_pens, median, collies_median):
    metrics = neuroevo.evaluate("champion:sheepdog", f"env.field={field}", episodes=1000)["metrics"]
    # A processor that rounds differently in effect plays another sample of flocks.
    assert metrics["full_pen"]["mean"] == pytest.approx(full_pens, abs=0.009)
    assert metrics["seconds"]["median"] == pytest.approx(median, rel=0.03)
    assert metrics["seconds"]["median"] < collies_median
