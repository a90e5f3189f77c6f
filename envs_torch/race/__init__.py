"""The maze race, after the Rookie level of McLaren's contest."""

from envs_torch.race.rules import Race
from envs_torch.race.state import RaceState

__all__ = ["Race", "RaceState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
