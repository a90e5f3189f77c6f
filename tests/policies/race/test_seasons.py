"""Whole seasons, against the figures of McLaren's drivers and the shipped champion's."""

from functools import cache

import pytest

import neuroevo
from envs_torch.race import Race
from neuroevo.engines import Engine, Episodes, Stream, episode_keys
from tests.envs_torch.race.helpers import TRACK

KEYS = episode_keys(0, Stream.TEST, 200)


@cache
def episodes():
    subject = neuroevo.load("baseline:cruise")
    return Engine(subject.world, subject.policy).reset(KEYS)


@cache
def season_metrics(name, safety_car=True):
    """Making tracks takes longer than racing on them, so all drivers share one set."""
    subject = neuroevo.load(name, f"env.safety_car={safety_car}")
    assert subject.world == Race(safety_car=safety_car)
    [(state, keys)] = episodes().starts
    first = type(state.safety_car)(*(part * safety_car for part in state.safety_car))
    shared = Episodes([(state._replace(safety_car=first), keys)])
    scores = Engine(subject.world, subject.policy, "fused").play(subject.genome[None], shared)
    return {name: values[0] for name, values in scores.metrics.items()}


@pytest.mark.parametrize(
    ("safety_car", "original"),
    [
        (True, {"season_time": 1083, "race_01_time": 194.4, "offences": 140, "drs_openings": 59.9}),
        (False, {"season_time": 408, "race_01_time": 141.9, "offences": 0, "drs_openings": 65.3}),
    ],
)
def test_the_rookie_is_within_a_fifth_of_the_original(safety_car, original):
    metrics = season_metrics("baseline:rookie", safety_car)
    assert {name: float(metrics[name].mean()) for name in original} == pytest.approx(original, 0.2)
    assert not metrics["unfinished"].any()


def test_the_qlearner_is_within_a_fifth_of_the_original():
    metrics = season_metrics("baseline:qlearner")
    original = {"season_time": 3409, "crashes": 82.2, "stops": 2078, "moves": 10_037}
    assert {name: float(metrics[name].median()) for name in original} == pytest.approx(
        original, 0.2
    )


def test_cruise_breaks_no_limit():
    metrics = season_metrics("baseline:cruise")
    assert not any(metrics[name].any() for name in ("crashes", "spins", "offences", "unfinished"))
    assert metrics["season_time"].mean() == pytest.approx(220, rel=0.05)


def test_the_champion_clearly_beats_cruise():
    champion, cruise = (season_metrics(name) for name in ("champion:race", "baseline:cruise"))
    gains = cruise["season_time"] - champion["season_time"]
    assert gains.mean() - 3 * gains.std() / len(gains) ** 0.5 > 30
    assert champion["deployments"].all()


def test_a_network_learns_to_finish(tmp_path):
    overrides = ["experiment=race-mlp", "env.races=1", "episodes=1", "validation.episodes=4"]
    settings = {"env": {"tracks": [TRACK]}, "gif": False, "out": tmp_path / "run"}
    run = neuroevo.train(*overrides, "stop.generations=12", **settings)
    first, last = (neuroevo.evaluate(run, episodes=20, generation=age) for age in (1, None))
    assert [one["metrics"]["unfinished"]["median"] for one in (first, last)] == [1, 0]
