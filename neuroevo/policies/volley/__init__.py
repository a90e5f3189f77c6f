"""Slime volleyball's baseline."""
