"""Where users import `GymTask` from."""

from neuroevo.gym.as_world import GymTask

__all__ = ["GymTask"]
