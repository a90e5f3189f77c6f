"""What a hidden node can do to its sum."""

from collections.abc import Callable

import torch
from torch import Tensor

from neuroevo.policies.network import ACTIVATIONS

# A genome holds a function's place in this table, so a new one goes at the end.
FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    **{
        name: ACTIVATIONS[name]
        for name in ("tanh", "sigmoid", "relu", "leaky_relu", "elu", "gelu", "silu", "identity")
    },
    "sin": torch.sin,
    "gauss": lambda x: torch.exp(-x * x),
    "abs": torch.abs,
    "square": lambda x: x * x,
    "clamped": lambda x: x.clamp(-1, 1),
}
NAMES = tuple(FUNCTIONS)
