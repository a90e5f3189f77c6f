"""The rules of the XOR task."""

from dataclasses import dataclass

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.scene import Scene
from envs_torch.world import Observation, World, batch_invariant
from envs_torch.xor.drawing import draw
from envs_torch.xor.state import TARGETS, XorState

SOLVED = 3.9


@dataclass(frozen=True)
class Xor(World[XorState]):
    """Say whether two bits differ, for each of the four cases.

    The cases come in a random order, so that a policy with a memory cannot just count steps.
    Observation: the bits, as 0 or 1. Action: the answer, from 0 to 1.
    Score: 4 less the summed squared error.
    """

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {"bits": ("a", "b")}

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("xor",)

    @property
    def max_steps(self) -> int:
        return len(TARGETS)

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> XorState:
        turns = random.bits(keys, (4,)).argsort(dim=-1, stable=True).int()
        return XorState(turns, torch.zeros(len(keys), 4), torch.zeros_like(turns[:, 0]))

    def observe(self, state: XorState) -> Observation:
        now = state.turns == state.asked
        return {"bits": torch.stack([now[2] | now[3], now[1] | now[3]]).float()}

    def step(self, state: XorState, action: Tensor, key: Tensor) -> XorState:
        answers = torch.where(state.turns == state.asked, action[0].clamp(0, 1), state.answers)
        return XorState(state.turns, answers, state.asked + 1)

    def done(self, state: XorState) -> Tensor:
        return state.asked >= len(TARGETS)

    def fitness(self, state: XorState) -> Tensor:
        return 4 - _errors(state).square().sum()

    def metrics(self, state: XorState) -> dict[str, Tensor]:
        right = (_errors(state).abs() < 0.5).sum()
        return {"solved": self.fitness(state) >= SOLVED, "right": right}

    def scene(self, state: XorState) -> Scene:
        return draw(state)


def _errors(state: XorState) -> Tensor:
    return state.answers - torch.tensor(TARGETS, device=state.answers.device)
