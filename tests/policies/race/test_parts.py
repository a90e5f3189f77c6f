"""The model-based drivers' parts, one move at a time."""

import numpy as np
import pytest
import torch
from scipy.interpolate import interp1d

from envs_torch import random
from envs_torch.race.car import ACTIONS, FULL_THROTTLE, HEAVY_BRAKE, LIGHT_BRAKE, LIGHT_THROTTLE
from envs_torch.race.state import Outcome
from envs_torch.race.track import LEFT, RIGHT
from neuroevo.policies.race import EvolvableDriver, Rookie
from neuroevo.policies.race.cockpit import View
from neuroevo.policies.race.evolvable import RANGES
from neuroevo.policies.race.improved import ImprovedDriver
from neuroevo.policies.race.planning import best_actions, target_speeds, whole_speeds
from neuroevo.policies.race.speed_models import MAX_POINTS, SpeedModels
from tests.envs_torch.race.helpers import KEY, car, first_state, own_track

WORLD = own_track()
NO_GENES = torch.zeros(0)
T = torch.tensor


def view(**fields):
    blank = View.before_the_season()
    return blank._replace(**{n: T(v, dtype=getattr(blank, n).dtype) for n, v in fields.items()})


def outcome(speed, **flags):
    return Outcome(T(float(speed)), *(T(flags.get(name, False)) for name in Outcome._fields[1:]))


def revised(driver, memory, last, result, now=None, action=0):
    memory = memory._replace(last=last, last_action=T(action))
    return memory._replace(beliefs=driver.revise(memory, result, now or view()))


def improved(**settings):
    """Every setting that is not given stands at the low end of its range."""
    settings = {name: low for name, (low, _) in RANGES.items()} | settings
    driver = ImprovedDriver(WORLD, **{name: T(float(v)) for name, v in settings.items()})
    return driver, driver.start(NO_GENES)


def true_models(drs_open):
    models = SpeedModels.empty()
    for speed in torch.arange(0.0, 360, 30):
        after = torch.cat([car().speeds_after(speed, T(drs)) for drs in (False, drs_open)])
        for table in range(len(models.counts)):
            models = models.record(T(table), speed, after[table])
    return models


def test_speed_models_interpolate_like_scipy_and_keep_their_points_apart():
    models, table, kept = SpeedModels.empty(), T(2), {}
    assert models.predict(table, T(77.0)) == 77
    for before, after in random.uniform(KEY, (1000, 2), 5, 355):
        wanted = len(kept) < MAX_POINTS and all(abs(float(before) - x) > 1 for x in kept)
        assert models.wants(table, before) == wanted
        if wanted:
            models, kept[float(before)] = models.record(table, before, after), float(after)
    assert len(kept) == MAX_POINTS
    speeds = torch.linspace(-20, 400, 1001)
    expected = interp1d(list(kept), list(kept.values()), fill_value="extrapolate")(speeds)
    assert np.allclose(models.predict(table, speeds), expected, rtol=1e-4, atol=1e-2)


def test_targets_work_back_from_the_end_speed():
    curves = car().speeds_after(whole_speeds(), T(False)).T
    # Heavy braking takes off 100 up to 220; from 275 on, light braking to 80% takes off more.
    assert target_speeds(curves, T(61.75)).tolist() == [61.75, 162, 239, 299, *[350] * 46]


@pytest.mark.parametrize(
    ("speed", "target", "best"),
    [(100, 125, [1]), (100, 119, [0]), (100, 5, [4]), (100, 85, [3]), (0, 5, [1])],
)
def test_the_best_action_is_the_fastest_within_the_target(speed, target, best):
    predictions = T([100.0, 120, 150, 85, 10])
    assert best_actions(predictions, T(target), T(speed)).nonzero()[:, 0].tolist() == best
    assert best_actions(torch.full((5,), 9.0), T(target), T(9)).all()


def test_steering_takes_the_open_side_or_the_remembered_one():
    def turns(**fields):
        return {ACTIONS[n] for n in view(**fields, cell=range(30)).turn()}

    assert turns(left_open=True, recalled_turn=RIGHT) == {"turn_left"}
    assert turns(right_open=True, recalled_turn=LEFT) == turns() == {"turn_right"}
    assert turns(left_open=True, right_open=True, recalled_turn=LEFT) == {"turn_left"}
    assert turns(left_open=True, right_open=True) == {"turn_left", "turn_right"}


def test_the_rookies_end_speed_falls_on_failure_and_creeps_up_to_its_cap():
    rookie = Rookie(WORLD)
    memory = rookie.start(NO_GENES)
    for last, crashed, expected in [
        (view(speed=200, left_open=True), True, [190, 200]),
        (view(speed=120), True, [110, 200]),  # a dead end sets no cap
        (view(speed=130, left_open=True), False, [131, 200]),
        (view(speed=199.5, left_open=True), False, [200, 200]),
        (view(speed=50, ahead=3), True, [200, 200]),
    ]:
        memory = revised(rookie, memory, last, outcome(0, crashed=crashed))
        assert list(memory.beliefs[:2]) == expected


