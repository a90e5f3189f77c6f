"""The car and the moves against numbers recorded from McLaren's own engine."""

import json

import pytest
import torch

from envs_torch.race.car import ACTIONS, STRAIGHT_ACTIONS
from envs_torch.race.safety_car import LIMITS
from tests.envs_torch.race.helpers import car, first_state, own_track, with_safety_car

NAMES = {
    "v_corner": "corner_speed",
    "k_drs": "drs_factor",
    "l0": "light_gain",
    "f0": "full_gain",
    "f_peak": "peak_gain",
    "v_f": "peak_speed",
    "k_b": "light_brake_factor",
    "h_peak": "heavy_loss",
    "v_h": "fade_speed",
    "v_lock": "lock_speed",
}
SIDES = ("ahead", "right", "behind", "left")


def read(folder, name):
    return json.loads((folder / "race" / name).read_text())


def recorded_car(record):
    return car(**{ours: record["params"][theirs] for theirs, ours in NAMES.items()})


def test_the_speed_tables_match(reference_data):
    records = read(reference_data, "cars.json")["cars"]
    assert len(records) == 3
    for record in records:
        for drs, tables in record["speed_out"].items():
            speeds = torch.tensor(record["speed_in"])
            found = recorded_car(record).speeds_after(speeds, torch.tensor(drs == "drs_open"))
            for action in STRAIGHT_ACTIONS:
                assert found[:, action].tolist() == pytest.approx(tables[ACTIONS[action]], abs=1e-4)


def test_the_recorded_moves_match(reference_data):
    cars = {r["seed"]: recorded_car(r) for r in read(reference_data, "cars.json")["cars"]}
    recording = read(reference_data, "transitions.json")
    world = own_track("S" + "\n".join(recording["grid"])[1:-1] + "F")
    assert len(recording["transitions"]) == 150

    def seen(state):
        observation = world.observe(state)
        free = dict(zip(SIDES, observation["free_cells"].tolist(), strict=True))
        return free | {"drs_available": bool(observation["flags"][1])}

    for move in recording["transitions"]:
        old, new = move["state"], move["new_state"]
        run = {name: old[name] for name in ("speed", "drs_open", "offences")}
        run |= {"cell": (old["row"], old["col"]), "heading": "NESW".index(old["heading"])}
        state = first_state(world, **run)._replace(car=cars[move["car_seed"]])
        if limit := old["safety_car_limit"]:
            state = with_safety_car(state, deployment=LIMITS.index(limit) + 1)
        assert seen(state) == move["obs"], move

        state = world.move(state, torch.tensor(ACTIONS.index(move["action"])))
        run, outcome = state.run, state.outcome
        assert seen(state) == move["new_obs"], move
        assert run.cell.tolist() == [new["row"], new["col"]], move
        assert "NESW"[run.heading] == new["heading"], move
        assert (run.drs_open, run.offences) == (new["drs_open"], new["offences"]), move
        assert run.speed == pytest.approx(new["speed"], abs=1e-4), move
        assert outcome.speed == pytest.approx(move["speed_before_crash_reset"], abs=1e-4), move
        assert run.time == pytest.approx(move["time_added"], rel=1e-5), move
        for flag in ("crashed", "spun", "speeding", "finished"):
            assert getattr(outcome, flag) == move[flag], move
