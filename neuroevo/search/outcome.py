"""What a population scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor


@dataclass(eq=False)
class Outcome:
    """The scores of `P` genomes, on the CPU.

    `fitness` is `[P]`, the mean over a genome's episodes. Higher is better, and it is -inf where it
    was not finite. `episode_metrics` holds `[P, episodes]` for each of the world's metrics, and
    `steps` is `[P]`, the steps of all a genome's episodes.
    """

    fitness: Tensor
    episode_metrics: Mapping[str, Tensor] = field(default_factory=dict)
    steps: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.int64))

    def __post_init__(self) -> None:
        # NaN and +inf would win every ranking.
        self.fitness = self.fitness.float().nan_to_num(-torch.inf, -torch.inf, -torch.inf)

    @cached_property
    def metrics(self) -> dict[str, Tensor]:
        """`[P]` for each metric: its mean over the episodes where it is defined, or NaN."""
        if not (metrics := self.episode_metrics):
            return {}
        means = torch.stack(list(metrics.values()), 1).nanmean(2)
        return dict(zip(metrics, means.unbind(1), strict=True))

    @classmethod
    def joined(cls, parts: Sequence["Outcome"], count: int | None = None) -> "Outcome":
        """The parts' genomes in a row, or the first `count` of them."""
        metrics = {
            name: torch.cat([part.episode_metrics[name] for part in parts])[:count]
            for name in parts[0].episode_metrics
        }
        fitness, steps = zip(*((part.fitness, part.steps) for part in parts), strict=True)
        return cls(torch.cat(fitness)[:count], metrics, torch.cat(steps)[:count])
