"""Cart-pole swing-up, with the rules of EvoJAX's task."""

from envs_torch.swingup.rules import SwingUp
from envs_torch.swingup.state import SwingUpState

__all__ = ["SwingUp", "SwingUpState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
