"""The rules of slime volleyball."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor

from envs_torch.control import branch
from envs_torch.keyboard import Controls
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.volley import baseline, motion
from envs_torch.volley.drawing import draw
from envs_torch.volley.state import (
    BALL_RADIUS,
    GROUND,
    LIVES,
    SLIME_RADIUS,
    Body,
    Court,
    VolleyState,
)
from envs_torch.world import Observation, World, batch_invariant

GAME_STEPS, SERVE_WAIT = 3000, 30
KEYS = {"ArrowLeft": "left", "ArrowRight": "right", "ArrowUp": "jump", "Space": "jump"}


@dataclass(frozen=True)
class Volley(World[VolleyState]):
    """Two slimes head a ball over a fence. The first agent is on the right.

    Observation: where the slime, the ball and the opponent are and how they move, as if from the
    right. Action: three buttons, pressed above 0. Score: points won less points lost. End: a slime
    has lost five points.
    """

    opponent: Literal["genome", "baseline"] = "genome"
    miss_penalty: float = (
        0.0  # in training, for each unit from the slime to a ball that it lets drop
    )

    def __post_init__(self) -> None:
        require_range(self, "miss_penalty", low=0, high=1000)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return dict.fromkeys(("slime", "ball", "opponent"), Body._fields)

    @property
    def outputs(self) -> tuple[str, ...]:
        return "forward", "back", "jump"

    @property
    def max_steps(self) -> int:
        return GAME_STEPS

    @property
    def agents(self) -> int | None:
        return 2 if self.genome_per_agent else None

    @property
    def genome_per_agent(self) -> bool:
        return self.opponent == "genome"

    @property
    def controls(self) -> Controls:
        return Controls(KEYS, _buttons_by_keys)

    @property
    def sides(self) -> tuple[str, ...]:
        return "right", "left"

    def for_evaluation(self) -> Self:
        return replace(self, miss_penalty=0.0)

    def for_matches(self) -> Self:
        return replace(self.for_evaluation(), opponent="genome")

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> VolleyState:
        slime, zero = motion.standing(len(keys)), torch.zeros(len(keys), dtype=torch.int32)
        court = Court(slime, slime, motion.served(keys))
        missed, memory = torch.zeros(len(keys)), torch.zeros(len(keys), baseline.UNITS)
        return VolleyState(court, court, zero + SERVE_WAIT, zero, zero, missed, memory)

    def observe(self, state: VolleyState) -> Observation:
        right, left = _view(state.seen), _view(state.seen.mirrored())
        if not self.agents:
            return right
        return {group: torch.stack([right[group], left[group]]) for group in right}

    def step(self, state: VolleyState, action: Tensor, key: Tensor) -> VolleyState:
        court, wait, memory = state.court, state.wait, state.baseline_memory
        if self.agents:
            action, reply = action
        else:
            reply, memory = baseline.play(_view(state.seen.mirrored()), memory)
        right, left = motion.moved(court.right, action), motion.moved(court.left, reply)

        ball = court.ball if wait > 0 else motion.flown(court.ball)
        ball = motion.off_disc(ball, left.mirrored(), SLIME_RADIUS)
        ball = motion.off_disc(ball, right, SLIME_RADIUS)
        ball = motion.off_fence_top(ball)

        court = Court(right, left, motion.off_walls(ball, court.ball.x))
        after = state._replace(court=court, wait=(wait - 1).clamp(min=0), baseline_memory=memory)
        return branch(
            ball.y <= GROUND + BALL_RADIUS,
            lambda: _after_point(after, ball.x, key),
            lambda: after._replace(seen=court),
        )

    def done(self, state: VolleyState) -> Tensor:
        return (state.won >= LIVES) | (state.lost >= LIVES)

    def fitness(self, state: VolleyState) -> Tensor:
        lead = state.won - state.lost - self.miss_penalty * state.missed
        return torch.stack([lead, -lead]) if self.agents else lead

    def metrics(self, state: VolleyState) -> dict[str, Tensor]:
        return {"points": state.won + state.lost}

    def scene(self, state: VolleyState) -> Scene:
        return draw(state, self.agents or 1)


def _after_point(state: VolleyState, x: Tensor, key: Tensor) -> VolleyState:
    """The ball has met the ground at `x`. The slimes stay where they are for the next serve."""
    (right, left, _), seen, wait, won, lost, missed, memory = state
    if x > 0:
        lost, missed = lost + 1, missed + (right.x.float() - x).abs()
    else:
        won, missed = won + 1, missed - (left.x.float() + x).abs()
    court, wait = Court(right, left, motion.served(key)), torch.full_like(wait, SERVE_WAIT)
    return VolleyState(court, seen, wait, won, lost, missed, memory)


def _view(court: Court) -> Observation:
    """What the right slime sees. Its opponent's x and vx are mirrored, as its own are for that."""
    bodies = {"slime": court.right, "ball": court.ball, "opponent": court.left}
    return {name: torch.stack([n.float() * 0.1 for n in body]) for name, body in bodies.items()}


def _buttons_by_keys(state: VolleyState, keys: Collection[str]) -> Tensor:
    """For the slime on the right."""
    wanted = {KEYS.get(key) for key in keys}
    return torch.tensor([1.0 if move in wanted else -1.0 for move in ("left", "right", "jump")])
