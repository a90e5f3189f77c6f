"""Flappy Bird, written as plain Python."""

from envs_torch.flappy.rules import Flappy
from envs_torch.flappy.state import FlappyState

__all__ = ["Flappy", "FlappyState"]
