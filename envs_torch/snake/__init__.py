"""Snake, after LPRowe's artificial-intelligence-snake."""

from envs_torch.snake.rules import Snake
from envs_torch.snake.state import SnakeState

__all__ = ["Snake", "SnakeState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
