import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

from envs_torch import random
from envs_torch.race import Race
from envs_torch.race.car import RANGES, draw_car
from envs_torch.race.rules import CRASH_TIME, UNFINISHED_TIME
from envs_torch.race.safety_car import LIMITS, SafetyCar
from envs_torch.race.state import Command
from envs_torch.race.track import EAST, LEFT, MAX_MOVES, NORTH, RIGHT, SOUTH
from envs_torch.settings import SettingError
from tests.envs_torch.race.helpers import (
    KEY,
    TRACK,
    car,
    drive,
    first_state,
    own_track,
    with_safety_car,
)

WORLD = own_track()
LAP = (
    "light_throttle",
    *["coast"] * 3,
    "turn_right",
    "coast",
    "coast",
    "turn_left",
    "coast",
    "coast",
)


@pytest.mark.parametrize(
    ("speed", "drs_open", "expected"),
    [
        (0, False, [0, 45, 10, 0, 0]),
        (90, False, [90, 121.5, 130, 72, 0]),
        (240, False, [240, 249, 275, 192, 165]),
        (240, True, [240, 255, 286.6667, 192, 165]),
        (330, False, [330, 330, 330, 264, 330]),
    ],
)
def test_straight_actions_change_the_speed(speed, drs_open, expected):
    speeds = car().speeds_after(torch.tensor(float(speed)), torch.tensor(drs_open))
    assert speeds.tolist() == pytest.approx(expected)


def test_cars_fill_their_ranges_independently():
    cars = torch.stack(draw_car(random.fold(KEY, torch.arange(4000))))
    low, high = torch.tensor(list(RANGES.values())).T[..., None]
    shares = (cars - low) / (high - low)
    assert shares.amin(1).tolist() == pytest.approx([0.002] * len(RANGES), abs=0.002)
    assert shares.amax(1).tolist() == pytest.approx([0.998] * len(RANGES), abs=0.002)
    assert (shares.corrcoef() - torch.eye(len(RANGES))).abs().max() < 0.07


def test_a_move_is_one_cell_at_any_speed_and_none_at_rest():
    for speed, column in ((0, 0), (3, 1), (280, 1)):
        run = drive(WORLD, first_state(WORLD, speed=speed), "coast").run
        assert run.cell.tolist() == [2, column]
        assert run.time == pytest.approx(1 / (1 + speed))


def test_a_turn_at_the_corner_speed_spins_into_the_wall():
    turned = drive(WORLD, first_state(WORLD, cell=(2, 4), speed=149.9), "turn_right")
    assert (turned.run.cell.tolist(), turned.run.heading) == ([3, 4], SOUTH)
    spun = drive(WORLD, first_state(WORLD, cell=(2, 4), speed=150), "turn_right")
    assert (spun.run.cell.tolist(), spun.run.heading, spun.run.speed) == ([2, 4], EAST, 0)
    assert (spun.totals.spins, spun.totals.crashes, spun.outcome.speed) == (1, 1, 150)
    assert spun.run.time == pytest.approx(CRASH_TIME + 1 / 151)


def test_a_spin_on_the_open_road_costs_nothing():
    spun = drive(WORLD, first_state(WORLD, speed=200), "turn_left")
    assert (spun.run.cell.tolist(), spun.totals.spins, spun.totals.crashes) == ([2, 1], 1, 0)


def test_leaving_a_dead_end_takes_a_stop_and_two_turns():
    arrival = {"cell": (0, 4), "heading": NORTH}
    state = first_state(WORLD, **arrival, speed=100)
    state = drive(WORLD, state, "heavy_brake", "turn_right", "turn_right")
    assert (state.run.time, state.run.heading, state.totals.stops) == (3, SOUTH, 3)
    assert drive(WORLD, first_state(WORLD, **arrival, speed=101), "heavy_brake").outcome.crashed


@pytest.mark.parametrize(
    ("actions", "is_open"),
    [
        (["open_drs"], False),
        (["coast", "open_drs"], True),
        (["coast", "open_drs", "full_throttle", "coast", "coast"], True),  # ends in a crash
        (["coast", "open_drs", "light_brake"], False),
        (["coast", "open_drs", "turn_left"], False),  # a spin
    ],
)
def test_drs_opens_on_its_cell_until_a_brake_or_a_turn(actions, is_open):
    assert drive(WORLD, first_state(WORLD, speed=200), *actions).run.drs_open == is_open


def test_offences_are_judged_on_the_new_speed_and_cost_more_each_time():
    state = with_safety_car(first_state(WORLD, speed=160), deployment=2)
    state = drive(WORLD, state, "coast", "coast", "light_brake", "light_throttle")
    assert (state.totals.offences, state.totals.penalty_time) == (3, 1 + 2 + 3)
    assert state.run.time == pytest.approx(6 + 2 / 161 + 1 / 129 + 1 / 154.8)


def test_the_safety_car_follows_its_timing():
    count = 400
    zero = torch.zeros(count, dtype=torch.int32)
    safety_car, flags = SafetyCar(zero, zero), []
    for move in range(500):
        safety_car = safety_car.next(random.fold(KEY, move * count + torch.arange(count)), 0.01)
        flags.append(safety_car.out)
    rows = ["".join("x" if out else " " for out in row) for row in torch.stack(flags, 1).tolist()]
    stays = [len(stay) for row in rows for stay in row.rstrip("x").split()]
    assert set(stays) == {10, 13, 16}
    assert sum(stays) / len(stays) == pytest.approx(13, abs=0.25)
    assert safety_car.deployments.float().mean() == pytest.approx(500 / 113, abs=0.25)


