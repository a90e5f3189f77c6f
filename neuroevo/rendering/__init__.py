"""Turns the scenes of an episode into pictures."""
