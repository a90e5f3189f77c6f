"""Snake, played with the arrow keys."""

from collections.abc import Collection

import torch
from torch import Tensor

from envs_torch.keyboard import Controls
from envs_torch.snake.state import MOVES, SnakeState

KEYS = {f"Arrow{move.title()}": move for move in MOVES}


def _action(state: SnakeState, keys: Collection[str]) -> Tensor:
    """The pressed way, and as second choice straight on."""
    pressed = torch.tensor([key in keys for key in KEYS])
    return 2.0 * pressed + (torch.arange(len(MOVES)) == state.heading)


def _turn(state: SnakeState, keys: Collection[str]) -> Tensor:
    return _action(state, keys)[state.turns]


def controls(turning: bool) -> Controls:
    """The keys name ways on the screen, also where the world's outputs are turns."""
    return Controls(KEYS, _turn if turning else _action, "tap", steps_per_second=6)
