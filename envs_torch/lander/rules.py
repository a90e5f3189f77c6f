"""The rules of the lander."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.geometry import length
from envs_torch.keyboard import Controls
from envs_torch.lander.craft import (
    FEET,
    LANDER,
    LEG_DOWN,
    SPREAD,
    fired,
    first_bodies,
    origin,
    system,
)
from envs_torch.lander.drawing import draw
from envs_torch.lander.state import HEIGHT, PAD_HEIGHT, SPACING, WIDTH, LanderState
from envs_torch.rigid import Terrain
from envs_torch.rigid.frames import constant
from envs_torch.rigid.twins import POSITION_ITERATIONS, VELOCITY_ITERATIONS, Feet
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.world import Observation, World, batch_invariant

FRICTION = 0.1
MAIN_COST, SIDE_COST, PRIZE = 0.3, 0.03, 100.0
# Box2D puts bodies to sleep when all have been this slow for half a second.
STILL_SPEED, STILL_SPIN, STILL_STEPS = 0.01, math.radians(2), 25
KEYS = {"ArrowUp": "main engine", "ArrowLeft": "go left", "ArrowRight": "go right"}


@dataclass(frozen=True)
class Lander(World[LanderState]):
    """Come to rest on the pad between two flags, with little fuel.

    Observation: the place, velocity, tilt and spin, and each leg's contact.
    Action: a score for doing nothing and for each of three engines; the highest wins.
    Score: for coming nearer, slower and more upright, less fuel; 100 more at rest, 100 less in a
    crash. End: it rests, its hull touches the ground, it leaves the field, or time is up.
    """

    TWIN: ClassVar[str] = "LunarLander-v3"

    continuous: bool = False  # two throttles in place of four choices
    steps: int = 1000
    # These apply in training only. A champion is judged with Gymnasium's.
    velocity_iterations: int = VELOCITY_ITERATIONS
    position_iterations: int = POSITION_ITERATIONS

    def __post_init__(self) -> None:
        require_range(self, "steps", low=1, high=1_000_000)
        require_range(self, "velocity_iterations", "position_iterations", low=1, high=1000)

    @property
    def inputs(self) -> dict[str, tuple[str, ...]]:
        return {
            "place": ("x", "y"),
            "velocity": ("x", "y"),
            "tilt": ("angle", "spin"),
            "contact": FEET,
        }

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("main", "side") if self.continuous else ("nothing", "left", "main", "right")

    @property
    def max_steps(self) -> int:
        return self.steps

    @property
    def controls(self) -> Controls:
        return Controls(KEYS, self._fire_by_keys, steps_per_second=35, fused=True)

    def for_evaluation(self) -> Self:
        return replace(
            self, velocity_iterations=VELOCITY_ITERATIONS, position_iterations=POSITION_ITERATIONS
        )

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> LanderState:
        ground_keys, push_keys = random.split(keys, 2)
        rough = random.uniform(ground_keys, (12,), 0, HEIGHT / 2)
        rough[:, 3:8] = PAD_HEIGHT
        heights = 0.33 * (rough.roll(1, -1) + rough + rough.roll(-1, -1))[:, :11]
        zero = torch.zeros(len(keys))
        return LanderState(
            first_bodies(random.uniform(push_keys, (2,), -1, 1)),
            Feet.in_the_air(len(keys), 2),
            heights,
            still=zero.int(),
            engines=torch.zeros(len(keys), 2),
            fuel=zero,
            score=zero,
        )

    def observe(self, state: LanderState) -> Observation:
        bodies = state.bodies
        half = constant((WIDTH / 2, HEIGHT / 2), bodies.angle)
        return {
            "place": (origin(bodies) - constant((WIDTH / 2, PAD_HEIGHT + LEG_DOWN), half)) / half,
            "velocity": bodies.velocity[0] * (half / 50),
            "tilt": torch.stack([bodies.angle[0], 0.4 * bodies.spin[0]]),
            "contact": state.feet.flags.float(),
        }

    def step(self, state: LanderState, action: Tensor, key: Tensor) -> LanderState:
        terrain, (main, side) = _terrain(state), self._powers(action)
        bodies = fired(state.bodies, main, side, random.uniform(key, (2,), -1, 1))
        lander = system(self.velocity_iterations, self.position_iterations)
        bodies = lander.step(bodies, SPREAD, terrain)
        slow = (length(bodies.velocity) <= STILL_SPEED) & (bodies.spin.abs() <= STILL_SPIN)
        cost = MAIN_COST * main + SIDE_COST * side.abs()
        after = state._replace(
            bodies=bodies,
            feet=state.feet.after(LANDER, bodies, FEET, terrain),
            still=(state.still + 1) * slow.all(),
            engines=torch.stack([main, side]),
            fuel=state.fuel + cost,
        )
        reward = self._merit(after) - self._merit(state) - cost
        reward = torch.where(_landed(after), PRIZE, torch.where(_crashed(after), -PRIZE, reward))
        return after._replace(score=state.score + reward)

    def done(self, state: LanderState) -> Tensor:
        return _landed(state) | _crashed(state)

    def fitness(self, state: LanderState) -> Tensor:
        return state.score

    def metrics(self, state: LanderState) -> dict[str, Tensor]:
        return {"landed": _landed(state), "crashed": _crashed(state), "fuel": state.fuel}

    def scene(self, state: LanderState) -> Scene:
        return draw(state, _terrain(state))

    def _powers(self, action: Tensor) -> tuple[Tensor, Tensor]:
        """The main engine's, from 0 to 1, and the side engines', from -1 to 1."""
        if self.continuous:
            main, side = action.clamp(-1, 1)
            return torch.where(main > 0, (main + 1) / 2, 0.0), side * (side.abs() > 0.5)
        choice = action.argmax()
        return (choice == 2).float(), (choice == 3).float() - (choice == 1).float()

    def _merit(self, state: LanderState) -> Tensor:
        seen = self.observe(state)
        faults = length(seen["place"]) + length(seen["velocity"]) + seen["tilt"][0].abs()
        return 10 * seen["contact"].sum() - 100 * faults

    def _fire_by_keys(self, state: LanderState, keys: Collection[str]) -> Tensor:
        up, left, right = (float(key in keys) for key in KEYS)
        if self.continuous:
            return torch.tensor([2 * up - 1, right - left])
        return torch.tensor([0.5, 2 * left, up, 2 * right])


def _terrain(state: LanderState) -> Terrain:
    return Terrain(state.heights, SPACING, friction=FRICTION)


def _landed(state: LanderState) -> Tensor:
    return state.still >= STILL_STEPS


def _crashed(state: LanderState) -> Tensor:
    outside = (origin(state.bodies)[0] - WIDTH / 2).abs() >= WIDTH / 2
    return LANDER.touching(state.bodies, "hull") | outside
