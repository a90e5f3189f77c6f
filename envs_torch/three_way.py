"""An action that is one of three scores: to push back, not at all, or forth."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor


def chosen_push(scores: Tensor) -> Tensor:
    """-1, 0 or 1. As with `argmax`, the first of equal scores wins."""
    back, none, forth = scores.unbind(-1)
    return torch.where(forth > back.maximum(none), 1.0, torch.where(none > back, 0.0, -1.0))


def scores_by_keys(state: Any, keys: Collection[str]) -> Tensor:
    return torch.eye(3)[1 + ("ArrowRight" in keys) - ("ArrowLeft" in keys)]
