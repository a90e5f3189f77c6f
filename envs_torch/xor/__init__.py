"""Exclusive or: the smallest task that needs a hidden unit."""

from envs_torch.xor.rules import Xor
from envs_torch.xor.state import XorState

__all__ = ["Xor", "XorState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
