"""Finds the hidden units of a network that hardly ever respond."""

from typing import NamedTuple

import torch
from torch import Tensor

from neuroevo.policies.mlp import ACTIVATIONS, MLP
from neuroevo.subjects import Subject

FLAT = 0.1  # of the activation's steepest slope: a tanh beyond ±0.95, a ReLU that is off
MOSTLY = 0.9  # of the moments


class Unit(NamedTuple):
    """Layers and units count from 1. `high` and `low` are shares of the moments."""

    layer: int
    unit: int
    high: float
    low: float


def saturated_units(subject: Subject, inputs: Tensor) -> list[Unit] | None:
    """The units that sit on a flat part of their activation for most of `[moments, inputs]`."""
    policy = subject.policy
    if not isinstance(policy, MLP) or policy.sizes[0] != inputs.shape[1] or not policy.hidden:
        return None
    units, signal = [], inputs
    hidden = zip(
        policy.layers(policy.folded(subject.genome))[:-1], policy.activations, strict=False
    )
    for layer, ((weight, bias), name) in enumerate(hidden, 1):
        drive = signal @ weight.T + bias
        signal = ACTIVATIONS[name](drive)
        if name != "softmax":  # its units have no slope of their own
            steepest = _slope(name, torch.linspace(-4, 4, 81)).max()
            flat = _slope(name, drive).abs() < FLAT * steepest
            high, low = ((flat & side).float().mean(0).tolist() for side in (drive > 0, drive <= 0))
            units += [
                Unit(layer, n, *shares) for n, shares in enumerate(zip(high, low, strict=True), 1)
            ]
    return [unit for unit in units if unit.high + unit.low >= MOSTLY]


def _slope(activation: str, drive: Tensor) -> Tensor:
    with torch.enable_grad():
        drive = drive.detach().requires_grad_()
        return torch.autograd.grad(ACTIVATIONS[activation](drive).sum(), drive)[0]
