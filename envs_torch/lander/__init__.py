"""A moon lander, with the rules of Gymnasium's LunarLander-v3."""

from envs_torch.lander.rules import Lander
from envs_torch.lander.state import LanderState

__all__ = ["Lander", "LanderState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
