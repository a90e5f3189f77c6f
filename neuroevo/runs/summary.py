"""A scored generation's figures and leader, for all jobs in one trip to the device."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.engines.transfer import moved
from neuroevo.search import Outcome

DIVERSITY_SAMPLE = 32, 1024  # genomes and genes, at most


class Summary(NamedTuple):
    leader: Tensor  # the best genome, on the CPU
    best: float
    mean: float  # of the finite scores, like the deviation
    std: float
    non_finite: int
    diversity: float  # the genes' mean deviation, in a sample


def metric_means(outcome: Outcome) -> dict[str, float]:
    """Over all the episodes where they are defined."""
    if not (metrics := outcome.episode_metrics):
        return {}
    values = np.array([own.numpy() for own in metrics.values()], np.float64).reshape(
        len(metrics), -1
    )
    undefined = np.isnan(values)
    values[undefined] = 0
    with np.errstate(invalid="ignore"):
        return dict(zip(metrics, (values.sum(1) / (~undefined).sum(1)).tolist(), strict=True))


def summarise(populations: Sequence[tuple[Tensor, Tensor]]) -> list[Summary]:
    """Of genomes and their fitness. All the populations have one shape."""
    shape = populations[0][0].shape
    fitness = np.array([scores.numpy(force=True) for _, scores in populations], np.float64)
    finite = np.isfinite(fitness)
    counts = finite.sum(1)
    with np.errstate(invalid="ignore"):
        means = np.where(finite, fitness, 0).sum(1) / counts
        stds = np.sqrt((np.where(finite, fitness - means[:, None], 0) ** 2).sum(1) / counts)

    places = fitness.argmax(1).tolist()
    down, along = (math.ceil(n / most) for n, most in zip(shape, DIVERSITY_SAMPLE, strict=True))
    leaders = torch.stack([own[at] for (own, _), at in zip(populations, places, strict=True)])
    # In float64, the order in which a device adds does not show in float32.
    samples = torch.stack([genomes[::down, ::along] for genomes, _ in populations]).double()
    spread = samples.sub_(samples.mean(1, keepdim=True)).square_().mean(1).sqrt_().mean(1).float()
    leaders, spread = moved([leaders, spread], "cpu")
    columns = fitness.max(1), means, stds, shape[0] - counts, spread
    figures = zip(*(column.tolist() for column in columns), strict=True)
    return [Summary(leader.clone(), *own) for leader, own in zip(leaders, figures, strict=True)]
