"""Any Gymnasium environment as a world to evolve in."""

from neuroevo.gym.as_world.world import GymTask

__all__ = ["GymTask"]
