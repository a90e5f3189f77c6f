"""The rules of Flappy Bird."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.flappy.drawing import draw
from envs_torch.flappy.state import (
    BIRD_HEIGHT,
    BIRD_WIDTH,
    BIRD_X,
    GROUND,
    PIPE_SPACING,
    PIPE_WIDTH,
    FlappyState,
)
from envs_torch.keyboard import Controls
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.world import Observation, World, batch_invariant

GRAVITY, FLAP, FASTEST_FALL, SCROLL = 1.0, -9.0, 10.0, 4  # in pixels and steps
START_Y, FIRST_PIPE = 244.0, 488.0
CEILING = -2 * BIRD_HEIGHT  # the bird cannot flap above this
HIGHEST_GAP, LOWEST_FLOOR = 80, 322  # a gap lies between these
SCORING_X = BIRD_X + BIRD_WIDTH / 2 - PIPE_WIDTH / 2  # where a pipe's middle meets the bird's


@dataclass(frozen=True)
class Flappy(World[FlappyState]):
    """Flap through the gaps in a row of pipes.

    Observation: the bird's velocity, the distance to the next pipe, and how far the next two gaps
    lie below the bird. Action: a flap, if above 0. Score: the pipes passed, less a little for
    missing the next gap widely. End: the bird hits a pipe or the ground, or passes the last pipe.
    """

    gap: int = 100
    pipes: int = 200

    def __post_init__(self) -> None:
        require_range(self, "gap", low=BIRD_HEIGHT, high=LOWEST_FLOOR - HIGHEST_GAP - 1)
        require_range(self, "pipes", low=1, high=1_000_000)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {"bird": ("velocity",), "pipes": ("distance", "gap_below", "second_gap_below")}

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("flap",)

    @property
    def max_steps(self) -> int:
        return math.ceil((FIRST_PIPE + self.pipes * PIPE_SPACING) / SCROLL)

    @property
    def controls(self) -> Controls:
        return Controls({"Space": "flap", "ArrowUp": "flap"}, _flap_by_keys, "tap")

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> FlappyState:
        zero = torch.zeros(len(keys))
        return FlappyState(
            zero + START_Y, zero + FLAP, zero + FIRST_PIPE, self._gaps(keys, 3), zero
        )

    def observe(self, state: FlappyState) -> Observation:
        x, gap, second_gap = self._ahead(state)
        distance = min(x - BIRD_X, PIPE_SPACING - PIPE_WIDTH)  # so the first pipe looks like any
        return {
            "bird": torch.tensor([state.velocity]),
            "pipes": torch.tensor([distance, gap, second_gap]),
        }

    def step(self, state: FlappyState, action: Tensor, key: Tensor) -> FlappyState:
        if action[0] > 0 and state.y > CEILING:
            velocity = FLAP
        else:
            velocity = min(float(state.velocity) + GRAVITY, FASTEST_FALL)
        pipe_x, gaps, pipes = state.pipe_x - SCROLL, state.gaps, state.pipes
        if pipe_x <= SCORING_X < state.pipe_x:
            pipes = pipes + 1
        if pipe_x < -PIPE_WIDTH:
            pipe_x, gaps = pipe_x + PIPE_SPACING, torch.cat([gaps[1:], self._gaps(key, 1)])
        return FlappyState(state.y + velocity, torch.tensor(velocity), pipe_x, gaps, pipes)

    def done(self, state: FlappyState) -> Tensor:
        return torch.tensor(self._crashed(state) or bool(state.pipes >= self.pipes))

    def fitness(self, state: FlappyState) -> Tensor:
        if not self._crashed(state):
            return state.pipes
        # Among birds that pass as many pipes, those that came nearer to the next gap are better.
        x, gap, _ = self._ahead(state)
        return state.pipes - math.hypot(max(x - BIRD_X, 0), gap) / 1000

    def metrics(self, state: FlappyState) -> dict[str, Tensor]:
        return {"pipes": state.pipes, "crashed": torch.tensor(self._crashed(state))}

    def scene(self, state: FlappyState) -> Scene:
        return draw(state, self.gap)

    def _crashed(self, state: FlappyState) -> bool:
        if state.y + BIRD_HEIGHT >= GROUND:
            return True
        x, gap, _ = self._ahead(state)
        return x < BIRD_X + BIRD_WIDTH and abs(gap) > (self.gap - BIRD_HEIGHT) / 2

    def _ahead(self, state: FlappyState) -> tuple[float, float, float]:
        """Where the first pipe is that the bird has not left behind; and how far the middles of
        its gap and the next lie below the bird's."""
        below = state.gaps + self.gap / 2 - (state.y + BIRD_HEIGHT / 2)
        if state.pipe_x + PIPE_WIDTH > BIRD_X:
            return float(state.pipe_x), float(below[0]), float(below[1])
        return float(state.pipe_x) + PIPE_SPACING, float(below[1]), float(below[2])

    def _gaps(self, key: Tensor, count: int) -> Tensor:
        return random.integers(key, (count,), HIGHEST_GAP, LOWEST_FLOOR - self.gap).float()


def _flap_by_keys(state: FlappyState, keys: Collection[str]) -> Tensor:
    return torch.tensor([1.0 if keys else -1.0])
