"""The dog, run with the arrow keys under the same body limits as a network's."""

from collections.abc import Collection
from functools import partial

import torch
from torch import Tensor

from envs_torch.keyboard import ARROWS, Controls
from envs_torch.sheepdog.flock import Flock
from envs_torch.sheepdog.keen import Axes
from envs_torch.sheepdog.state import SheepdogState

KEYS = {**dict.fromkeys(ARROWS, "run"), "Space": "hold to walk"}
REST, WALK, RUN = -20.0, 0.0, 20.0  # efforts, before the body's sigmoid


def controls(in_flock_axes: bool) -> Controls:
    return Controls(KEYS, partial(_action, in_flock_axes), "hold")


def _action(in_flock_axes: bool, state: SheepdogState, keys: Collection[str]) -> Tensor:
    way = torch.tensor([(0.0, 0.0), *(ARROWS[key] for key in keys if key in ARROWS)]).sum(0)
    effort = REST if not way.any() else WALK if "Space" in keys else RUN
    if in_flock_axes:
        way = Axes.of(Flock.of(state)).to_local(way)
    return torch.cat([way, torch.tensor([effort])])
