"""Lets both engines play a world or a policy that is written in plain Python."""

from neuroevo.plain.entry import playing
from neuroevo.plain.interface import playable, playable_policy

__all__ = ["playable", "playable_policy", "playing"]
