import csv
from statistics import mean

import pytest

import neuroevo


@pytest.mark.parametrize(("name", "stated"), [("bees", 81.9), ("bees-stereo", 53.1)])
def test_the_champions_deliver_what_the_manual_says(name, stated):
    days = 100
    delivered = neuroevo.evaluate(f"champion:{name}", episodes=days)["metrics"]["delivered"]
    assert delivered["mean"] == pytest.approx(stated, abs=3 * delivered["sd"] / days**0.5)


def test_the_originals_search_teaches_a_hive_to_forage(tmp_path):
    quick = "stop.generations=150", "validation.episodes=1", "gif=false"
    run = neuroevo.train("experiment=bees-original", *quick, out=tmp_path / "run", progress=False)
    with (run.path / "metrics.csv").open() as file:
        collected = [float(row["metric/collected"]) for row in csv.DictReader(file)]
    assert collected[0] < 15
    assert mean(collected[-20:]) > 40
