"""A walker on two legs, with the rules of Gymnasium's BipedalWalker-v3."""

from envs_torch.walker.rules import Walker
from envs_torch.walker.state import WalkerState

__all__ = ["Walker", "WalkerState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
