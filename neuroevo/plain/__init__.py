"""Lets both engines play a world or a policy that is written in plain Python."""

from neuroevo.plain.entry import for_engine, playing
from neuroevo.plain.equality import same
from neuroevo.plain.interface import playable, playable_policy

__all__ = ["for_engine", "playable", "playable_policy", "playing", "same"]