def test_the_rookie_credits_the_safety_car_to_the_speed_before_the_move():
    rookie, last = Rookie(WORLD), view(speed=120, ahead=3, safety_car=True)
    memory = revised(rookie, rookie.start(NO_GENES), last, outcome(145, speeding=True))
    assert memory.beliefs.safety_car_speed == 110
    assert revised(rookie, memory, last, outcome(20)).beliefs.safety_car_speed == 121


@pytest.mark.parametrize(
    ("length", "speed", "opens"), [(30, 290, True), (4, 100, False), (2, 290, False)]
)
def test_the_rookie_opens_drs_where_its_simulation_is_quicker_and_safe(length, speed, opens):
    world = own_track("SD" + "." * length + "\n" + "#" * (length + 1) + "F")
    rookie = Rookie(world, exploration=0, end_speed=140)
    models = true_models(drs_open=True)
    curves = models.predict(torch.arange(5)[:, None], whole_speeds())
    memory = rookie.start(NO_GENES)._replace(models=models, curves=curves)
    observation = world.observe(first_state(world, cell=(0, 1), speed=speed))
    command, _ = rookie.act(NO_GENES, observation, memory, KEY)
    assert (ACTIONS[command.action] == "open_drs") == opens


def test_genes_span_their_ranges():
    policy = EvolvableDriver(WORLD)
    for gene, side in ((-1, 0), (-7, 0), (1, 1)):
        settings = policy.settings(torch.full((policy.genes,), float(gene)))
        assert settings == pytest.approx({name: ends[side] for name, ends in RANGES.items()})


def test_curiosity_tries_what_lacks_data_when_there_is_room():
    driver, memory = improved(curiosity=1, curiosity_gap=20, throttle_room=50, brake_speed=120)
    models = memory.models.record(T(LIGHT_BRAKE), T(140.0), T(119.0))
    memory, coast = memory._replace(models=models), torch.arange(5) == 0

    def options(speed, target):
        found = driver.options(memory, view(speed=speed), T(target), coast, KEY)
        return found.nonzero()[:, 0].tolist()

    assert options(100, 200) == [LIGHT_THROTTLE, FULL_THROTTLE]
    assert options(150, 170) == [HEAVY_BRAKE]
    assert options(100, 120) == options(150, 140) == [0]


def test_a_dead_end_crash_leaves_the_corner_speed_alone_and_the_estimate_recovers():
    settings = {"dead_end_speed": 120, "dead_end_rate": 0.5, "backoff": 10, "corner_daring": 100}
    driver, memory = improved(end_speed=140, **settings)
    memory = revised(driver, memory, view(speed=110), outcome(15, crashed=True))
    assert driver.end_speeds(memory.beliefs)[:2].tolist() == [140, 100]

    driver, memory = improved(dead_end_span=60, end_speed=150, **settings | {"dead_end_speed": 60})
    assert driver.end_speeds(memory.beliefs)[1] == 85
    memory = revised(driver, memory, view(speed=84), outcome(0))
    assert driver.end_speeds(memory.beliefs)[1] == 97


def test_only_a_straight_from_a_junction_aims_to_stop():
    driver, memory = improved(straight_daring=150)
    memory = memory._replace(targets=T([140.0, 80, 200])[:, None].expand(3, 50))
    for right_open, target in ((True, 80), (False, 140)):
        memory = revised(driver, memory, view(left_open=True, right_open=right_open), outcome(90))
        memory = revised(driver, memory, view(ahead=2), outcome(90))
        assert driver.target(memory, view(), T(1)) == target


def test_drs_is_learnt_as_a_boost_on_the_closed_model():
    driver, memory = improved(drs_rate=0.5)
    memory, last = memory._replace(models=true_models(False)), view(speed=240, drs_open=True)
    memory = revised(driver, memory, last, outcome(255), action=LIGHT_THROTTLE)
    closed, opened = (driver.predict(memory, T(270.0), T(drs)) for drs in (False, True))
    assert (opened - closed).tolist() == pytest.approx([0, (255 - 249) / 2, 0, 0, 0])


def test_each_safety_car_of_a_race_has_a_limit_of_its_own():
    driver, memory = improved(safety_car_speed=120, limit_backoff=10, duration_rate=0.5)
    out = view(ahead=5, safety_car=True)
    for result, now in [
        (outcome(105, speeding=True), out),
        (outcome(90), view()),  # the first one leaves
        (outcome(130), view(new_race=True)),
    ]:
        memory = revised(driver, memory, out, result, now)
    assert memory.beliefs.limits.safe[:3].tolist() == [95, 130, 120]
    assert (memory.beliefs.deployment, memory.beliefs.duration) == (0, 1)
