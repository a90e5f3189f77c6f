"""Two poles on a cart, as in Gomez, Schmidhuber and Miikkulainen (2008)."""

from envs_torch.double_pole.rules import DoublePole
from envs_torch.double_pole.state import DoublePoleState

__all__ = ["DoublePole", "DoublePoleState"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
