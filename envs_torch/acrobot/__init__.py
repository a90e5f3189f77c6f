"""A double pendulum with a motor at its elbow, with the rules of Gymnasium's Acrobot-v1."""

from envs_torch.acrobot.rules import Acrobot
from envs_torch.acrobot.state import AcrobotState

__all__ = ["Acrobot", "AcrobotState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
