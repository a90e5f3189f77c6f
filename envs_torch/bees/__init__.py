"""A bee colony, after aimlfun's "Two bee or not two bee"."""

from envs_torch.bees.rules import Bees
from envs_torch.bees.state import BeesState, Task

__all__ = ["Bees", "BeesState", "Task"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
