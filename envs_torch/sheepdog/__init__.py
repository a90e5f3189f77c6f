"""The sheepdog, after Samuel Brown's robot collie and Strömbom et al. (2014)."""

from envs_torch.sheepdog.rules import Sheepdog
from envs_torch.sheepdog.state import SheepdogState, Stride

__all__ = ["Sheepdog", "SheepdogState", "Stride"]

USES_MASKS = True  # so it starts sooner, without the layer for plain Python
