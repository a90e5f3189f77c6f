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


CONTROLS = Controls(KEYS, _action, "tap", steps_per_second=6)
