"""Karpathy's WaterWorld, with the rules of EvoJAX's task and exact rays."""

from envs_torch.waterworld.rules import WaterWorld
from envs_torch.waterworld.state import WaterWorldState

__all__ = ["WaterWorld", "WaterWorldState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
