"""The rules of double pole balancing (Wieland 1991), with the constants of Gomez et al. (2008)."""

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from envs_torch.double_pole.drawing import draw
from envs_torch.double_pole.state import (
    LONG,
    MAX_FORCE,
    MAX_LEAN,
    SHORT,
    TIME_STEP,
    TRACK_END,
    DoublePoleState,
)
from envs_torch.integration import Values, runge_kutta
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.world import Observation, World, batch_invariant

GRAVITY = -9.8
CART_MASS = 1.0
TRACK_FRICTION = 0.0005
HINGE_FRICTION = 0.000002
MIN_FORCE = MAX_FORCE / 256
FIRST_LEAN = math.radians(4)
FULL_SCALE = (2.0, 2.0, 5.0)  # the cart's velocity and the poles' spins that are observed as 1


@dataclass(frozen=True)
class DoublePole(World[DoublePoleState]):
    """Balance a long and a short pole on one cart. Every episode starts alike.

    Observation: the cart's position and the poles' angles, and with `velocities` their rates.
    Action: the push, from -1 to 1. Score: the steps that end with both poles up.
    End: a pole leans 36 degrees, the cart leaves the track, or time is up.
    """

    velocities: bool = True  # without them, a policy needs a memory
    steps: int = 100_000

    def __post_init__(self) -> None:
        require_range(self, "steps", low=1, high=10_000_000)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        groups = ("positions", "velocities") if self.velocities else ("positions",)
        return dict.fromkeys(groups, ("cart", "long_pole", "short_pole"))

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("push",)

    @property
    def max_steps(self) -> int:
        return self.steps

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> DoublePoleState:
        zero = torch.zeros(len(keys))
        return DoublePoleState(zero, zero, zero + FIRST_LEAN, zero, zero, zero, zero, zero.int())

    def observe(self, state: DoublePoleState) -> Observation:
        positions = state.position, state.long_angle, state.short_angle
        seen = {"positions": _scaled(positions, (TRACK_END, MAX_LEAN, MAX_LEAN))}
        if self.velocities:
            rates = state.velocity, state.long_spin, state.short_spin
            seen["velocities"] = _scaled(rates, FULL_SCALE).clamp(-1, 1)
        return seen

    def step(self, state: DoublePoleState, action: Tensor, key: Tensor) -> DoublePoleState:
        size = (MAX_FORCE * action[0].abs()).clamp(MIN_FORCE, MAX_FORCE)
        force = torch.where(action[0] < 0, -size, size)
        motion: Values = state[:6]
        for _ in range(2):
            motion = runge_kutta(partial(_rates, force), motion, TIME_STEP / 2)
        return DoublePoleState._make([*motion, force, state.steps + 1])

    def done(self, state: DoublePoleState) -> Tensor:
        return ~state.balanced

    def fitness(self, state: DoublePoleState) -> Tensor:
        return torch.where(state.balanced, state.steps, state.steps - 1).float()

    def metrics(self, state: DoublePoleState) -> dict[str, Tensor]:
        return {"solved": state.balanced & (state.steps >= self.steps)}

    def scene(self, state: DoublePoleState) -> Scene:
        return draw(state)


def _scaled(values: Values, limits: tuple[float, ...]) -> Tensor:
    return torch.stack([value * (1 / limit) for value, limit in zip(values, limits, strict=True)])


def _rates(force: Tensor, motion: Values) -> Values:
    """Of the first six fields of a state."""
    _, velocity, *poles = motion
    total_force = force - TRACK_FRICTION * velocity.sign()
    total_mass: Tensor | float = CART_MASS
    terms = []
    for (mass, length), angle, spin in zip((LONG, SHORT), poles[::2], poles[1::2], strict=True):
        sin, cos = angle.sin(), angle.cos()
        pull = HINGE_FRICTION / (mass * length) * spin + GRAVITY * sin
        total_force = total_force + (mass * length * spin**2 * sin + 0.75 * mass * pull * cos)
        total_mass = total_mass + (mass - 0.75 * mass * cos**2)
        terms.append((spin, cos, pull, length))
    acceleration = total_force / total_mass
    rates = [velocity, acceleration]
    for spin, cos, pull, length in terms:
        rates += [spin, -0.75 / length * (acceleration * cos + pull)]
    return rates
