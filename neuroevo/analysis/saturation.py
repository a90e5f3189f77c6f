"""Finds the hidden units of a network that hardly ever respond."""

from typing import NamedTuple

import torch
from torch import Tensor

from neuroevo.policies.mlp import MLP
from neuroevo.policies.network import ACTIVATIONS
from neuroevo.subjects import Subject

FLAT = 0.1  # of the activation's steepest slope: a tanh beyond ±0.95, a ReLU that is off
MOSTLY = 0.9  # of the moments


class Unit(NamedTuple):
    """Layers and units count from 1. `high` and `low` are shares of the moments."""

    layer: int
    unit: int
    high: float
    low: float


class HiddenLayer(NamedTuple):
    activation: str
    drive: Tensor  # before the activation
    output: Tensor


def hidden_layers(subject: Subject, inputs: Tensor) -> list[HiddenLayer]:
    """What an MLP's hidden units do on raw `[..., inputs]`. Other policies have none."""
    policy = subject.policy
    if not isinstance(policy, MLP) or policy.sizes[0] != inputs.shape[-1]:
        return []
    layers, signal = [], inputs
    weights = policy.layers(policy.folded(subject.genome))
    for (weight, bias), name in zip(weights[:-1], policy.activations, strict=False):
        drive = signal @ weight.T + bias
        signal = ACTIVATIONS[name](drive)
        layers.append(HiddenLayer(name, drive, signal))
    return layers


def saturated_units(subject: Subject, inputs: Tensor) -> list[Unit] | None:
    """The units that sit on a flat part of their activation for most of `[moments, inputs]`."""
    units, layers = [], hidden_layers(subject, inputs)
    for layer, (name, drive, _) in enumerate(layers, 1):
        if name != "softmax":  # its units have no slope of their own
            steepest = _slope(name, torch.linspace(-4, 4, 81)).max()
            flat = _slope(name, drive).abs() < FLAT * steepest
            shares = torch.stack([flat & (drive > 0), flat & (drive <= 0)], -1).float().mean(0)
            units += [Unit(layer, n, *sides) for n, sides in enumerate(shares.tolist(), 1)]
    return [unit for unit in units if unit.high + unit.low >= MOSTLY] if layers else None


def _slope(activation: str, drive: Tensor) -> Tensor:
    with torch.enable_grad():
        drive = drive.detach().requires_grad_()
        return torch.autograd.grad(ACTIVATIONS[activation](drive).sum(), drive)[0]
