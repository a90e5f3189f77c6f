"""Worlds written once, in plain torch ops, for one episode; and the parts that they share."""

from envs_torch.control import branch, each, loop, put, take
from envs_torch.world import Observation, Role, World, batch_invariant

__all__ = [
    "Observation",
    "Role",
    "World",
    "batch_invariant",
    "branch",
    "each",
    "loop",
    "put",
    "take",
]
