"""Pole balancing, with the rules of Gymnasium's CartPole-v1."""

from envs_torch.cartpole.rules import CartPole
from envs_torch.cartpole.state import CartPoleState

__all__ = ["CartPole", "CartPoleState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