def test_the_limits_follow_their_pattern_and_repeat():
    expected = [100.0]
    for sign in (1, 1, -1, 1, 1, -1, -1):
        expected.append(expected[-1] + sign * (0.1 * expected[-1] + 25))
    limits = SafetyCar(torch.tensor(1), torch.arange(1, 2 * len(LIMITS) + 1)).limit
    assert limits.tolist() == pytest.approx(2 * expected, abs=0.006)


def test_the_next_race_starts_afresh_and_the_last_ends_the_season():
    state = with_safety_car(first_state(WORLD, offences=4), deployment=3, moves_left=16)
    state = drive(WORLD, state, *LAP)
    assert (state.race, state.outcome.finished, WORLD.done(state)) == (1, True, False)
    assert (state.run.cell.tolist(), state.run.speed, state.run.offences) == ([2, 0], 0, 0)
    assert (state.safety_car.out, state.safety_car.deployments) == (False, 0)
    state = drive(WORLD, state, *LAP)
    metrics = WORLD.metrics(state)
    assert WORLD.done(state)
    assert metrics["race_01_time"] == metrics["race_02_time"] == pytest.approx(10 / 46)
    assert metrics["season_time"] == -WORLD.fitness(state) == pytest.approx(20 / 46)


def test_an_unfinished_race_costs_more_than_any_finished_one():
    worst_finished = sum(1 + CRASH_TIME + offence for offence in range(1, MAX_MOVES + 1))
    assert worst_finished < UNFINISHED_TIME
    far, near = (
        drive(WORLD, first_state(WORLD, cell=cell, moves=MAX_MOVES - 1), "coast")
        for cell in ((2, 0), (5, 6))
    )
    assert (far.race, far.totals.unfinished) == (1, 1)
    assert far.race_times[0] > near.race_times[0] > UNFINISHED_TIME
    just = drive(WORLD, first_state(WORLD, cell=(5, 6), speed=9, moves=MAX_MOVES - 1), "coast")
    assert just.race_times[0] == pytest.approx(0.1)


def test_values_an_index_and_a_command_are_the_same_action():
    state, index = first_state(WORLD), torch.tensor(2, dtype=torch.int32)
    for action in (torch.eye(8)[2], index, Command(index, torch.tensor(80.0))):
        assert WORLD.step(state, action, KEY).run.speed == 10


def test_free_cells_are_counted_from_the_drivers_seat():
    state = first_state(WORLD, cell=(2, 4))
    assert WORLD.observe(state)["free_cells"].tolist() == [0, 3, 4, 2]
    state = first_state(WORLD, cell=(2, 4), heading=SOUTH)
    assert WORLD.observe(state)["free_cells"].tolist() == [3, 4, 2, 0]


def test_the_driver_sees_neither_the_car_nor_the_limit_nor_the_correct_turn():
    mirrored = own_track("\n".join(reversed(TRACK.split())))
    seen = []
    for world, heading, deployment, corner_speed in (
        (WORLD, EAST, 1, 140),
        (mirrored, EAST, 6, 160),
    ):
        state = first_state(world, cell=(2 + (world is mirrored), 4), heading=heading)
        state = with_safety_car(state._replace(car=car(corner_speed=corner_speed)), deployment)
        observation = world.observe(state)
        seen.append(
            [observation[g] for g in observation if g not in ("room", "free_cells", "position")]
        )
    assert WORLD._own_calendar.junctions[0, 2, 0] == RIGHT
    assert mirrored._own_calendar.junctions[0, 2, 0] == LEFT
    assert all(map(torch.equal, *seen))


def test_the_junction_memory_holds_only_what_earlier_races_revealed():
    world = Race(races=5)
    state = first_state(world)
    revealed, checked = [], 0
    for race in torch.arange(world.races, dtype=torch.int32):
        state = state._replace(race=race)
        revealed += [j for j in world.observe(state)["last_junctions"].T.tolist() if j[2]]
        for row, column, turn in state.calendar.junctions[race].T.tolist():
            if turn:
                run = state.run._replace(cell=torch.tensor([row, column], dtype=torch.int32))
                seen = world.observe(state._replace(run=run))["junction_memory"]
                by_distance = sorted(
                    revealed, key=lambda j: (j[0] - row) ** 2 + (j[1] - column) ** 2
                )
                assert seen == (by_distance[0][2] if revealed else 0)
                checked += bool(revealed)
    assert checked > 20


def test_a_season_depends_on_its_key_alone():
    world, keys = Race(races=2), random.fold(KEY, torch.arange(3))
    together, alone = world.reset(keys, 1), world.reset(keys[2:], 7)
    last = tree_map(lambda leaf: leaf[2:], together)
    assert all(map(torch.equal, tree_leaves(last), tree_leaves(alone)))
    assert not torch.equal(*together.calendar.to_finish[:2])


def test_the_scene_shows_its_overlays():
    state = with_safety_car(first_state(WORLD, speed=50), deployment=2)
    state = WORLD.step(state, Command(torch.tensor(0, dtype=torch.int32), torch.tensor(80.0)), KEY)
    shapes = WORLD.scene(state).shapes
    overlays = {None, "drs", "safety_car", "junction_memory", "target_speed"}
    assert {shape.overlay for shape in shapes} == overlays
    assert {"Safety car: 135", "Target: 80"} < {getattr(shape, "text", "") for shape in shapes}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"races": 0}, "races must be from 1"),
        ({"safety_car_chance": 2.0}, "safety_car_chance must be from 0 to 1"),
        ({"races": 1, "tracks": (TRACK, TRACK)}, "races must be at least the 2 tracks"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(SettingError, match=message):
        Race(**settings)
