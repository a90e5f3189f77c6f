import csv
from statistics import mean

import neuroevo


def test_the_originals_search_teaches_a_hive_to_forage(tmp_path):
    quick = "stop.generations=150", "validation.episodes=1", "gif=false"
    run = neuroevo.train("experiment=bees-original", *quick, out=tmp_path / "run", progress=False)
    with (run.path / "metrics.csv").open() as file:
        collected = [float(row["metric/collected"]) for row in csv.DictReader(file)]
    assert collected[0] < 15
    assert mean(collected[-20:]) > 40
