"""Any Gymnasium environment as a world to evolve in."""

from neuroevo.gym_task.world import GymTask

__all__ = ["GymTask"]
