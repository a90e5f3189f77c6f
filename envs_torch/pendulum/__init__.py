"""A pendulum with a weak motor, with the rules of Gymnasium's Pendulum-v1."""

from envs_torch.pendulum.rules import Pendulum
from envs_torch.pendulum.state import PendulumState

__all__ = ["Pendulum", "PendulumState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
