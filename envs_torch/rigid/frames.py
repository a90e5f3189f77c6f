"""Poses and velocities as `[3]` tensors: x, y and the angle, or their rates."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from envs_torch.geometry import direction, to_local, to_world

Triples = Sequence[Tensor]  # one for each body


def constant(values: Any, like: Tensor) -> Tensor:
    return torch.tensor(values, dtype=like.dtype, device=like.device)


def triple(linear: Tensor, angular: Tensor) -> Tensor:
    return torch.cat([linear, angular[..., None]], -1)


def turned(local: Tensor, pose: Tensor) -> Tensor:
    """Vectors of a body, along the world's axes."""
    return to_world(local, direction(pose[2]))


def placed(local: Tensor, pose: Tensor) -> Tensor:
    """Points of a body, in the world."""
    return pose[:2] + turned(local, pose)


def unplaced(points: Tensor, pose: Tensor) -> Tensor:
    """The inverse of `placed`."""
    return to_local(points - pose[:2], direction(pose[2]))


def inner(a: Tensor, b: Tensor) -> Tensor:
    """The dot product over the last axis, of any length."""
    return (a * b).sum(-1)
