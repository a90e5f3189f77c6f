"""Cart-pole swing-up, with the rules of EvoJAX's task."""

from envs_torch.swingup.rules import SwingUp
from envs_torch.swingup.state import SwingUpState

__all__ = ["SwingUp", "SwingUpState"]
