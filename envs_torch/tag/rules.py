"""The rules of tag."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor

from envs_torch import random
from envs_torch.geometry import direction, length, unit, wrap_angle
from envs_torch.keyboard import Controls
from envs_torch.physics import overlaps, push_out
from envs_torch.scene import Scene
from envs_torch.settings import require_range
from envs_torch.shapes import Discs
from envs_torch.tag.drawing import draw
from envs_torch.tag.sight import Rays, predators_rays, preys_rays, rocks
from envs_torch.tag.state import PREDATOR, PREY, SIDE, Build, Runners, TagState
from envs_torch.world import Observation, Role, World, batch_invariant

AGILITY = 0.25  # the share of the way to its wanted speed that a runner goes in a step
# One rock lies near the middle of each quarter, so a predator fits between any two and the fence.
ROCK_HOMES = ((2.9, 2.9), (7.1, 2.9), (2.9, 7.1), (7.1, 7.1))
ROCK_SHIFT, ROCK_RADII = 0.6, (0.55, 1.05)
START_MARGIN = 0.7  # from the fence, which is clear of every rock
KEYS = {"ArrowUp": "run", "ArrowLeft": "turn left", "ArrowRight": "turn right"}


@dataclass(frozen=True)
class Tag(World[TagState]):
    """Predators chase prey round rocks. They run as fast, and the prey turn more sharply.

    Observation: how near an obstacle and a runner of the other kind are along each ray, and the
    runner's own speed. Action: a turn to the right and a throttle, from -1 to 1. Score: for the
    prey, from -1 to 1 by the share of the time that they stay free; for the predators, its
    negative. End: all prey are caught.
    """

    predators: int = 2
    prey: int = 3
    steps: int = 300

    def __post_init__(self) -> None:
        require_range(self, "predators", "prey", low=1, high=8)
        require_range(self, "steps", low=1, high=1_000_000)

    @property
    def roles(self) -> dict[str, Role]:
        return {
            "predator": _role(PREDATOR, "prey", self.predators),
            "prey": _role(PREY, "predators", self.prey),
        }

    @property
    def max_steps(self) -> int:
        return self.steps

    @batch_invariant
    def reset(self, keys: Tensor, generation: int) -> TagState:
        predators, prey, shifts, radii = random.split(keys, 4)
        shift = random.uniform(shifts, (len(ROCK_HOMES), 2), -ROCK_SHIFT, ROCK_SHIFT)
        return TagState(
            _lined_up(predators, self.predators, START_MARGIN),
            _lined_up(prey, self.prey, SIDE - START_MARGIN),
            torch.ones(len(keys), self.prey, dtype=torch.bool),
            torch.zeros(len(keys), self.prey),
            torch.tensor(ROCK_HOMES) + shift,
            random.uniform(radii, (len(ROCK_HOMES),), *ROCK_RADII),
        )

    def observe(self, state: TagState) -> dict[str, Observation]:
        return {
            "predator": _seen(predators_rays(state), state.predators, PREDATOR, "prey"),
            "prey": _seen(preys_rays(state), state.prey, PREY, "predators"),
        }

    def step(self, state: TagState, action: dict[str, Tensor], key: Tensor) -> TagState:
        everyone = torch.ones_like(state.predators.speed)
        predators = _moved(state.predators, action["predator"], PREDATOR, rocks(state), everyone)
        prey = _moved(state.prey, action["prey"], PREY, rocks(state), state.free.float())
        touched = overlaps(prey.position, Discs(predators.position, PREDATOR.radius), PREY.radius)
        free = state.free & ~touched.any(-1)
        return state._replace(
            predators=predators, prey=prey, free=free, steps_free=state.steps_free + free
        )

    def done(self, state: TagState) -> Tensor:
        return ~state.free.any()

    def fitness(self, state: TagState) -> dict[str, Tensor]:
        escape = 2 * state.steps_free.mean() / self.steps - 1
        return {"predator": -escape, "prey": escape}

    def metrics(self, state: TagState) -> dict[str, Tensor]:
        return {"caught": (~state.free).sum()}

    def scene(self, state: TagState) -> Scene:
        return draw(state, self.steps)


def _role(build: Build, other: str, agents: int) -> Role:
    rays = tuple(
        f"{'left' if angle < 0 else 'right'}_{abs(angle)}" if angle else "ahead"
        for angle in build.ray_angles
    )
    inputs = {"obstacles": rays, other: rays, "self": ("speed",)}
    return Role(inputs, ("turn", "throttle"), agents, Controls(KEYS, _by_keys))


def _lined_up(keys: Tensor, count: int, x: float) -> Runners:
    places, headings = random.split(keys, 2)
    y = random.uniform(places, (count,), START_MARGIN, SIDE - START_MARGIN)
    heading = random.uniform(headings, (count,), -math.pi, math.pi)
    return Runners(torch.stack([torch.full_like(y, x), y], -1), heading, torch.zeros_like(y))


def _seen(rays: Rays, runners: Runners, build: Build, other: str) -> Observation:
    def nearness(distance: Tensor) -> Tensor:
        return (1 - distance * (1 / build.sight)).clamp(min=0)

    return {
        "obstacles": nearness(rays.to_obstacle),
        other: nearness(rays.to_runner),
        "self": runners.speed[:, None] * (1 / build.top_speed),
    }


def _moved(runners: Runners, action: Tensor, build: Build, rocks: Discs, able: Tensor) -> Runners:
    turn, throttle = action.nan_to_num().clamp(-1, 1).unbind(-1)
    heading = wrap_angle(runners.heading + able * turn * math.radians(build.turn))
    wanted = (throttle + 1) * (build.top_speed / 2)
    speed = able * (runners.speed + AGILITY * (wanted - runners.speed))
    position = _apart(runners.position + speed[:, None] * direction(heading), build.radius, able)
    position = push_out(position, rocks, build.radius)
    return Runners(position.clamp(build.radius, SIDE - build.radius), heading, speed)


def _apart(position: Tensor, radius: float, able: Tensor) -> Tensor:
    """Runners of a kind share a genome, so two that came to coincide would never part."""
    offsets = position[:, None] - position
    depths = (2 * radius - length(offsets)).clamp(min=0) * able[:, None] * able
    return position + 0.5 * (depths[..., None] * unit(offsets)).sum(1)


def _by_keys(state: TagState, keys: Collection[str]) -> Tensor:
    turn = float("ArrowRight" in keys) - float("ArrowLeft" in keys)
    return torch.tensor([turn, 1.0 if "ArrowUp" in keys else -1.0])
