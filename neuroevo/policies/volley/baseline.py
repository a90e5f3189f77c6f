"""The world's own opponent as a policy, so that it can be scored, watched and met."""

from dataclasses import dataclass

import torch
from torch import Tensor

from envs_torch import Observation
from envs_torch.volley import Volley, baseline
from neuroevo.policies.policy import Policy


@dataclass(frozen=True)
class Baseline(Policy):
    """slimevolleygym's recurrent network, by David Ha."""

    world: Volley

    def start(self, genome: Tensor) -> Tensor:
        return torch.zeros(baseline.UNITS, device=genome.device)

    def act(
        self, genome: Tensor, observation: Observation, memory: Tensor, key: Tensor
    ) -> tuple[Tensor, Tensor]:
        return baseline.play(observation, memory)
