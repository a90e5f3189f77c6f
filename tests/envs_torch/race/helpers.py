import torch
from torch.utils._pytree import tree_map

from envs_torch import random
from envs_torch.race import Race
from envs_torch.race.car import ACTIONS, Car

# East for 4 cells to a junction, where right (south) is correct and left is a dead end of 2.
TRACK = """\
####.###
####.###
SD...###
####.###
####.###
####..DF
"""
CAR = {
    "corner_speed": 150,
    "drs_factor": 1.2,
    "light_gain": 45,
    "full_gain": 10,
    "peak_gain": 70,
    "peak_speed": 180,
    "light_brake_factor": 0.8,
    "heavy_loss": 100,
    "fade_speed": 220,
    "lock_speed": 300,
}
KEY = random.seed_key(0)


def car(**parameters):
    return Car(**{name: torch.tensor(float(value)) for name, value in (CAR | parameters).items()})


def own_track(*tracks, races=2):
    return Race(races=races, safety_car=False, tracks=tracks or (TRACK,))


def first_state(world, **run):
    """One season's start in CAR, with any fields of the run replaced."""
    state = tree_map(lambda leaf: leaf[0], world.reset(KEY[None], 1))
    run = {name: torch.tensor(v, dtype=getattr(state.run, name).dtype) for name, v in run.items()}
    return state._replace(car=car(), run=state.run._replace(**run))


def with_safety_car(state, deployment, moves_left=10):
    numbers = torch.tensor([moves_left, deployment], dtype=torch.int32)
    return state._replace(safety_car=type(state.safety_car)(*numbers))


def drive(world, state, *actions):
    for action in actions:
        state = world.step(state, torch.tensor(ACTIONS.index(action), dtype=torch.int32), KEY)
    return state
