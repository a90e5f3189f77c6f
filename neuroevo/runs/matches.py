"""Plays the populations of one or more jobs in one launch, and brings their scores to the CPU."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo.engines import Engine, Episodes
from neuroevo.engines.hardware import torch_threads
from neuroevo.lockstep import joined


class Entry(NamedTuple):
    genomes: Tensor
    seed: int  # entries with the same one play the same episodes


class Outcome(NamedTuple):
    fitness: np.ndarray  # each genome's mean over its episodes
    steps: int
    metrics: dict[str, np.ndarray]  # `[genomes, episodes]`
    metric_means: dict[str, float]  # over the episodes where they are defined

    def effort(self) -> int:
        return self.steps + 1


def play_entries(
    engine: Engine, entries: Sequence[Entry], episodes_of: Callable[[Any], Episodes], threads: int
) -> list[Outcome]:
    """`episodes_of` gives the episodes of a seed, or a set for each of a list of seeds."""
    seeds = list(dict.fromkeys(entry.seed for entry in entries))
    counts = [len(entry.genomes) for entry in entries]
    if len(seeds) == 1:
        play = partial(engine.play, episodes=episodes_of(seeds[0]))
    else:
        sets = torch.from_numpy(np.repeat([seeds.index(entry.seed) for entry in entries], counts))
        play = partial(engine.play, episodes=episodes_of(seeds), sets=sets)
    with torch_threads(threads):
        scores = play(joined([entry.genomes for entry in entries]))

    # NumPy sums each row and each stretch by itself, so an entry's company changes no bit.
    table = torch.stack([scores.fitness, *scores.metrics.values()]).numpy(force=True)
    starts = np.cumsum([0, *counts[:-1]])
    stretches = starts * table.shape[2]
    steps = np.add.reduceat(scores.steps.numpy(force=True).ravel(), stretches, dtype=np.int64)
    values = table[1:].reshape(len(scores.metrics), table[0].size).astype(np.float64)
    undefined = np.isnan(values)
    values[undefined] = 0
    with np.errstate(invalid="ignore"):
        fitness = table[0].astype(np.float64).mean(1).astype(np.float32)
        defined = np.add.reduceat(~undefined, stretches, 1, np.int64)
        means = np.add.reduceat(values, stretches, 1) / defined
    return [
        Outcome(
            fitness[start : start + count],
            own_steps,
            dict(zip(scores.metrics, table[1:, start : start + count], strict=True)),
            dict(zip(scores.metrics, own_means, strict=True)),
        )
        for start, count, own_steps, own_means in zip(
            starts.tolist(), counts, steps.tolist(), means.T.tolist(), strict=True
        )
    ]
