"""A network for rows of like sensors, such as a lidar's rays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from envs_torch import Observation
from envs_torch.settings import require_range
from neuroevo.policies.mlp import MLP


@dataclass(frozen=True)
class SmoothMLP(MLP):
    """An MLP whose first-layer genes each spread over the neighbouring inputs of their group.

    It can be any network that an MLP can, and exports as one. But a mutation now moves the weights
    of adjacent rays together, so what one ray learns, the next need not learn again.
    """

    smoothing: float = 1.5  # the number of inputs over which a gene's effect falls to 1/e
    first_output: float = 0.0  # the last layer's biases at the start of a search

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "smoothing", low=0, high=30)
        require_range(self, "first_output")

    def first_genome(self) -> Tensor:
        genome = super().first_genome()
        self.layers(genome)[-1][1].fill_(self.first_output)
        return genome

    def act(
        self, genome: Tensor, observation: Observation, memory: Any, key: Tensor
    ) -> tuple[Tensor, Any]:
        return super().act(self._reweighted(genome, torch.matmul), observation, memory, key)

    def folded(self, genome: Tensor) -> Tensor:
        return super().folded(self._reweighted(genome, torch.matmul))

    def unfolded(self, parameters: Tensor) -> Tensor:
        def divide(weight: Tensor, spread: Tensor) -> Tensor:
            return torch.linalg.solve(spread, weight, left=False)

        return self._reweighted(super().unfolded(parameters).double(), divide).to(parameters)

    def _reweighted(self, genome: Tensor, apply: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        weight = self.layers(genome)[0][0]
        blocks = weight.split([len(names) for names in self.world.inputs.values()], -1)
        changed = torch.cat([apply(block, self._spread(block)) for block in blocks], -1)
        return torch.cat([changed.flatten(), genome[weight.numel() :]])

    def _spread(self, block: Tensor) -> Tensor:
        """From genes to weights. Noise on the genes gives noise of the same size on the weights."""
        inputs = torch.arange(block.shape[-1], dtype=block.dtype, device=block.device)
        spread = torch.exp(-(inputs - inputs[:, None]).abs() / max(self.smoothing, 1e-3))
        return spread / spread.square().sum(0).sqrt()
