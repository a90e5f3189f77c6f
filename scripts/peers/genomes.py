"""Our networks, laid out as EvoJAX holds one: each layer's bias, then its `[in, out]` weight."""

from collections.abc import Sequence
from itertools import pairwise

import jax.numpy as jnp
import torch
from jax import Array
from torch import Tensor

from neuroevo.subjects import Subject


def in_evojax_order(name: str, inputs: Tensor) -> Tensor:
    """Along the last axis. EvoJAX lists WaterWorld's inputs ray by ray, not group by group."""
    if name != "waterworld":
        return inputs
    by_ray = inputs[..., :-2].unflatten(-1, (5, 30)).transpose(-1, -2).flatten(-2)
    return torch.cat([by_ray, inputs[..., -2:]], -1)


def parameters(name: str, subject: Subject) -> Array:
    linear = [layer for layer in subject.module() if isinstance(layer, torch.nn.Linear)]
    weights = [in_evojax_order(name, linear[0].weight), *(layer.weight for layer in linear[1:])]
    parts = [
        part
        for layer, weight in zip(linear, weights, strict=True)
        for part in (layer.bias, weight.T.flatten())
    ]
    return jnp.asarray(torch.cat(parts).detach().numpy())


def genes(sizes: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


def layers(genome: Array, sizes: Sequence[int]) -> list[tuple[Array, Array]]:
    """Each layer's weight and bias."""
    found = []
    for inputs, outputs in pairwise(sizes):
        bias, weight, genome = jnp.split(genome, [outputs, outputs * (inputs + 1)])
        found.append((weight.reshape(inputs, outputs), bias))
    return found
