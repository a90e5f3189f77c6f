"""The race, driven with a key press for each move."""

from collections.abc import Collection

import torch
from torch import Tensor

from envs_torch.keyboard import Controls
from envs_torch.race.car import ACTIONS, COAST
from envs_torch.race.state import RaceState

KEYS = {
    "ArrowUp": "full_throttle",
    "w": "light_throttle",
    "Space": "coast",
    "s": "light_brake",
    "ArrowDown": "heavy_brake",
    "ArrowLeft": "turn_left",
    "ArrowRight": "turn_right",
    "d": "open_drs",
}


def _action(state: RaceState, keys: Collection[str]) -> Tensor:
    chosen = next((ACTIONS.index(KEYS[key]) for key in keys), COAST)
    return torch.tensor(chosen, dtype=torch.int32)


CONTROLS = Controls(KEYS, _action, "turns", steps_per_second=12)
